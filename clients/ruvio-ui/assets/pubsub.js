// Pub/Sub: publishing, and listening to channels and to the keys that expire or are evicted.

/** @import { Visit } from "./app.js" */
/** @import { Bytes } from "./bytes.js" */
import { call, errorIn, integer, list, text } from "./api.js";
import { preview, toBytes } from "./bytes.js";
import {
  Notice,
  button,
  card,
  data,
  element,
  field,
  form,
  input,
  numberSelect,
  row,
  select,
  submitButton,
  table,
} from "./dom.js";
import { count, moment } from "./format.js";

const MOST_MESSAGES = 200;
const REDRAW_MS = 200;
/** A browser opens six connections to a host, and each listener holds one. */
const MOST_LISTENERS = 4;

/** @typedef {{channel: Bytes, payload: Bytes}} Message */

/** @param {MessageEvent} event @returns {unknown} */
const contentOf = (event) => JSON.parse(String(event.data));

/** The latest messages. A flood of them costs one drawing in each period. */
class Inbox {
  /** @type {(Message & {at: number})[]} */
  #messages = [];
  #received = 0;
  #isDue = false;
  #total = element("span", "hint");
  #body = element("div", "scroll");
  #clear = button("Clear", () => {
    [this.#messages, this.#received] = [[], 0];
    this.#draw();
  });
  node = card("Messages", [this.#total, this.#clear], this.#body);

  constructor() {
    this.#draw();
  }

  /** @param {Message} message */
  add(message) {
    this.#received += 1;
    if (this.#messages.push({ ...message, at: Date.now() }) > MOST_MESSAGES) this.#messages.shift();
    if (!this.#isDue) setTimeout(this.#draw.bind(this), REDRAW_MS);
    this.#isDue = true;
  }

  #draw() {
    this.#isDue = false;
    const rows = this.#messages.map(({ at, channel, payload }) =>
      row(moment(at), data(preview(channel)), data(preview(payload, 500))),
    );
    this.#body.replaceChildren(
      table(["Received", "Channel", "Message"], rows.reverse(), "No messages yet."),
    );
    this.#total.textContent = `${count(this.#received)} received`;
  }
}

/** The open listeners, each with its state and a button that stops it. */
class Listeners {
  /** @type {Map<string, EventSource>} */
  #sources = new Map();
  #inbox;
  node = element("ul", { className: "listeners", ariaLabel: "Listeners" });

  /** @param {Inbox} inbox @param {AbortSignal} signal */
  constructor(inbox, signal) {
    this.#inbox = inbox;
    signal.addEventListener("abort", () => {
      for (const source of this.#sources.values()) source.close();
    });
  }

  /** @param {string} label @param {Record<string, string>} query */
  add(label, query) {
    const address = `/api/listen?${new URLSearchParams(query).toString()}`;
    if (this.#sources.has(address)) throw new Error("That listener is in the list already.");
    if (this.#sources.size === MOST_LISTENERS)
      throw new Error("Stop a listener first, or use a pattern.");
    const source = new EventSource(address);
    const state = element("span", "badge", "connecting");
    const tell = (/** @type {string} */ textContent, /** @type {string} */ look) =>
      Object.assign(state, { textContent, className: `badge ${look}` });
    source.onopen = () => tell("listening", "ready");
    source.onerror = () =>
      source.readyState === source.CLOSED
        ? tell("refused", "failed")
        : tell("reconnecting", "stalled");
    source.onmessage = (event) => {
      this.#inbox.add(/** @type {Message} */ (contentOf(event)));
    };
    source.addEventListener("failure", (event) => {
      source.close();
      tell(errorIn(contentOf(event)) ?? "refused", "failed");
    });
    const stop = () => {
      source.close();
      this.#sources.delete(address);
      item.remove();
    };
    const item = element("li", {}, data(label), state, button("Stop", stop, "quiet"));
    this.#sources.set(address, source);
    this.node.append(item);
  }
}

function publisher() {
  const notice = new Notice();
  const [channel, message] = [input({ required: true }), input()];
  const status = element("span", { className: "hint", role: "status" });
  const publish = notice.guard(async () => {
    status.textContent = "";
    const receivers = integer(
      await call({}, "PUBLISH", toBytes(channel.value), toBytes(message.value)),
    );
    status.textContent = `Published. Receivers: ${count(receivers)}`;
  });
  const controls = form(
    "controls",
    publish,
    field("Channel", channel),
    field("Message", message),
    submitButton("Publish"),
  );
  return card("Publish", [status], controls, notice.node);
}

/** @param {Listeners} listeners */
function subscriber(listeners) {
  const notice = new Notice();
  const [name, kind] = [
    input({ required: true }),
    select([
      ["channel", "Channel"],
      ["pattern", "Pattern"],
    ]),
  ];
  const subscribe = notice.guard(() => {
    listeners.add(`${kind.value} ${name.value}`, { [kind.value]: toBytes(name.value) });
  });
  return card(
    "Subscribe",
    [],
    form(
      "controls",
      subscribe,
      field("Name", name),
      field("Kind", kind),
      submitButton("Subscribe"),
    ),
    notice.node,
  );
}

/** Fails if the server is known not to publish `event`. @param {string} event */
async function checkPublished(event) {
  const setting = await call({}, "CONFIG", "GET", "notify-keyspace-events").catch(() => null);
  const [letters, letter] = [text(list(setting)[1]), event === "expired" ? "x" : "e"];
  if (setting && !(letters.includes("E") && (letters.includes("A") || letters.includes(letter)))) {
    throw new Error(
      `The server does not publish these events. Start it with E${letter} in notify_keyspace_events.`,
    );
  }
}

/** @param {Listeners} listeners @param {Visit["session"]} session */
function eventListener(listeners, session) {
  const notice = new Notice();
  const event = select([
    ["expired", "Expired"],
    ["evicted", "Evicted"],
  ]);
  const [database, shard] = [numberSelect(session.databases), numberSelect(session.shards, "All")];
  const listen = notice.guard(async () => {
    await checkPublished(event.value);
    const label = `${event.value} in database ${database.value}, ${shard.value ? `shard ${shard.value}` : "all shards"}`;
    listeners.add(label, {
      event: event.value,
      database: database.value,
      ...(shard.value && { shard: shard.value }),
    });
  });
  const fields = [field("Event", event), field("Database", database), field("Shard", shard)];
  return card(
    "Key events",
    [],
    form("controls", listen, ...fields, submitButton("Listen")),
    notice.node,
  );
}

/** @param {Visit} visit */
export function pubSubScreen({ session, signal }) {
  const inbox = new Inbox();
  const listeners = new Listeners(inbox, signal);
  const sources = element(
    "div",
    "split even",
    subscriber(listeners),
    eventListener(listeners, session),
  );
  return [publisher(), sources, listeners.node, inbox.node];
}
