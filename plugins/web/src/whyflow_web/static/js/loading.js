// Pieces of a page that are read from the server, or drawn a page at a time.

import { isOutage } from "./api.js";
import { h } from "./dom.js";
import { AS_IT_IS, part } from "./drawing.js";
import { number } from "./format.js";
import { button, problem } from "./widgets.js";

/** @import { Child } from "types/dom" */
/** @import { Drawn } from "./drawing.js" */

const ASK_AGAIN = 2000;

/**
 * A part that shows what `load` gives, or why it didn't. In an outage it keeps what it has, and tries again.
 * @template Memory
 * @param {string} key
 * @param {Memory} memory
 * @param {(memory: Memory, again: () => void) => Promise<Drawn>} load
 */
export function loaded(key, memory, load) {
  return part(key, { own: memory, timer: 0 }, async (kept, again, element) => {
    clearTimeout(kept.timer);
    try {
      return await load(kept.own, again);
    } catch (error) {
      if (!isOutage(error)) return problem(error);
      clearTimeout(kept.timer);
      kept.timer = setTimeout(() => element.isConnected && again(), ASK_AGAIN);
      return element.firstChild ? AS_IT_IS : problem(error);
    }
  });
}

/** @param {string} key @param {() => Promise<Child>} load */
export const later = (key, load) => loaded(key, null, load);

/** @param {number} left @param {() => void} more */
const moreButton = (left, more) =>
  left > 0 &&
  h(".more", {}, button(`Show more (${number(left)} left)`, more, { kind: "small", "data-key": "more" }));

/**
 * A list that is read a page at a time. Each drawing reads again as many as are shown.
 * @template Item
 * @param {string} key
 * @param {(offset: number, limit: number, last: Item | undefined) => Promise<[Item[], number]>} load
 *   Gives items, and how many there are in all.
 * @param {(items: Item[]) => Child} draw
 */
export function paged(key, load, draw) {
  const [size, most] = [100, 1000];
  return loaded(key, { wanted: size }, async (memory, again) => {
    /** @type {Item[]} */
    const items = [];
    let total = Infinity;
    while (items.length < Math.min(memory.wanted, total)) {
      const [page, all] = await load(
        items.length,
        Math.min(most, memory.wanted - items.length),
        items.at(-1),
      );
      items.push(...page);
      total = page.length ? all : items.length;
    }
    const more = () => {
      memory.wanted += size;
      again();
    };
    return [draw(items), moreButton(total - items.length, more)];
  });
}

/**
 * A long list that is already here.
 * @template Item
 * @param {Item[]} items
 * @param {(items: Item[]) => Child} draw
 */
export function inPages(items, draw, size = 50) {
  return part("pages", { wanted: size }, (memory, again) => {
    const more = () => {
      memory.wanted += size;
      again();
    };
    return [draw(items.slice(0, memory.wanted)), moreButton(items.length - memory.wanted, more)];
  });
}
