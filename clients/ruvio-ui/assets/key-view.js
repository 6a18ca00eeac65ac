// One key: its name, type, size and TTL, what can be done to it, and the view of its value.

/** @import { Reply, Route } from "./api.js" */
/** @import { Bytes } from "./bytes.js" */
import { errorIn, integer, pipeline, text } from "./api.js";
import { preview } from "./bytes.js";
import { COLLECTIONS } from "./collections.js";
import { Notice, button, data, element } from "./dom.js";
import { count, duration, size } from "./format.js";
import { jsonView } from "./json-view.js";
import { deleteKey, expireKey, renameKey } from "./key-actions.js";
import { membersView } from "./members-view.js";
import { hotStringView, stringView } from "./string-view.js";

/** @typedef {{route: Route, key: Bytes, edited: () => void}} OpenKey A view calls `edited` after it wrote. */

/** What TYPE says, and what the screens do. @type {[string, string][]} */
export const TYPES = [
  ["string", "String"],
  ["hash", "Hash"],
  ["list", "List"],
  ["set", "Set"],
  ["zset", "Sorted set"],
  ["stream", "Stream"],
  ["ReJSON-RL", "JSON"],
];
const LABELS = new Map([...TYPES, ["hot", "Hot string"], ["none", "Gone"]]);

/** The type in a reply to TYPE, which hot keys refuse. It is empty after another error. @param {Reply} [reply] */
export function typeIn(reply) {
  return errorIn(reply)?.startsWith("ERR hot key") ? "hot" : text(reply);
}

/** @param {string} type */
export function typeBadge(type) {
  return element("span", "badge", LABELS.get(type) ?? "Unknown");
}

/** @param {number} ms What PTTL says. */
export function timeToLive(ms) {
  return ms > 0 ? duration(ms) : "–";
}

/** @param {string} type @param {OpenKey} open */
function valueView(type, open) {
  const collection = COLLECTIONS.get(type);
  if (collection) return membersView(collection, open);
  if (type === "ReJSON-RL") return jsonView(open);
  return type === "hot" ? hotStringView(open) : stringView(open);
}

/** @param {Route} route @param {Bytes} key @param {string} type */
async function describe(route, key, type) {
  const collection = COLLECTIONS.get(type);
  const questions = [
    ["PTTL", key],
    ["MEMORY", "USAGE", key],
    ...(collection ? [[collection.length, key]] : []),
  ];
  const [ttl = 0, bytes = 0, length = 0] = (await pipeline(route, questions)).map(integer);
  const figures = [
    length > 0 && `Length ${count(length)}`,
    bytes > 0 && `${size(bytes)} in memory`,
    ttl > 0 && `Expires in ${duration(ttl)}`,
    ttl === -1 && "Never expires",
    ttl === -2 && "No longer exists",
  ];
  return figures.filter(Boolean).join(" · ");
}

/** @param {Route} route @param {Bytes} key @param {(key: Bytes | null) => void} changed Gets the key's name from now on. */
export function keyView(route, key, changed) {
  const notice = new Notice();
  const figures = element("span", "hint");
  const tools = element(
    "div",
    "controls",
    button("Refresh", () => {
      changed(key);
    }),
    button(
      "TTL",
      notice.guard(() => expireKey(route, key, changed)),
    ),
    button(
      "Rename",
      notice.guard(() => renameKey(route, key, changed)),
    ),
    button(
      "Delete",
      notice.guard(() => deleteKey(route, key, changed)),
      "danger",
    ),
  );
  const header = element("header", "bar", element("h2", {}, data(preview(key, 1000))));
  const view = element("div", "stack", header, figures, tools, notice.node);
  notice.run(async () => {
    const [reply] = await pipeline(route, [["TYPE", key]]);
    const type = typeIn(reply);
    if (type === "") throw new Error(errorIn(reply));
    if (type === "none") throw new Error("There is no such key.");
    const edited = notice.guard(async () => {
      figures.textContent = await describe(route, key, type);
    });
    edited();
    header.append(typeBadge(type));
    view.append(valueView(type, { route, key, edited }));
  });
  return view;
}
