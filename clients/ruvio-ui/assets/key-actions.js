// What is done to a key as a whole. Nothing here overwrites another key.

/** @import { Route } from "./api.js" */
/** @import { Bytes } from "./bytes.js" */
import { call, integer, text } from "./api.js";
import { encode, preview, toBytes } from "./bytes.js";
import { COLLECTIONS } from "./collections.js";
import { ask, askBytes, byteFields, confirm } from "./dialog.js";
import { element, field, input, messageOf, select } from "./dom.js";
import { size } from "./format.js";

/** @typedef {(key: Bytes | null) => void} Changed */

/** The biggest key that is carried through the browser to another slot. */
const LARGEST_MOVE = 2 ** 20;
const TAKEN = "A key of that name exists.";

/** The fields for a new key's first value, and how to store it. @param {Route} route @param {string} type */
function firstValue(route, type) {
  /** @param {Bytes[]} command */
  async function storeIfNew(...command) {
    if ((await call(route, ...command, "NX")) === null) throw new Error(TAKEN);
  }
  if (type === "ReJSON-RL") {
    const json = element("textarea", { value: "{}", rows: 6, spellcheck: false });
    const store = (/** @type {Bytes} */ key) =>
      storeIfNew("JSON.SET", key, "$", encode(json.value));
    return { nodes: [field("JSON", json)], store };
  }
  const collection = COLLECTIONS.get(type);
  const { nodes, read } = byteFields(collection?.inputs ?? ["Value"]);
  /** @param {Bytes} key */
  async function store(key) {
    if (!collection) return storeIfNew("SET", key, ...read());
    if (integer(await call(route, "EXISTS", key))) throw new Error(TAKEN);
    await collection.add({ route, key }, read());
  }
  return { nodes, store };
}

/** @param {Route} route @param {[string, string][]} types @param {Changed} changed */
export async function createKey(route, types, changed) {
  const [name, type] = [input({ required: true }), select(types)];
  let value = firstValue(route, type.value);
  const fields = element("div", "stack", ...value.nodes);
  type.onchange = () => {
    value = firstValue(route, type.value);
    fields.replaceChildren(...value.nodes);
  };
  const body = [field("Name", name), field("Type", type), fields];
  const act = () => value.store(toBytes(name.value));
  if (await ask({ title: "New key", verb: "Create", body, act })) changed(toBytes(name.value));
}

/** @param {Route} route @param {Bytes} key @param {Changed} changed */
export async function deleteKey(route, key, changed) {
  if (await confirm("Delete this key?", "Delete", preview(key), () => call(route, "DEL", key)))
    changed(null);
}

/** @param {Route} route @param {Bytes} key @param {Changed} changed */
export async function expireKey(route, key, changed) {
  const ttl = integer(await call(route, "TTL", key));
  const seconds = input({ type: "number", min: "1", value: ttl > 0 ? String(ttl) : "" });
  const hint = element(
    "p",
    "hint",
    "The key is deleted when the time is up. Leave this empty to keep it.",
  );
  const act = () =>
    seconds.value ? call(route, "EXPIRE", key, seconds.valueAsNumber) : call(route, "PERSIST", key);
  if (
    await ask({ title: "Time to live", verb: "Save", body: [field("Seconds", seconds), hint], act })
  )
    changed(key);
}

/** Renames across slots, which the server cannot do in one step. @param {Route} route @param {Bytes} key @param {Bytes} name */
async function move(route, key, name) {
  if (integer(await call(route, "MEMORY", "USAGE", key)) > LARGEST_MOVE) {
    throw new Error(
      `A key of over ${size(LARGEST_MOVE)} must stay in its slot. Give the new name the same {hash tag}.`,
    );
  }
  const warning =
    "The new name is in another slot, so the key is copied and then deleted. A write to it in between is lost.";
  return confirm("Move this key?", "Move", warning, async () => {
    const deadline = Math.max(integer(await call(route, "PEXPIRETIME", key)), 0);
    await call(route, "RESTORE", name, deadline, text(await call(route, "DUMP", key)), "ABSTTL");
    await call(route, "DEL", key);
  });
}

/** @param {Route} route @param {Bytes} key @param {Changed} changed */
export async function renameKey(route, key, changed) {
  let current = key;
  await askBytes("Rename key", ["Name"], [key], async ([name = key]) => {
    if (name === key) return;
    try {
      if (!integer(await call(route, "RENAMENX", key, name))) throw new Error(TAKEN);
    } catch (error) {
      if (!messageOf(error).startsWith("CROSSSLOT")) throw error;
      if (!(await move(route, key, name))) return;
    }
    current = name;
  });
  if (current !== key) changed(current);
}
