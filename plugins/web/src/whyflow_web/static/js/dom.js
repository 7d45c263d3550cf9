// Building elements. A string only ever becomes a text node, and the content security policy forbids the
// calls that would parse one as markup.

/** @import { Attributes, Child, ElementOf, Styles } from "types/dom" */

const SVG = "http://www.w3.org/2000/svg";

/**
 * The handlers that each element was built with, so that a later drawing can hand over its own.
 * @type {WeakMap<Element, object | undefined>}
 */
export const handlers = new WeakMap();

/**
 * h("a.button.primary", {href, onclick}, ...children). Children that are null, false or "" are left out.
 * @template {string} Selector
 * @param {Selector} selector
 * @param {Attributes<ElementOf<Selector>>} [attributes]
 * @param {...Child} children
 */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = build(document.createElement(tag || "div"), classes, attributes, children);
  return /** @type {ElementOf<Selector>} */ (element);
}

/** @param {string} selector @param {Attributes} attributes @param {...Child} children */
export function svg(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS(SVG, tag), classes, attributes, children);
}

/**
 * @template {HTMLElement | SVGElement} Built
 * @param {Built} element
 * @param {string[]} classes
 * @param {Attributes<never> | undefined} attributes
 * @param {Child} children
 */
function build(element, classes, attributes, children) {
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value === null || value === undefined) continue;
    if (name.startsWith("on")) handlers.set(element, { ...handlers.get(element), [name]: value });
    else if (name === "style") style(element, attributes?.style ?? {});
    else if (name.startsWith("aria-")) element.setAttribute(name, String(value));
    else if (value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  return add(Object.assign(element, handlers.get(element)), children);
}

/** @param {ElementCSSInlineStyle} element @param {Styles} properties */
export function style(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, String(value));
}

/**
 * @template {ParentNode} Parent
 * @param {Parent} element
 * @param {...Child} children
 */
export function add(element, ...children) {
  for (const child of children) {
    if (Array.isArray(child)) for (const each of child) add(element, each);
    else if (child) element.append(child);
  }
  return element;
}

/**
 * Replaces all that an element holds. To update what a person may be using, see drawing.js.
 * @template {ParentNode} Parent
 * @param {Parent} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  return add(element, children);
}

/**
 * The element that an event happened on.
 * @param {Event} event
 */
export const targetOf = (event) => /** @type {HTMLElement} */ (event.target);

/** @param {Element} parent */
export const childrenOf = (parent) => [...parent.children].filter((child) => child instanceof HTMLElement);

/** @param {Element | null | undefined} element */
export function focus(element) {
  if (element instanceof HTMLElement) element.focus();
}

/**
 * Lets two keys move the focus among siblings.
 * @param {KeyboardEvent} event
 * @param {string} back
 * @param {string} on
 */
export function moveFocus(event, back, on) {
  if (event.key !== back && event.key !== on) return;
  event.preventDefault();
  focus(targetOf(event)[event.key === back ? "previousElementSibling" : "nextElementSibling"]);
}
