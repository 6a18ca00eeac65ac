// Pages of things that are too many to read whole. A page costs a bounded amount of time and bytes.

import { Notice, button, element, messageOf, table } from "./dom.js";

export const PAGE_SIZE = 100;
/** A search gives what it has found after this long. */
const SEARCH_MS = 500;
/** The most that one SCAN looks at, so that no shard is held up. */
const LONGEST_STEP = 5000;

/**
 * @template Item
 * @typedef {() => Promise<{items: Item[], next: Page<Item> | null, failure?: string}>} Page Reads itself anew each time.
 */

/**
 * Reads `count` items, or fewer if so many make too long a reply.
 * @template Result @param {number} count @param {(count: number) => Promise<Result>} read @returns {Promise<Result>}
 */
export async function readFitting(count, read) {
  try {
    return await read(count);
  } catch (error) {
    if (count === 1 || !messageOf(error).startsWith("TOOLARGE")) throw error;
    return readFitting(Math.ceil(count / 10), read);
  }
}

/**
 * A page of items that have ranks.
 * @template Item @param {(first: number, last: number) => Promise<Item[]>} read @returns {Page<Item>}
 */
export function rangePage(read, first = 0) {
  return () =>
    readFitting(PAGE_SIZE, async (count) => {
      // One item more tells whether a page follows.
      const items = await read(first, first + count);
      return {
        items: items.slice(0, count),
        next: items.length > count ? rangePage(read, first + count) : null,
      };
    });
}

/**
 * A page of several scans that run side by side. One that fails is tried again for the next page.
 * @template Item
 * @param {(scan: number, cursor: string, count: number) => Promise<[cursor: string, items: Item[]]>} step
 * @param {Map<number, string>} start The cursor of each scan that has not ended.
 * @param {Item[]} surplus What the page before found and had no room for.
 * @returns {Page<Item>}
 */
export function scanPage(step, start, surplus = []) {
  return async () => {
    const [cursors, found, deadline] = [
      new Map(start),
      [...surplus],
      performance.now() + SEARCH_MS,
    ];
    /** @type {string | undefined} */
    let failure;
    const isShort = () => found.length < PAGE_SIZE;
    /** @param {[number, string]} scan */
    async function follow([scan, cursor]) {
      for (let count = PAGE_SIZE; isShort(); count = Math.min(count * 4, LONGEST_STEP)) {
        const [next, more] = await readFitting(count, (count) => step(scan, cursor, count));
        cursor = next;
        found.push(...more);
        if (cursor === "0") cursors.delete(scan);
        else cursors.set(scan, cursor);
        if (cursor === "0" || performance.now() > deadline) break;
      }
    }
    for (const outcome of await Promise.allSettled([...start].map(follow))) {
      if (outcome.status === "rejected") failure = messageOf(outcome.reason);
    }
    const rest = found.splice(PAGE_SIZE);
    return {
      items: found,
      next: cursors.size + rest.length > 0 ? scanPage(step, cursors, rest) : null,
      failure,
    };
  };
}

/** A table that shows one page, with the way to the next and back. @template Item */
export class Pager {
  /** The pages up to the one that is shown. @type {Page<Item>[]} */
  #trail = [];
  /** @type {Page<Item> | null} */
  #following = null;
  #turns = 0;
  #headings;
  #rows;
  #notice = new Notice();
  #body = element("div", "scroll");
  #status = element("span", { className: "hint", role: "status" });
  #previous = button("Previous", () => {
    this.#show(this.#trail.slice(0, -1));
  });
  #next = button("Next", () => {
    if (this.#following) this.#show([...this.#trail, this.#following]);
  });
  node = element(
    "div",
    "stack pager",
    this.#notice.node,
    this.#body,
    element("footer", "bar", this.#status, this.#previous, this.#next),
  );

  /** @param {string[]} headings @param {(items: Item[]) => Node[] | Promise<Node[]>} rows */
  constructor(headings, rows) {
    this.#headings = headings;
    this.#rows = rows;
  }

  /** @param {Page<Item>} first */
  open(first) {
    this.#show([first]);
  }

  reload() {
    this.#show(this.#trail);
  }

  /** @param {Page<Item>[]} trail */
  #show(trail) {
    const page = trail.at(-1);
    if (!page) return;
    const turn = ++this.#turns;
    this.node.ariaBusy = "true";
    this.#notice.run(async () => {
      const { items, next, failure } = await page().catch((/** @type {unknown} */ error) => ({
        items: [],
        next: null,
        failure: messageOf(error),
      }));
      const rows = await this.#rows(items);
      if (turn !== this.#turns) return;
      const ifEmpty = next ? "Nothing found so far. Next searches on." : "Nothing found.";
      this.#body.replaceChildren(
        failure && !rows.length ? "" : table(this.#headings, rows, ifEmpty),
      );
      if (trail !== this.#trail) this.#body.scrollTop = 0;
      [this.#trail, this.#following] = [trail, next];
      this.#status.textContent = `Page ${String(trail.length)}, ${String(rows.length)} shown${next ? "" : ", no more"}`;
      this.#previous.disabled = trail.length === 1;
      this.#next.disabled = !next;
      this.node.ariaBusy = "false";
      if (failure) throw new Error(failure);
    });
  }
}
