// The console. The lines of one entry run as a pipeline, so a transaction fits in one.

/** @import { Visit } from "./app.js" */
/** @import { Bytes } from "./bytes.js" */
import { errorIn, pipeline, range } from "./api.js";
import { isRisky, joinWords, mayHoldPassword, printReply, splitWords } from "./command-line.js";
import { confirm } from "./dialog.js";
import { Notice, element, field, form, messageOf, numberSelect, submitButton } from "./dom.js";

const MOST_ENTRIES = 100;
/** A port answers these for its own shard only. */
const PER_SHARD = /^(DBSIZE|FLUSHALL|FLUSHDB|KEYS)$/i;
const HINT =
  "Enter runs, Shift+Enter adds a line, as for MULTI … EXEC, and ↑ and ↓ go through the history.";

/** What was typed in this tab, until the user signs out. */
class History {
  #entries = (sessionStorage.getItem("history") ?? "").split("\0").filter(Boolean);
  #at = this.#entries.length;
  #draft = "";

  /** @param {string} entry */
  add(entry) {
    this.#entries = [...this.#entries.filter((old) => old !== entry), entry].slice(-MOST_ENTRIES);
    this.#at = this.#entries.length;
    sessionStorage.setItem("history", this.#entries.join("\0"));
  }

  /** The entry `step` away from the one shown, which reads `shown`. @param {number} step @param {string} shown */
  move(step, shown) {
    if (this.#at === this.#entries.length) this.#draft = shown;
    this.#at = Math.min(Math.max(this.#at + step, 0), this.#entries.length);
    return this.#entries[this.#at] ?? this.#draft;
  }
}

/** @param {Bytes[][]} commands @param {number} database @param {number | null} shard @param {string} label */
async function answers(commands, database, shard, label) {
  try {
    const replies = await pipeline({ database, shard }, commands);
    return replies.map((reply) =>
      element("pre", errorIn(reply) ? "failure" : "", label + printReply(reply)),
    );
  } catch (error) {
    return [element("pre", "failure", label + messageOf(error))];
  }
}

/** @param {Visit} visit */
export function consoleScreen({ session }) {
  const [notice, history] = [new Notice(), new History()];
  const log = element("div", {
    className: "card log",
    role: "log",
    ariaLabel: "Replies",
    tabIndex: 0,
  });
  const line = element("textarea", {
    rows: 1,
    spellcheck: false,
    autofocus: true,
    placeholder: "GET user:42",
  });
  const [database, shard] = [
    numberSelect(session.databases),
    numberSelect(session.shards, "Automatic"),
  ];

  /** @param {Bytes[][]} commands */
  function shardsFor(commands) {
    if (shard.value) return [Number(shard.value)];
    const perShard = commands.filter(([name = ""]) => session.shards > 1 && PER_SHARD.test(name));
    if (perShard.length === 0) return [null];
    if (perShard.length === commands.length) return range(session.shards);
    throw new Error(
      "DBSIZE, KEYS and the flushes cover one shard. Choose it, or send them on their own.",
    );
  }

  const run = notice.guard(async () => {
    const typed = line.value.trim();
    const commands = typed
      .split("\n")
      .map(splitWords)
      .filter((words) => words.length > 0);
    if (commands.length === 0) return;
    const shards = shardsFor(commands);
    const risky = commands.filter(isRisky).map(joinWords).join("\n");
    const question = shards.length > 1 ? "Run this on every shard?" : "Run this?";
    if (risky && !(await confirm(question, "Run", risky))) return;
    line.value = "";
    const entry = element(
      "article",
      {},
      element("pre", "typed", commands.map(joinWords).join("\n")),
    );
    log.append(entry);
    if (log.children.length > MOST_ENTRIES) log.firstChild?.remove();
    const label = (/** @type {number | null} */ shard) =>
      shards.length > 1 ? `shard ${String(shard)}: ` : "";
    const pending = shards.map((shard) =>
      answers(commands, Number(database.value), shard, label(shard)),
    );
    if (!commands.some(mayHoldPassword)) history.add(typed);
    entry.append(...(await Promise.all(pending)).flat());
    log.scrollTop = log.scrollHeight;
  });

  line.onkeydown = (event) => {
    const [before, after] = [
      line.value.slice(0, line.selectionStart),
      line.value.slice(line.selectionEnd),
    ];
    if (event.shiftKey || event.isComposing) return;
    if (event.key === "Enter") run();
    else if (event.key === "ArrowUp" && !before.includes("\n"))
      line.value = history.move(-1, line.value);
    else if (event.key === "ArrowDown" && !after.includes("\n"))
      line.value = history.move(1, line.value);
    else return;
    event.preventDefault();
  };
  const fields = [field("Command", line), field("Database", database), field("Shard", shard)];
  return [
    log,
    notice.node,
    form("controls", run, ...fields, submitButton("Run")),
    element("p", "hint", HINT),
  ];
}
