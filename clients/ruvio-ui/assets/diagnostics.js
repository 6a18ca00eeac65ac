// The slow log, the hot keys and the big keys of the whole server.

/** @import { Command, Reply } from "./api.js" */
import { call, integer, list, text } from "./api.js";
import { preview } from "./bytes.js";
import { joinWords } from "./command-line.js";
import { confirm } from "./dialog.js";
import { Notice, button, card, data, element, row, table } from "./dom.js";
import { count, duration, moment, size } from "./format.js";
import { keyAddress } from "./keys.js";

/**
 * @typedef {object} Report A table of the entries in a command's reply.
 * @property {string} title
 * @property {Command} command
 * @property {string[]} headings
 * @property {(entry: Reply[]) => (Node | string)[]} cells
 * @property {string} ifEmpty
 * @property {Command} [reset]
 */

/** @param {Reply[]} entry */
function keyCells([key, database, shard]) {
  const link = element(
    "a",
    { href: keyAddress(text(key), integer(database)) },
    data(preview(text(key))),
  );
  return [link, text(database), text(shard)];
}

/** @type {Report} */
const SLOW_LOG = {
  title: "Slow log",
  command: ["SLOWLOG", "GET", 128],
  headings: ["When", "Took", "Command", "Client"],
  cells: ([, at, micros, words, address, name]) => [
    moment(integer(at) * 1000),
    duration(integer(micros) / 1000),
    data(joinWords(list(words).map(text))),
    preview(`${text(address)} ${text(name)}`),
  ],
  ifEmpty: "No command has been slow.",
  reset: ["SLOWLOG", "RESET"],
};

/** @type {Report} */
const HOT_KEYS = {
  title: "Hot keys",
  command: ["RUVIO", "HOTKEYS"],
  headings: ["Key", "Database", "Shard", "Requests"],
  cells: (entry) => [...keyCells(entry), count(integer(entry[3]))],
  ifEmpty: "No key has been asked for often.",
};

/** @type {Report} */
const BIG_KEYS = {
  title: "Big keys",
  command: ["RUVIO", "BIGKEYS"],
  headings: ["Key", "Database", "Shard", "Size", "Written"],
  cells: (entry) => [...keyCells(entry), size(integer(entry[3])), moment(integer(entry[4]))],
  ifEmpty: "No string of 1 MiB or more has been written.",
};

/** @param {Report} report */
function reportCard({ title, command, headings, cells, ifEmpty, reset }) {
  const notice = new Notice();
  const body = element("div", { className: "scroll", tabIndex: 0 });
  const load = notice.guard(async () => {
    const rows = list(await call({}, ...command)).map((entry) => row(...cells(list(entry))));
    body.replaceChildren(table(headings, rows, ifEmpty));
  });
  const tools = [button("Refresh", load)];
  if (reset) {
    const clear = notice.guard(async () => {
      if (
        await confirm(`Clear the ${title.toLowerCase()}?`, "Clear", reset.join(" "), () =>
          call({}, ...reset),
        )
      )
        load();
    });
    tools.push(button("Clear", clear, "danger"));
  }
  load();
  return card(title, tools, notice.node, body);
}

export function diagnosticsScreen() {
  return [
    reportCard(SLOW_LOG),
    element("div", "split", reportCard(HOT_KEYS), reportCard(BIG_KEYS)),
  ];
}
