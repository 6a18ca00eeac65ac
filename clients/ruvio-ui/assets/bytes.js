// Bytes as text that a person can read and edit. `toBytes(toText(bytes))` is always `bytes`.

/** @typedef {string} Bytes One code point, from 0 to 255, for each byte. */

const SEQUENCE =
  /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[^ -[\]-~]/g;
/** What cannot be seen, passes for a space or reorders its neighbours. Bad UTF-8 decodes to U+FFFD. */
const UNSEEN = /[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\ufffd]/u;
const ESCAPES = new Map([
  ["\\", "\\\\"],
  ["\n", "\\n"],
  ["\r", "\\r"],
  ["\t", "\\t"],
]);
const UNESCAPES = new Map([...ESCAPES].map(([byte, escape]) => [escape, byte]));
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
const encoder = new TextEncoder();

/** Plain UTF-8, without escapes. @param {string} text @returns {Bytes} */
export function encode(text) {
  return Array.from(encoder.encode(text), (byte) => String.fromCharCode(byte)).join("");
}

/** @param {Bytes} bytes */
export function decode(bytes) {
  return decoder.decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
}

/** Each byte as two hexadecimal digits behind `prefix`. @param {Bytes} bytes @param {string} prefix */
export function toHex(bytes, prefix) {
  return Array.from(
    bytes,
    (byte) => prefix + byte.charCodeAt(0).toString(16).padStart(2, "0"),
  ).join("");
}

/** Visible UTF-8 stands for itself, and the rest is escaped. @param {Bytes} bytes */
export function toText(bytes, { keepLines = false } = {}) {
  return bytes.replace(SEQUENCE, (sequence) => {
    if (keepLines && sequence === "\n") return sequence;
    const character = sequence.length > 1 ? decode(sequence) : "\ufffd";
    return ESCAPES.get(sequence) ?? (UNSEEN.test(character) ? toHex(sequence, "\\x") : character);
  });
}

/** @param {string} text @returns {Bytes} */
export function toBytes(text) {
  return encode(text).replace(
    /\\(?:x([0-9a-fA-F]{2})|[^]?)/g,
    (escape, /** @type {string=} */ hex) => {
      const byte = hex ? String.fromCharCode(parseInt(hex, 16)) : UNESCAPES.get(escape);
      if (byte === undefined)
        throw new Error("A backslash must start \\\\, \\n, \\r, \\t or \\xHH.");
      return byte;
    },
  );
}

/** The start of `bytes`, for where they are only looked at. @param {Bytes} bytes */
export function preview(bytes, limit = 200) {
  return bytes.length > limit ? `${toText(bytes.slice(0, limit))}…` : toText(bytes);
}

/** JSON with what cannot be seen in JSON's own escapes. `encode` is the way back. @param {Bytes} json */
export function toJsonText(json) {
  const escape = (/** @type {string} */ unit) =>
    `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return decode(json).replace(/[^\n -~]/gu, (it) =>
    UNSEEN.test(it) ? it.replace(/[^]/g, escape) : it,
  );
}
