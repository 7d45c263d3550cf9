// A list, newest first, that loads older rows on scroll, keeps itself up to date, and follows j, k and Enter.

import { childrenOf, fill, h, targetOf } from "./dom.js";
import { redraw, redrawEach } from "./drawing.js";
import { go } from "./router.js";
import { problem } from "./widgets.js";

/** @import { Child } from "types/dom" */
/** @import { Page } from "./router.js" */

/**
 * What a feed lists, and how.
 * @template Item
 * @typedef {object} Listing
 * @property {string} kind
 * @property {string[]} head
 * @property {(paging: { limit: number, cursor?: string | null }) => Promise<[Item[], string | null]>} load
 *   Gives a page of items, and the cursor of the next.
 * @property {(item: Item) => Child} draw Gives a row's cells.
 * @property {(item: Item) => string | null} address
 * @property {() => Child} nothing
 * @property {(item: Item) => unknown} [state]
 * @property {(item: Item) => string} [cursorOf]
 */

const PAGE = 50;

/** @template {{ id: string }} Item */
export class Feed {
  /** @type {Item[]} */
  items = [];
  /** @type {string | null} */
  #next = null;
  #turn = 0;
  #loading = false;

  /** @param {Page} page @param {Listing<Item>} listing */
  constructor(page, { kind, head, load, draw, address, nothing, state, cursorOf = (item) => item.id }) {
    this.load = load;
    this.draw = draw;
    this.address = address;
    this.nothing = nothing;
    this.state = state;
    this.cursorOf = cursorOf;
    this.memory = page.memory("feed", { items: this.items, next: this.#next });
    this.rows = h(".rows", { role: "rowgroup" });
    this.rows.addEventListener("focusin", (event) => this.#mark(targetOf(event).closest(".row")));
    this.held = h(".held-back", { role: "status" });
    this.end = h(".feed-end");
    const heading = h(
      ".row.head",
      { role: "row" },
      head.map((text) => h("span", { role: "columnheader" }, text)),
    );
    this.element = h(`.feed.card.${kind}`, { role: "table" }, this.held, heading, this.rows, this.end);
    this.watcher = new IntersectionObserver((seen) => seen.at(-1)?.isIntersecting && this.#older(), {
      rootMargin: "400px",
    });
    page.signal.addEventListener("abort", () => this.watcher.disconnect());
    page.keys({
      j: () => this.#move(1),
      k: () => this.#move(-1),
      Enter: () => this.current?.querySelector("a")?.click(),
    });
  }

  get current() {
    return childrenOf(this.rows).find((row) => row.matches("[aria-current=true]"));
  }

  /** @param {number} by */
  #move(by) {
    const from = this.current;
    const to = from
      ? by > 0
        ? from.nextElementSibling
        : from.previousElementSibling
      : this.rows.firstElementChild;
    if (!to) return;
    this.#mark(to);
    to.querySelector("a")?.focus({ preventScroll: true });
    to.scrollIntoView({ block: "nearest" });
  }

  /** @param {Element | null} row */
  #mark(row) {
    this.current?.removeAttribute("aria-current");
    row?.setAttribute("aria-current", "true");
  }

  /** Shows what it held when the page was left, or else the first rows. */
  async open() {
    if (this.memory.items.length) this.#show(this.memory.items, this.memory.next);
    else await this.reset();
  }

  /** Starts again from the top, as after a change of filters. */
  async reset() {
    const turn = ++this.#turn;
    const [items, next] = await this.load({ limit: PAGE });
    if (turn === this.#turn) this.#show(items, next);
  }

  /** Reads again the page of rows that is in view. */
  async refresh() {
    const [turn, before] = [this.#turn, this.items];
    const inView = [...this.rows.children].findIndex((row) => row.getBoundingClientRect().bottom > 0);
    const from = inView < PAGE / 2 ? 0 : inView - 5;
    const [fresh, next] = await this.load({
      limit: PAGE,
      cursor: from ? this.cursorOf(before[from - 1]) : null,
    });
    if (turn !== this.#turn || before !== this.items) return;
    const moves =
      fresh.some((item, at) => item.id !== before[from + at]?.id) ||
      (!next && from + fresh.length < before.length);
    // While a pointer is over the rows, they change in place, and none comes or goes.
    if (moves && this.rows.matches(":hover") && matchMedia("(hover: hover)").matches) {
      const byId = new Map(fresh.map((item) => [item.id, item]));
      this.#show(
        before.map((item) => byId.get(item.id) ?? item),
        this.#next,
      );
      return void fill(this.held, "Changes wait until the pointer leaves the list");
    }
    const join = next ? before.findIndex((item) => item.id === fresh.at(-1)?.id) : -1;
    const rest = join < 0 ? [] : before.slice(join + 1);
    this.#show([...before.slice(0, from), ...fresh, ...rest], rest.length ? this.#next : next);
  }

  async #older() {
    if (!this.#next || this.#loading) return;
    const [turn, cursor] = [this.#turn, this.#next];
    this.#loading = true;
    try {
      const [items, next] = await this.load({ limit: PAGE, cursor });
      if (turn === this.#turn && cursor === this.#next) this.#show([...this.items, ...items], next);
    } catch (error) {
      redraw(this.end, undefined, () => problem(error));
    }
    this.#loading = false;
  }

  /** @param {Item[]} items @param {string | null} next */
  #show(items, next) {
    [this.items, this.#next] = [items, next];
    Object.assign(this.memory, { items, next });
    this.redraw();
    fill(this.held);
    redraw(this.end, undefined, () =>
      next ? h("p.pad.muted", {}, "Loading older ones…") : !items.length && this.nothing(),
    );
    // Watching afresh reports the end again if it is still in view.
    this.watcher.disconnect();
    this.watcher.observe(this.end);
  }

  redraw() {
    /** @param {Item} item */
    const shell = (item) => {
      /** @param {Event} event */
      const open = (event) => {
        const address = this.address(item);
        if (address && !targetOf(event).closest("a, label, button") && !getSelection()?.toString())
          go(address);
      };
      return h(".row", { role: "row", onclick: open });
    };
    redrawEach(this.rows, this.items, { key: (item) => item.id, state: this.state, shell, draw: this.draw });
  }
}

/** @param {string} name @param {...Child} content */
export const cell = (name, ...content) => h(`span.${name}`, { role: "cell" }, content);
