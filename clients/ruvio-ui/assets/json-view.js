// A JSON document. A small value is edited as text, and a big one is entered child by child.
// The text is never parsed here, so numbers keep their digits.

/** @import { Bytes } from "./bytes.js" */
/** @import { OpenKey } from "./key-view.js" */
import { call, integer, list, range, text } from "./api.js";
import { decode, encode, toJsonText } from "./bytes.js";
import { confirm } from "./dialog.js";
import { Notice, button, element, field, form, input, row, submitButton } from "./dom.js";
import { count } from "./format.js";
import { Pager, rangePage } from "./paging.js";
import { editor } from "./string-view.js";

const LARGEST_EDITED = 256 * 1024;
/** The server lists an object's names only all at once. */
const MOST_NAMES = 10_000;
const LAYOUT = ["INDENT", "  ", "NEWLINE", "\n", "SPACE", " "];

/** The one value in the laid-out list of a path's matches. @param {Bytes} matches */
function unwrap(matches) {
  return matches.slice("[\n".length, -"\n]".length).replace(/^ {2}/gm, "");
}

/** @param {OpenKey} open */
export function jsonView({ route, key, edited }) {
  const notice = new Notice();
  const pathInput = input({
    value: "$",
    pattern: "\\$.*",
    title: "A path starts with $",
    required: true,
  });
  const body = element("div", "stack");
  /** @param {string} name @param {string} path @param {Bytes[]} rest */
  const run = (name, path, ...rest) => call(route, name, key, encode(path), ...rest);

  /** @param {string} path @param {string} json */
  async function save(path, json) {
    // The root of a key that has expired would come back without its TTL.
    const isRoot = path === "$";
    if ((await run("JSON.SET", path, encode(json), ...(isRoot ? ["XX"] : []))) === null)
      throw new Error(isRoot ? "The key no longer exists." : "The path's parent does not exist.");
    edited();
  }

  /** How many children the value at `path` has, and the path of each. @param {string} path */
  async function children(path) {
    const type = text(list(await run("JSON.TYPE", path))[0]);
    if (type === "array") {
      const length = integer(list(await run("JSON.ARRLEN", path))[0]);
      return { length, pathOf: (/** @type {number} */ index) => `${path}[${String(index)}]` };
    }
    if (type !== "object") throw new Error(`This ${type} is too long to show.`);
    const length = integer(list(await run("JSON.OBJLEN", path))[0]);
    if (length > MOST_NAMES)
      throw new Error(`This object has ${count(length)} members. Name one in the path.`);
    const names = list(list(await run("JSON.OBJKEYS", path))[0]);
    // The path's field drops a bare line break, and would then name another member.
    const quoted = (/** @type {number} */ index) => JSON.stringify(decode(text(names[index])));
    return {
      length: names.length,
      pathOf: (/** @type {number} */ index) => `${path}[${quoted(index)}]`,
    };
  }

  /** @param {string} path */
  async function childList(path) {
    const { length, pathOf } = await children(path);
    const link = (/** @type {string} */ child) =>
      button(
        toJsonText(encode(child)),
        notice.guard(() => show(child)),
        "link",
      );
    const pager = new Pager(["Path"], (/** @type {string[]} */ paths) =>
      paths.map((child) => row(link(child))),
    );
    pager.open(
      rangePage((first, last) =>
        Promise.resolve(range(Math.min(last + 1, length) - first).map((at) => pathOf(first + at))),
      ),
    );
    return [
      element(
        "p",
        "hint",
        `This is too big to edit at once. Choose one of its ${count(length)} parts.`,
      ),
      pager.node,
    ];
  }

  /** @param {string} path */
  async function show(path) {
    pathInput.value = path;
    body.replaceChildren();
    const [bytes, ...others] = list(
      await call(route, "JSON.DEBUG", "MEMORY", key, encode(path)),
    ).map(integer);
    if (others.length > 0) throw new Error("The path matches several values. Name one.");
    if (bytes === undefined) {
      body.replaceChildren(
        editor("JSON", "", "Nothing is at this path yet.", (json) => save(path, json)),
      );
    } else if (bytes > LARGEST_EDITED) {
      body.replaceChildren(...(await childList(path)));
    } else {
      const json = toJsonText(
        unwrap(text(await call(route, "JSON.GET", key, ...LAYOUT, encode(path)))),
      );
      body.replaceChildren(editor("JSON", json, "", (json) => save(path, json)));
    }
  }

  const remove = notice.guard(async () => {
    const path = pathInput.value;
    if (
      !(await confirm("Remove what is at this path?", "Remove", path, () => run("JSON.DEL", path)))
    )
      return;
    edited();
    await show("$");
  });
  notice.run(() => show("$"));
  const tools = [
    field("Path", pathInput),
    submitButton("Show", ""),
    button("Remove", remove, "danger"),
  ];
  return element(
    "div",
    "stack",
    form(
      "controls",
      notice.guard(() => show(pathInput.value)),
      ...tools,
    ),
    notice.node,
    body,
  );
}
