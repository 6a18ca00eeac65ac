// A string's value. A long one is read and patched a part at a time.

/** @import { Bytes } from "./bytes.js" */
/** @import { OpenKey } from "./key-view.js" */
import { call, integer, text } from "./api.js";
import { toBytes, toText } from "./bytes.js";
import { ESCAPES_HINT, askBytes } from "./dialog.js";
import { Notice, button, element, field, form, submitButton } from "./dom.js";
import { count } from "./format.js";

const PART_BYTES = 64 * 1024;

/**
 * A text area with a button that saves it.
 * @param {string} label @param {string} value @param {string} hint @param {(value: string) => Promise<unknown>} save
 */
export function editor(label, value, hint, save) {
  const notice = new Notice();
  const status = element("span", { className: "hint", role: "status" }, hint);
  const area = element("textarea", { value, rows: 16, spellcheck: false });
  area.oninput = () => (status.textContent = hint);
  const submit = notice.guard(async () => {
    await save(area.value);
    status.textContent = "Saved.";
  });
  return form(
    "stack",
    submit,
    field(label, area),
    notice.node,
    element("footer", "bar", status, submitButton("Save")),
  );
}

/** @param {string} label @param {Bytes} value @param {(value: Bytes) => Promise<unknown>} save */
function bytesEditor(label, value, save) {
  return editor(label, toText(value, { keepLines: true }), ESCAPES_HINT, (text) =>
    save(toBytes(text)),
  );
}

/** @param {OpenKey} open @param {Bytes} value */
async function replace({ route, key, edited }, value) {
  if ((await call(route, "SET", key, value, "XX", "KEEPTTL")) === null)
    throw new Error("The key no longer exists.");
  edited();
}

/** A hot key can only be read whole. @param {OpenKey} open */
export function hotStringView(open) {
  const notice = new Notice();
  const view = element("div", "stack", notice.node);
  notice.run(async () => {
    const value = await call(open.route, "GET", open.key);
    if (value === null) throw new Error("There is no such key.");
    view.append(bytesEditor("Value", text(value), (value) => replace(open, value)));
  });
  return view;
}

/** @param {OpenKey} open */
export function stringView(open) {
  const { route, key } = open;
  const notice = new Notice();
  const body = element("div", "stack");

  /** @param {number} start */
  async function show(start) {
    const read = async () =>
      text(await call(route, "GETRANGE", key, start, start + PART_BYTES - 1));
    let part = await read();
    const length = integer(await call(route, "STRLEN", key));
    if (part.length === length) {
      body.replaceChildren(bytesEditor("Value", part, (value) => replace(open, value)));
      return;
    }
    const end = start + part.length;
    const patcher = bytesEditor(
      `Bytes ${count(start)} to ${count(end)} of ${count(length)}`,
      part,
      async (value) => {
        if (value.length !== part.length) {
          throw new Error(
            `A part must keep its ${count(part.length)} bytes, and this has ${count(value.length)}.`,
          );
        }
        // SETRANGE would undo another's write, or fill a key that has expired with zeros.
        if ((await read()) !== part) throw new Error("The value has changed. Refresh it first.");
        await call(route, "SETRANGE", key, start, value);
        part = value;
      },
    );
    const previous = button(
      "Previous part",
      notice.guard(() => show(start - PART_BYTES)),
    );
    const next = button(
      "Next part",
      notice.guard(() => show(end)),
    );
    [previous.disabled, next.disabled] = [start === 0, end >= length];
    const replaceAll = notice.guard(async () => {
      if (
        await askBytes("Replace the whole value", ["Value"], [], ([value = ""]) =>
          replace(open, value),
        )
      )
        await show(0);
    });
    body.replaceChildren(
      element("div", "controls", previous, next, button("Replace all", replaceAll, "danger")),
      patcher,
    );
  }

  notice.run(() => show(0));
  return element("div", "stack", notice.node, body);
}
