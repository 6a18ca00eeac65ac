// Modal questions. The browser's own dialog keeps the focus inside, and closes on Escape.

/** @import { Bytes } from "./bytes.js" */
/** @import { Child } from "./dom.js" */
import { toBytes, toText } from "./bytes.js";
import { Notice, button, element, field, form, input, submitButton } from "./dom.js";

export const ESCAPES_HINT = "Write any byte as \\xHH, and a backslash as \\\\.";

/**
 * Asks, and on a yes does `act`. If that fails the dialog stays open, with the error.
 * @param {{title: string, verb: string, body: Child[], danger?: boolean, act?: () => Promise<unknown>}} question
 * @returns {Promise<boolean>} Whether it was done.
 */
export function ask({ title, verb, body, danger = false, act }) {
  const notice = new Notice();
  const dialog = element("dialog", { ariaLabel: title });
  const yes = submitButton(verb, danger ? "primary danger" : "primary");
  const no = button("Cancel", () => {
    dialog.close();
  });
  const submit = notice.guard(async () => {
    yes.disabled = true;
    try {
      await act?.();
      dialog.close("done");
    } finally {
      yes.disabled = false;
    }
  });
  // Cancel comes first, so a question without fields opens with the focus on it.
  const answers = element("footer", "bar", no, yes);
  dialog.append(form("stack", submit, element("h2", {}, title), ...body, notice.node, answers));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "done");
    };
  });
}

/**
 * Asks before something that cannot be undone.
 * @param {string} title @param {string} verb @param {string} subject @param {() => Promise<unknown>} [act]
 */
export function confirm(title, verb, subject, act) {
  return ask({ title, verb, body: [element("p", "subject", subject)], danger: true, act });
}

/** Fields for bytes, by their labels. @param {string[]} labels @param {Bytes[]} values */
export function byteFields(labels, values = []) {
  const fields = labels.map((label, index) => {
    const isLong = label === "Value";
    const value = toText(values[index] ?? "", { keepLines: isLong });
    const control = isLong
      ? element("textarea", { value, rows: 6, spellcheck: false })
      : input({ value });
    return { control, node: field(label, control) };
  });
  return {
    nodes: [...fields.map(({ node }) => node), element("p", "hint", ESCAPES_HINT)],
    read: () => fields.map(({ control }) => toBytes(control.value)),
  };
}

/**
 * Asks for bytes, and hands them to `act`.
 * @param {string} title @param {string[]} labels @param {Bytes[]} values
 * @param {(values: Bytes[]) => Promise<unknown>} act
 */
export function askBytes(title, labels, values, act) {
  const { nodes, read } = byteFields(labels, values);
  return ask({ title, verb: "Save", body: nodes, act: () => act(read()) });
}
