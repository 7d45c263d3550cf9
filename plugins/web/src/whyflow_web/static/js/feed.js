// A list, newest first, that loads older rows on scroll, keeps itself up to date, and follows j, k and Enter.

import { fill, h, redrawEach } from "./dom.js";
import { go } from "./router.js";
import { problem } from "./widgets.js";

const PAGE = 50;

export class Feed {
  items = [];
  #next = null;
  #turn = 0;
  #loading = false;

  /** `load({cursor, limit})` gives [items, next]. `draw(item, row)` gives a row's cells. */
  constructor(page, { kind, head, load, draw, address, nothing, state, cursorOf = (item) => item.id }) {
    Object.assign(this, { load, draw, address, nothing, state, cursorOf });
    this.rows = h(".rows", { role: "rowgroup" });
    this.end = h(".feed-end");
    const heading = h(
      ".row.head",
      { role: "row" },
      head.map((text) => h("span", { role: "columnheader" }, text)),
    );
    this.element = h(`.feed.card.${kind}`, { role: "table" }, heading, this.rows, this.end);
    this.watcher = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.#older(), {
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
    return this.rows.querySelector("[aria-current=true]");
  }

  #move(by) {
    const from = this.current;
    const to = from ? (by > 0 ? from.nextSibling : from.previousSibling) : this.rows.firstChild;
    if (!to) return;
    from?.removeAttribute("aria-current");
    to.setAttribute("aria-current", true);
    to.querySelector("a").focus({ preventScroll: true });
    to.scrollIntoView({ block: "nearest" });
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
    const join = next ? before.findIndex((item) => item.id === fresh.at(-1).id) : -1;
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
      fill(this.end, problem(error));
    }
    this.#loading = false;
  }

  #show(items, next) {
    [this.items, this.#next] = [items, next];
    this.redraw();
    fill(this.end, next ? h("p.pad.muted", {}, "Loading older ones…") : !items.length && this.nothing());
    // Watching afresh reports the end again if it is still in view.
    this.watcher.disconnect();
    this.watcher.observe(this.end);
  }

  redraw() {
    const shell = (item) => {
      const open = (event) =>
        event.target.closest("a, label") || getSelection().toString() || go(this.address(item));
      return h(".row", { role: "row", onclick: open });
    };
    redrawEach(this.rows, this.items, { key: (item) => item.id, state: this.state, shell, draw: this.draw });
  }
}

export const cell = (name, ...content) => h(`span.${name}`, { role: "cell" }, content);
