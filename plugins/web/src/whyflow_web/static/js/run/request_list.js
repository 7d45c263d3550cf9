// The cards of what people are asked. A card keeps its place until the page is left, and then says what became of it.

import { h, style } from "../dom.js";
import { redrawEach } from "../drawing.js";
import { itemOf } from "../format.js";
import { requestCard } from "./requests.js";

/** @import { Entry, Request } from "./requests.js" */

const ITEMS = new Intl.Collator("en", { numeric: true });

/** @param {Request} wait */
const keyOf = (wait) =>
  [wait.run, wait.kind, wait.request, wait.doubt, wait.entry, wait.step, wait.item_path].join(" ");

/**
 * A loop's items open their requests side by side, and so in any order.
 * @param {Request[]} requests
 */
const inOrder = (requests) =>
  [...Map.groupBy(requests, (wait) => `${wait.run} ${wait.step}`).values()].flatMap((own) =>
    own.sort((a, b) => ITEMS.compare(itemOf(a) ?? "", itemOf(b) ?? "")),
  );

export class RequestList {
  /** @type {Map<string, Entry>} */
  #entries = new Map();
  element = h(".stack");
  /** How many open requests have no card yet. */
  unshown = 0;

  /**
   * @param {number} most How many open cards it shows.
   * @param {() => Promise<unknown>} refresh
   * @param {string} [within] The run in view.
   */
  constructor(most, refresh, within) {
    this.most = most;
    this.refresh = refresh;
    this.within = within;
  }

  /** @param {Request[]} requests All that are open. */
  update(requests) {
    const open = new Map(inOrder(requests).map((wait) => [keyOf(wait), wait]));
    let room = this.most;
    for (const [key, entry] of this.#entries) {
      Object.assign(entry, { wait: open.get(key) ?? entry.wait, gone: !open.has(key) });
      if (open.delete(key)) room--;
    }
    const fresh = [...open].slice(0, Math.max(0, room));
    for (const [key, wait] of fresh) this.#entries.set(key, { wait, gone: false, done: null, refusal: null });
    this.unshown = open.size - fresh.length;
    this.#draw();
  }

  #draw() {
    const context = { within: this.within, refresh: this.refresh, again: () => this.#draw() };
    redrawEach(this.element, [...this.#entries], {
      key: ([key]) => key,
      state: ([, entry]) => [entry, String(entry.refusal)],
      shell: () => h("section.callout.request", { tabindex: -1 }),
      draw: ([, entry], card) => {
        // It never shrinks, or the cards below would move up.
        if (card.isConnected) style(card, { "min-height": `${card.getBoundingClientRect().height}px` });
        if (
          (entry.gone || entry.done) &&
          document.activeElement?.closest("footer button")?.closest(".request") === card
        )
          card.focus({ preventScroll: true });
        return requestCard(entry, card, context);
      },
    });
  }
}
