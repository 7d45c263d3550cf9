// Building elements. A string only ever becomes a text node, and the content security policy forbids the
// calls that would parse one as markup.

const SVG = "http://www.w3.org/2000/svg";

/** h("a.button.primary", {href, onclick}, ...children). Children that are null, false or "" are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag || "div"), classes, attributes, children);
}

export function svg(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS(SVG, tag), classes, attributes, children);
}

function build(element, classes, attributes, children) {
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value === null || value === undefined) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") style(element, value);
    else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return add(element, children);
}

export function style(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
}

export function add(element, ...children) {
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== undefined && child !== false && child !== "") element.append(child);
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren();
  return add(element, children);
}

const drawings = new WeakMap();
const CONTROLS = "a, button, input";

// A live page may replace the control that opened a dialog or menu, and then the browser can't go back to it.
let opener = null;
addEventListener("focusin", ({ target }) => target.closest("dialog, .menu") || (opener = target));

export function restoreFocus() {
  if (document.activeElement === document.body) opener?.focus({ preventScroll: true });
}

// A button that is replaced while it is held down never gets its click, so redrawing waits for the release.
let press = null;
addEventListener("pointerdown", ({ target, button }) => {
  if (button !== 0) return;
  const over = new AbortController();
  const released = new Promise((resolve) => {
    const release = () => {
      over.abort();
      press = null;
      setTimeout(resolve);
    };
    for (const type of ["pointerup", "pointercancel"])
      addEventListener(type, release, { signal: over.signal });
  });
  press = { target, released };
});

/**
 * Rebuilds an element only if `state` has changed, so that a live page keeps focus, selection and typing.
 * Where the new content has parts that are still loading, the old stays until they are `ready`.
 */
export function redraw(element, state, draw) {
  const signature = JSON.stringify(state);
  if (!drawings.has(element)) drawings.set(element, { asked: 0, shown: 0 });
  const drawing = drawings.get(element);
  if (drawing.asked && drawing.signature === signature) return;
  drawing.signature = signature;
  const turn = ++drawing.asked;
  const content = add(new DocumentFragment(), draw());
  const swap = () => {
    if (turn < drawing.shown) return;
    if (press && element.contains(press.target)) return void press.released.then(swap);
    drawing.shown = turn;
    const before = [...element.querySelectorAll(CONTROLS)];
    const [focused, opened] = [before.indexOf(document.activeElement), before.indexOf(opener)];
    element.replaceChildren(content);
    const after = element.querySelectorAll(CONTROLS);
    opener = after[opened] ?? opener;
    after[focused]?.focus({ preventScroll: true });
  };
  const loading = [...content.querySelectorAll(".later")].map((part) => part.ready);
  if (loading.length && element.firstChild) Promise.all(loading).then(swap);
  else swap();
}

/** Keeps one child for each of `items`, and rebuilds only those whose `state` has changed. */
export function redrawEach(parent, items, { key, state = (item) => item, shell, draw }) {
  const old = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  const wanted = new Set(items.map((item) => String(key(item))));
  for (const [name, child] of old) if (!wanted.has(name)) child.remove();
  let next = parent.firstElementChild;
  for (const item of items) {
    const name = String(key(item));
    const child = old.get(name) ?? shell(item);
    child.dataset.key = name;
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
    redraw(child, state(item), () => draw(item, child));
  }
}
