// The commands that page through and edit each type of collection.

/** @import { Command, Route } from "./api.js" */
/** @import { Bytes } from "./bytes.js" */
/** @import { Page } from "./paging.js" */
import { call, groups, integer, list, text, transact } from "./api.js";
import { PAGE_SIZE, rangePage, readFitting, scanPage } from "./paging.js";

/**
 * @typedef {{route: Route, key: Bytes}} Place
 * @typedef {Bytes[]} Member Its cells.
 * @typedef {object} Collection
 * @property {string} length The command that counts the members.
 * @property {string[]} columns
 * @property {string} filter The label of what narrows the pages down.
 * @property {(place: Place, filter: Bytes) => Page<Member>} page
 * @property {string[]} inputs What a new member is made of.
 * @property {(place: Place, inputs: Bytes[]) => Promise<unknown>} add
 * @property {(place: Place, member: Member) => Promise<unknown>} remove
 * @property {{input: string, column: number, save: (place: Place, member: Member, value: Bytes) => Promise<unknown>}} [edit]
 */

/** @param {Place} place @param {string} name @param {Command} rest */
const run = ({ route, key }, name, ...rest) => call(route, name, key, ...rest);

/** @param {Place} place @param {string} name @param {Command} rest */
async function addNew(place, name, ...rest) {
  if (!integer(await run(place, name, ...rest))) throw new Error("That exists already.");
}

/** An edit must not bring back what has expired, which would then have no TTL. @param {Place} place @param {string} name @param {Command} rest */
async function ifPresent(place, name, ...rest) {
  if (!integer(await run(place, name, ...rest))) throw new Error("That no longer exists.");
}

/** @param {Place} place @param {string} name @param {Bytes} pattern @param {number} width */
function scan(place, name, pattern, width) {
  return scanPage(
    async (_, cursor, count) => {
      const [next, found] = list(
        await run(place, name, cursor, "COUNT", count, "MATCH", pattern || "*"),
      );
      return [text(next), groups(found, width)];
    },
    new Map([[0, "0"]]),
  );
}

/** An index may have come to mean another item since it was shown. @param {Place} place @param {Member} item */
async function checkUnmoved(place, [index = "", value]) {
  if ((await run(place, "LINDEX", index)) !== value)
    throw new Error("The list has changed. Refresh it first.");
}

/** Newest first. @param {Place} place @param {Bytes} newest @returns {Page<Member>} */
function streamPage(place, newest) {
  return () =>
    readFitting(PAGE_SIZE, async (count) => {
      const entries = list(
        await run(place, "XREVRANGE", newest || "+", "-", "COUNT", count + 1),
      ).map(list);
      const items = entries.map(([id, fields]) => [
        text(id),
        groups(fields, 2)
          .map((pair) => pair.join("="))
          .join(", "),
      ]);
      const following = items.at(count)?.[0];
      return {
        items: items.slice(0, count),
        next: following ? streamPage(place, following) : null,
      };
    });
}

/** @type {Collection} */
const hash = {
  length: "HLEN",
  columns: ["Field", "Value"],
  filter: "Field pattern",
  page: (place, pattern) => scan(place, "HSCAN", pattern, 2),
  inputs: ["Field", "Value"],
  add: (place, inputs) => addNew(place, "HSETNX", ...inputs),
  remove: (place, [field = ""]) => run(place, "HDEL", field),
  edit: {
    input: "Value",
    column: 1,
    save: (place, [field = ""], value) =>
      ifPresent(place, "HSETEX", "FXX", "KEEPTTL", "FIELDS", 1, field, value),
  },
};

/** @type {Collection} */
const items = {
  length: "LLEN",
  columns: ["Index", "Value"],
  filter: "From index",
  page(place, from) {
    if (!/^\d*$/.test(from)) throw new Error("An index is a whole number from 0 up.");
    return rangePage(async (first, last) => {
      const values = list(await run(place, "LRANGE", first, last));
      return values.map((value, offset) => [String(first + offset), text(value)]);
    }, Number(from));
  },
  inputs: ["Value"],
  add: (place, inputs) => run(place, "RPUSH", ...inputs),
  async remove(place, item) {
    await checkUnmoved(place, item);
    // Items are removed by value, so this one first gets a value that no other has.
    const mark = crypto.getRandomValues(new Uint32Array(4)).join("-");
    await transact(place.route, [
      ["LSET", place.key, item[0] ?? "", mark],
      ["LREM", place.key, 1, mark],
    ]);
  },
  edit: {
    input: "Value",
    column: 1,
    async save(place, item, value) {
      await checkUnmoved(place, item);
      await run(place, "LSET", item[0] ?? "", value);
    },
  },
};

/** @type {Collection} */
const set = {
  length: "SCARD",
  columns: ["Member"],
  filter: "Member pattern",
  page: (place, pattern) => scan(place, "SSCAN", pattern, 1),
  inputs: ["Member"],
  add: (place, inputs) => addNew(place, "SADD", ...inputs),
  remove: (place, member) => run(place, "SREM", ...member),
  edit: {
    input: "Member",
    column: 0,
    async save({ route, key }, [old = ""], value) {
      await ifPresent({ route, key }, "SISMEMBER", old);
      // Adding comes first, since a set that is empty for a moment loses its TTL.
      if (value !== old)
        await transact(route, [
          ["SADD", key, value],
          ["SREM", key, old],
        ]);
    },
  },
};

/** @type {Collection} */
const sortedSet = {
  length: "ZCARD",
  columns: ["Member", "Score"],
  filter: "Member pattern",
  page: (place, pattern) =>
    pattern
      ? scan(place, "ZSCAN", pattern, 2)
      : rangePage(async (first, last) =>
          groups(await run(place, "ZRANGE", first, last, "WITHSCORES"), 2),
        ),
  inputs: ["Member", "Score"],
  add: (place, inputs) => addNew(place, "ZADD", "NX", ...inputs.toReversed()),
  remove: (place, [member = ""]) => run(place, "ZREM", member),
  edit: {
    input: "Score",
    column: 1,
    save: (place, [member = ""], score) => run(place, "ZADD", "XX", score, member),
  },
};

/** An entry cannot be changed. @type {Collection} */
const stream = {
  length: "XLEN",
  columns: ["ID", "Fields"],
  filter: "Back from ID",
  page: streamPage,
  inputs: ["Field", "Value"],
  add: (place, inputs) => run(place, "XADD", "*", ...inputs),
  remove: (place, [id = ""]) => run(place, "XDEL", id),
};

/** By what TYPE says. */
export const COLLECTIONS = new Map(
  Object.entries({ hash, list: items, set, zset: sortedSet, stream }),
);
