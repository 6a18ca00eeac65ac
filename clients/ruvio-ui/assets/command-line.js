// Commands as they are typed, and replies as they are printed, both in the manner of redis-cli.

/** @import { Reply } from "./api.js" */
/** @import { Bytes } from "./bytes.js" */
import { errorIn, list } from "./api.js";
import { encode, preview, toBytes } from "./bytes.js";
import { count } from "./format.js";

const MOST_LINES = 1000;
const LONGEST_STRING = 16 * 1024;

/** Commands that destroy data, drop clients or rights, or hold a shard up. */
const RISKY = new RegExp(
  `^(${[
    "FLUSHALL|FLUSHDB|SWAPDB|SHUTDOWN|DEBUG|KEYS|REPLICAOF|SLAVEOF|FAILOVER",
    "DEL|DELEX|UNLINK|GETDEL|RENAME|LTRIM|XTRIM|ZREMRANGEBY\\w+|JSON\\.(DEL|FORGET|CLEAR)",
    "HDEL|HGETDEL|LREM|SREM|ZREM|XDEL|XDELEX|XACKDEL|JSON\\.ARRTRIM",
    "ACL (DELUSER|SETUSER|LOAD|SAVE)|CLIENT (KILL|PAUSE)|CONFIG RESETSTAT|(SLOWLOG|LATENCY) RESET",
    "(SCRIPT|FUNCTION) (FLUSH|DELETE|RESTORE|KILL)|XGROUP (DESTROY|DELCONSUMER)",
  ].join("|")})( |$)`,
  "i",
);

/** @param {Bytes[]} command */
export const isRisky = (command) => RISKY.test(command.slice(0, 2).join(" "));

/** @param {Bytes[]} command */
export const mayHoldPassword = (command) =>
  /^(AUTH|HELLO|MIGRATE|ACL SETUSER|CONFIG SET) /i.test(command.join(" "));

/** The words of `line`. Escapes count between double quotes only. @param {string} line @returns {Bytes[]} */
export function splitWords(line) {
  return Array.from(
    line.matchAll(/"((?:\\.|[^"\\])*)"(?!\S)|'([^']*)'(?!\S)|\S+/gs),
    ([word, double, single]) => {
      if (double !== undefined)
        return toBytes(double.replace(/\\./gs, (escape) => (escape === '\\"' ? '"' : escape)));
      if (single === undefined && /^["']/.test(word))
        throw new Error("A quote is not closed, or no space follows it.");
      return encode(single ?? word);
    },
  );
}

/** @param {Bytes} bytes */
function quote(bytes, limit = LONGEST_STRING) {
  return `"${preview(bytes, limit).replaceAll('"', '\\"')}"`;
}

/** @param {Bytes[]} words */
export function joinWords(words) {
  return words
    .map((word) => (/^[!#-&(-[\]-~]{1,200}$/.test(word) ? word : quote(word, 200)))
    .join(" ");
}

/** @param {Reply} reply @returns {string[]} */
function linesOf(reply) {
  if (reply === null) return ["(nil)"];
  if (typeof reply === "string") {
    const isReport = reply.startsWith("# ") && reply.endsWith("\r\n");
    return isReport
      ? reply
          .trimEnd()
          .split("\r\n")
          .map((line) => preview(line, LONGEST_STRING))
      : [quote(reply)];
  }
  if ("status" in reply) return [preview(reply.status, LONGEST_STRING)];
  if ("integer" in reply) return [`(integer) ${reply.integer}`];
  if ("error" in reply) return [`(error) ${errorIn(reply) ?? ""}`];
  if (reply.length === 0) return ["(empty array)"];
  const items = list(reply).slice(0, MOST_LINES);
  const lines = items.flatMap((item, index) => {
    const label = `${String(index + 1).padStart(String(items.length).length)}) `;
    return linesOf(item).map((line, at) => (at === 0 ? label : " ".repeat(label.length)) + line);
  });
  return reply.length > items.length
    ? [...lines, `… and ${count(reply.length - items.length)} more`]
    : lines;
}

/** @param {Reply} reply */
export function printReply(reply) {
  const lines = linesOf(reply);
  // Nested arrays can make many lines of few items.
  return (
    lines.length > 2 * MOST_LINES ? [...lines.slice(0, 2 * MOST_LINES), "… and more"] : lines
  ).join("\n");
}
