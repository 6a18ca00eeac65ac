// The elements that the screens are made of. Strings only ever become text nodes, never markup.

import { range } from "./api.js";

/** @typedef {Node | string | false} Child `false` is left out. */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties A string is the class.
 * @param {Child[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, typeof properties === "string" ? { className: properties } : properties);
  made.append(...children.filter((child) => child !== false));
  return made;
}

/** @param {string} label @param {() => void} onclick */
export function button(label, onclick, className = "") {
  return element("button", { type: "button", className, onclick }, label);
}

/** @param {string} label */
export function submitButton(label, className = "primary") {
  return element("button", className, label);
}

/** @param {Partial<HTMLInputElement>} properties */
export function input(properties = {}) {
  return element("input", { autocomplete: "off", spellcheck: false, ...properties });
}

/** @param {[value: string, label: string][]} options */
export function select(options) {
  return element(
    "select",
    {},
    ...options.map(([value, label]) => element("option", { value }, label)),
  );
}

/** A choice among `count` databases or shards. @param {number} count @param {string} [none] Has the value "". */
export function numberSelect(count, none) {
  const made = select(range(count).map((number) => [String(number), String(number)]));
  if (none) made.prepend(element("option", { value: "", selected: true }, none));
  return made;
}

/** @param {string} label @param {HTMLElement} control */
export function field(label, control) {
  control.ariaLabel = label;
  return element("label", "field", element("span", {}, label), control);
}

/** @param {string} className @param {() => void} submit @param {Child[]} children */
export function form(className, submit, ...children) {
  const made = element("form", className, ...children);
  made.onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return made;
}

/** @param {string} title @param {Child[]} tools @param {Child[]} children */
export function card(title, tools, ...children) {
  const header = element("header", "bar", element("h2", {}, title), ...tools);
  return element("section", { className: "card", ariaLabel: title }, header, ...children);
}

/** @param {Child[]} cells */
export function row(...cells) {
  return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
}

/** @param {string[]} headings @param {Node[]} rows @param {string} ifEmpty */
export function table(headings, rows, ifEmpty) {
  if (rows.length === 0) return element("p", "empty", ifEmpty);
  const head = element(
    "tr",
    {},
    ...headings.map((heading) => element("th", { scope: "col" }, heading)),
  );
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows));
}

/** Something that the server holds. @param {string} text */
export function data(text) {
  return element("code", {}, text);
}

/** @param {[name: string, value: string][]} pairs */
export function facts(pairs) {
  const fact = (/** @type {[string, string]} */ [name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value));
  return element("dl", {}, ...pairs.map(fact));
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** The place where a part of a screen says what failed. */
export class Notice {
  node = element("p", { className: "error", role: "alert" });

  /** Starts `work`, and shows its error in place of the last. @param {() => unknown} work */
  run(work) {
    this.node.textContent = "";
    Promise.resolve()
      .then(work)
      .catch((/** @type {unknown} */ error) => {
        this.node.textContent = messageOf(error);
      });
  }

  /** A handler that runs `work`. @param {() => unknown} work */
  guard(work) {
    return () => {
      this.run(work);
    };
  }
}
