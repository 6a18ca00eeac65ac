// The requests to ruvio-ui, and the shapes of the server's replies. Every failure is an `Error`
// whose message is fit to show.

/** @import { Bytes } from "./bytes.js" */
import { decode } from "./bytes.js";

/**
 * @typedef {{server: string, user: string, shards: number, databases: number}} Session
 * @typedef {Bytes | null | {status: string} | {error: string} | {integer: string} | Replies} Reply
 * @typedef {{[index: number]: Reply, length: number}} Replies
 * @typedef {(Bytes | number)[]} Command
 * @typedef {{database?: number, shard?: number | null, signal?: AbortSignal}} Route Without a shard, by key.
 */

/** Sent to the window when the session has ended. */
export const SIGNED_OUT = "signed-out";

/** @param {string} path @param {object} [body] @param {AbortSignal} [signal] @returns {Promise<unknown>} */
async function request(path, body, signal) {
  const post = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`/api/${path}`, { ...(body && post), signal }).catch(() => {
    throw new Error(
      signal?.aborted ? "The server did not answer in time." : "ruvio-ui cannot be reached.",
    );
  });
  /** @type {unknown} */
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  if (response.status === 401 && path === "commands") dispatchEvent(new Event(SIGNED_OUT));
  throw new Error(errorIn(answer) ?? `ruvio-ui answered with status ${String(response.status)}.`);
}

export async function currentSession() {
  return /** @type {Session} */ (await request("session"));
}

/** @param {string} user @param {string} password */
export async function signIn(user, password) {
  return /** @type {Session} */ (await request("sign-in", { user, password }));
}

export async function signOut() {
  await request("sign-out", {});
  dispatchEvent(new Event(SIGNED_OUT));
}

/** Runs `commands` in one go. Their errors are among the replies. @param {Route} route @param {Command[]} commands */
export async function pipeline({ database = 0, shard = null, signal }, commands) {
  if (commands.length === 0) return [];
  const body = { database, shard, commands: commands.map((command) => command.map(String)) };
  return /** @type {{replies: Reply[]}} */ (await request("commands", body, signal)).replies;
}

/** Runs one command, and throws its error. @param {Route} route @param {Command} command */
export async function call(route, ...command) {
  const [reply = null] = await pipeline(route, [command]);
  return checked(reply);
}

/** Runs `commands` as a transaction, and throws the first error. @param {Route} route @param {Command[]} commands */
export async function transact(route, commands) {
  const replies = await pipeline(route, [["MULTI"], ...commands, ["EXEC"]]);
  list(replies.map(checked).at(-1)).forEach(checked);
}

/** The text of an error reply, or of a failed request. @param {unknown} answer */
export function errorIn(answer) {
  const isError = typeof answer === "object" && answer !== null && "error" in answer;
  return isError ? decode(String(answer.error)) : undefined;
}

/** @param {Reply} reply */
function checked(reply) {
  const error = errorIn(reply);
  if (error !== undefined) throw new Error(error);
  return reply;
}

/** A string, status or integer; anything else is empty. @param {Reply} [reply] @returns {Bytes} */
export function text(reply) {
  if (typeof reply === "string") return reply;
  if (reply && "status" in reply) return reply.status;
  return reply && "integer" in reply ? reply.integer : "";
}

/** @param {Reply} [reply] */
export function integer(reply) {
  return Number(text(reply));
}

/** An array; anything else is empty. @param {Reply} [reply] @returns {Reply[]} */
export function list(reply) {
  return reply && typeof reply === "object" && "length" in reply ? Array.from(reply) : [];
}

/** A flat array of strings, in groups of `size`. @param {Reply | undefined} reply @param {number} size */
export function groups(reply, size) {
  const items = list(reply).map(text);
  return range(Math.floor(items.length / size)).map((at) =>
    items.slice(at * size, (at + 1) * size),
  );
}

/** The numbers from 0 up to `count`. @param {number} count */
export function range(count) {
  return [...Array(count).keys()];
}
