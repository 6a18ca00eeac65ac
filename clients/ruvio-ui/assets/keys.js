// The key browser: a search over all shards, beside the key that is open.

/** @import { Route } from "./api.js" */
/** @import { Visit } from "./app.js" */
/** @import { Bytes } from "./bytes.js" */
/** @import { Page } from "./paging.js" */
import { call, integer, list, pipeline, range, text } from "./api.js";
import { preview, toBytes, toText } from "./bytes.js";
import {
  Notice,
  button,
  element,
  field,
  form,
  input,
  numberSelect,
  row,
  select,
  submitButton,
} from "./dom.js";
import { createKey } from "./key-actions.js";
import { TYPES, keyView, timeToLive, typeBadge, typeIn } from "./key-view.js";
import { Pager, scanPage } from "./paging.js";

/** The address of this screen with `key` open. @param {Bytes} key @param {number} database */
export function keyAddress(key, database) {
  return `#keys?${new URLSearchParams({ key: toText(key), database: String(database) }).toString()}`;
}

/** @param {number} shards @param {number} database @param {Bytes} pattern @param {string} type @returns {Page<Bytes>} */
function search(shards, database, pattern, type) {
  if (!/[*?[\\]/.test(pattern)) {
    return async () => {
      const [reply] = await pipeline({ database }, [["TYPE", pattern]]);
      const found = typeIn(reply);
      return { items: found !== "none" && [found, ""].includes(type) ? [pattern] : [], next: null };
    };
  }
  const filter = ["MATCH", pattern, ...(type ? ["TYPE", type] : [])];
  return scanPage(
    async (shard, cursor, count) => {
      const [next, keys] = list(
        await call({ database, shard }, "SCAN", cursor, "COUNT", count, ...filter),
      );
      return [text(next), list(keys).map(text)];
    },
    new Map(range(shards).map((shard) => [shard, "0"])),
  );
}

/** @param {Route} route @param {Bytes[]} keys @param {(key: Bytes) => void} open */
async function keyRows(route, keys, open) {
  const sorted = [...new Set(keys)].sort();
  const questions = sorted.flatMap((key) => [
    ["TYPE", key],
    ["PTTL", key],
  ]);
  // The names are worth showing even if a shard cannot say more.
  const replies = await pipeline(route, questions).catch(() => []);
  return sorted.map((key, index) => {
    const [type, ttl] = replies.slice(2 * index);
    const link = button(
      preview(key) || "(empty name)",
      () => {
        open(key);
      },
      "link",
    );
    return row(link, typeBadge(typeIn(type)), timeToLive(integer(ttl)));
  });
}

/** @param {Visit} visit */
export function keysScreen({ session, query }) {
  const notice = new Notice();
  const pattern = input({ placeholder: "user:* or a whole name", autofocus: true });
  const type = select([["", "Any"], ...TYPES]);
  const database = numberSelect(session.databases);
  database.value = query.get("database") ?? "0";
  const route = () => ({ database: Number(database.value) });
  const detail = element("section", { className: "card stack", ariaLabel: "Key", tabIndex: -1 });
  const pager = new Pager(["Key", "Type", "TTL"], (/** @type {Bytes[]} */ keys) =>
    keyRows(route(), keys, open),
  );

  /** @param {Bytes | null} key */
  function open(key) {
    history.replaceState(null, "", key === null ? "#keys" : keyAddress(key, route().database));
    if (key === null) {
      detail.replaceChildren(element("p", "empty", "Choose a key to see its value."));
    } else {
      detail.replaceChildren(keyView(route(), key, changed));
      detail.focus();
    }
  }

  /** @param {Bytes | null} key */
  function changed(key) {
    pager.reload();
    open(key);
  }

  const find = notice.guard(() => {
    pager.open(search(session.shards, route().database, toBytes(pattern.value || "*"), type.value));
  });
  type.onchange = find;
  database.onchange = () => {
    open(null);
    find();
  };
  find();
  notice.run(() => {
    const key = query.get("key");
    open(key === null ? null : toBytes(key));
  });

  const create = button(
    "New key",
    notice.guard(() => createKey(route(), TYPES, changed)),
  );
  const fields = [field("Pattern", pattern), field("Type", type), field("Database", database)];
  const results = element(
    "section",
    { className: "card", ariaLabel: "Search results" },
    pager.node,
  );
  return [
    form("controls", find, ...fields, submitButton("Search"), create),
    notice.node,
    element("div", "split", results, detail),
  ];
}
