// Figures as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {number} value */
export const count = (value) => whole.format(value);

/** @param {number} value @param {[string, number][]} units Each with its size, smallest first. */
function scaled(value, units) {
  const [name, size] = units.findLast(([, size], index) => index === 0 || value >= size) ?? ["", 1];
  return `${(value >= size * 100 ? whole : rounded).format(value / size)} ${name}`;
}

/** @param {number} bytes */
export const size = (bytes) =>
  scaled(bytes, [
    ["B", 1],
    ["KiB", 2 ** 10],
    ["MiB", 2 ** 20],
    ["GiB", 2 ** 30],
    ["TiB", 2 ** 40],
  ]);

/** @param {number} ms */
export const duration = (ms) =>
  scaled(ms, [
    ["ms", 1],
    ["s", 1000],
    ["min", 60_000],
    ["h", 3_600_000],
    ["d", 86_400_000],
  ]);

/** In local time, as `2030-01-31 23:59:59`. @param {number} unixMs */
export const moment = (unixMs) => new Date(unixMs).toLocaleString("sv");
