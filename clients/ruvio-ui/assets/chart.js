// A chart of one figure's recent past, from zero up.

import { element } from "./dom.js";

const SPAN_MS = 60_000;
/** The drawing's own units. It is stretched to fit. */
const SIDE = 100;

/** @param {string} tag @param {Record<string, string>} attributes */
function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

export class Chart {
  /** @type {{at: number, value: number}[]} */
  #samples = [];
  #format;
  #latest = element("strong", {}, "–");
  #peak = element("span");
  #area = shape("polygon", {});
  #line = shape("polyline", {});

  /** @param {string} title @param {(value: number) => string} format */
  constructor(title, format) {
    this.#format = format;
    const viewBox = [0, 0, SIDE, SIDE].join(" ");
    const drawing = shape("svg", { viewBox, preserveAspectRatio: "none", "aria-hidden": "true" });
    drawing.append(this.#area, this.#line);
    const legend = element("p", "bar hint", element("span", {}, "Last minute"), this.#peak);
    this.node = element(
      "figure",
      "card chart",
      element("figcaption", {}, title),
      this.#latest,
      drawing,
      legend,
    );
  }

  /** @param {number} value */
  add(value) {
    const now = performance.now();
    this.#samples = [...this.#samples.filter(({ at }) => now - at <= SPAN_MS), { at: now, value }];
    const peak = Math.max(...this.#samples.map(({ value }) => value));
    const x = (/** @type {number} */ at) => SIDE * (1 - (now - at) / SPAN_MS);
    const points = this.#samples.map(({ at, value }) => [
      x(at),
      SIDE * (1 - value / (peak * 1.15 || 1)),
    ]);
    this.#line.setAttribute("points", points.join(" "));
    this.#area.setAttribute(
      "points",
      [[x(this.#samples[0]?.at ?? now), SIDE], ...points, [SIDE, SIDE]].join(" "),
    );
    this.#latest.textContent = this.#format(value);
    this.#peak.textContent = `Peak ${this.#format(peak)}`;
  }
}
