// The one way to update a page: draw it anew, and change in the page only what differs. Elements stay, and with
// them focus, typed text, selection, scroll and what is unfolded. The new drawing is thrown away, so a handler
// finds elements through its event, and keeps what it must remember in a `part`.

import { add, childrenOf, handlers } from "./dom.js";

/** @import { Child } from "types/dom" */

/** @type {WeakMap<Element, string>} */
const states = new WeakMap();

/**
 * Brings an element's content up to date, unless `state` is as it was last time. An undefined one never is.
 * @param {Element} element
 * @param {unknown} state
 * @param {() => Child} draw
 */
export function redraw(element, state, draw) {
  const signature = JSON.stringify(state);
  if (signature !== undefined && states.get(element) === signature) return;
  states.set(element, signature);
  patchChildren(element, add(new DocumentFragment(), draw()));
}

/**
 * For a long list: keeps one child for each of `items`, and draws only those whose `state` has changed.
 * @template Item
 * @param {Element} parent
 * @param {Item[]} items
 * @param {object} how
 * @param {(item: Item) => string} how.key
 * @param {(item: Item) => unknown} [how.state]
 * @param {(item: Item) => HTMLElement} how.shell
 * @param {(item: Item, shell: HTMLElement) => Child} how.draw
 */
export function redrawEach(parent, items, { key, state = (item) => item, shell, draw }) {
  const old = new Map(childrenOf(parent).map((child) => [child.dataset.key, child]));
  const children = items.map((item) => {
    const child = old.get(key(item)) ?? shell(item);
    child.dataset.key = key(item);
    redraw(child, state(item), () => draw(item, child));
    return child;
  });
  arrange(parent, children);
}

/** What a part's `draw` gives to leave it as it is. */
export const AS_IT_IS = Symbol();

/** @typedef {Child | typeof AS_IT_IS} Drawn */

class Part extends HTMLElement {
  /** @type {(memory: never, again: () => void, element: HTMLElement) => Drawn | Promise<Drawn>} */
  draw = () => null;
  /** @type {unknown} */
  memory;
  #asked = 0;
  #shown = 0;

  connectedCallback() {
    if (!this.#asked) this.update();
  }

  /** While a drawing is awaited, the one before stays. */
  update = () => {
    const turn = ++this.#asked;
    /** @param {Drawn} content */
    const show = (content) => {
      if (turn < this.#shown || content === AS_IT_IS) return;
      this.#shown = turn;
      this.removeAttribute("aria-busy");
      redraw(this, undefined, () => content);
    };
    const drawn = this.draw(/** @type {never} */ (this.memory), this.update, this);
    if (!(drawn instanceof Promise)) return show(drawn);
    if (!this.#shown) this.setAttribute("aria-busy", "true");
    drawn.then(show);
  };
}

customElements.define("page-part", Part);

/**
 * A piece that draws itself: when it enters the page, with each drawing around it, and on `again()`. Its
 * `memory` is the one that it first came with. `draw` may be asynchronous.
 * @template Memory
 * @param {string} key Tells it from its siblings. With another key it starts afresh.
 * @param {Memory} memory
 * @param {(memory: Memory, again: () => void, element: HTMLElement) => Drawn | Promise<Drawn>} draw
 */
export function part(key, memory, draw) {
  const element = Object.assign(new Part(), { memory, draw });
  element.dataset.key = key;
  return /** @type {HTMLElement} */ (element);
}

/**
 * A piece that is built once for each key, and then looks after itself. Its handlers may hold its elements.
 * @param {string} key
 * @param {() => Child} build
 */
export const once = (key, build) =>
  part(key, null, (_, __, element) => (element.firstChild ? AS_IT_IS : build()));

/**
 * Siblings with one identity are paired in order. A button never turns into another under a finger.
 * @param {Node} node
 */
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const name = node.getAttribute("data-key") ?? node.getAttribute("aria-label") ?? labelOf(node);
  return `${node.nodeName} ${node.classList[0]} ${name}`;
}

/** @param {Element} element */
function labelOf(element) {
  if (element instanceof HTMLOptionElement) return element.value;
  if (element instanceof HTMLAnchorElement) return element.getAttribute("href");
  const texts = element instanceof HTMLButtonElement ? [...element.childNodes] : [];
  return texts.find((child) => child instanceof Text)?.data;
}

/** @param {Element} parent @param {ParentNode} drawn */
function patchChildren(parent, drawn) {
  const old = Map.groupBy([...parent.childNodes].reverse(), identity);
  const children = [...drawn.childNodes].map((fresh) => {
    const kept = old.get(identity(fresh))?.pop();
    if (kept instanceof Text && fresh instanceof Text) patchText(kept, fresh.data);
    else if (kept instanceof Element && fresh instanceof Element) patch(kept, fresh);
    return kept ?? fresh;
  });
  arrange(parent, children);
}

/**
 * A node that is moved loses its focus and scroll, so only those that are out of order are.
 * @param {Element} parent
 * @param {Node[]} children
 */
function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/** @param {Text} node @param {string} text */
function patchText(node, text) {
  if (node.data === text) return;
  if (text.startsWith(node.data)) node.appendData(text.slice(node.length));
  else node.data = text;
}

/** @param {Element} element @param {Element} fresh */
function patch(element, fresh) {
  patchAttributes(element, fresh);
  const gone = Object.keys(handlers.get(element) ?? {}).map((name) => [name, null]);
  Object.assign(element, Object.fromEntries(gone), handlers.get(fresh));
  handlers.set(element, handlers.get(fresh));
  if (element instanceof Part && fresh instanceof Part) {
    element.draw = fresh.draw;
    if (element.isConnected) element.update();
    return;
  }
  // One with `data-follows` stays at its end for as long as the reader leaves it there.
  const follows =
    element.hasAttribute("data-follows") &&
    element.scrollHeight - element.scrollTop - element.clientHeight < 8;
  patchChildren(element, fresh);
  if (follows) element.scrollTop = element.scrollHeight;
}

// These are the reader's doing, or tell of a click that is still under way.
const LEFT_ALONE = ["open", "aria-busy"];

/** @param {Element} element @param {Element} fresh */
function patchAttributes(element, fresh) {
  for (const name of new Set([...element.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === element.getAttribute(name) || LEFT_ALONE.includes(name)) continue;
    // The content security policy forbids setting a style as an attribute.
    if (name === "style") /** @type {HTMLElement} */ (element).style.cssText = value ?? "";
    else if (value === null) element.removeAttribute(name);
    else element.setAttribute(name, value);
    if (name === "checked" || name === "selected") Object.assign(element, { [name]: value !== null });
  }
}
