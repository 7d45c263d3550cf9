// What opens above a page: dialogs and menus.

import { NOT_OFFERED } from "./api.js";
import { focus, h, moveFocus, style } from "./dom.js";
import { attempt, button, iconButton } from "./widgets.js";

/** @import { Child } from "types/dom" */
/** @import { Obstacle } from "./api.js" */

/**
 * A line of a menu. One that is impossible says why.
 * @typedef {{ label: string, run?: () => unknown, impossible?: Obstacle, danger?: boolean }} MenuItem
 */

/**
 * @param {string} title
 * @param {Child} content
 * @param {{ kind?: "plain" | "full" }} [options]
 * @returns {HTMLDialogElement}
 */
export function dialog(title, content, { kind = "plain" } = {}) {
  const close = iconButton("close", "Close", () => element.close());
  /** @type {HTMLDialogElement} */
  const element = h(
    `dialog.${kind}`,
    { "aria-label": title, onclose: () => element.remove() },
    h("header", {}, h("h2", {}, title), close),
    h(".dialog-body", {}, content),
  );
  document.body.append(element);
  element.showModal();
  return element;
}

/**
 * Says what an action will do, and does it only on a second click.
 * @param {string} title
 * @param {Child[]} lines
 * @param {string} label
 * @param {() => Promise<unknown>} action
 */
export function confirm(title, lines, label, action) {
  const notice = h("div");
  const go = attempt(notice, async () => {
    await action();
    element.close();
  });
  const element = dialog(title, [
    lines.map((line) => line && h("p", {}, line)),
    notice,
    h(
      "footer",
      {},
      button("Go back", () => element.close(), { autofocus: true }),
      button(label, go, { kind: "danger" }),
    ),
  ]);
}

/**
 * A click handler that opens a menu.
 * @param {() => MenuItem[]} items
 * @returns {(event: { currentTarget: Element }) => void}
 */
export function menu(items) {
  return (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const list = h(
      ".menu",
      { popover: "auto", role: "menu", onkeydown: (event) => moveFocus(event, "ArrowUp", "ArrowDown") },
      items().map(menuItem),
    );
    list.addEventListener("toggle", (change) => change.newState === "closed" && list.remove());
    document.body.append(list);
    list.showPopover();
    const left = Math.max(8, Math.min(box.right - list.offsetWidth, innerWidth - list.offsetWidth - 8));
    style(list, { top: `${box.bottom + scrollY + 6}px`, left: `${left}px` });
    focus(list.firstElementChild);
  };
}

/** @param {MenuItem} item */
function menuItem({ label, run, impossible, danger }) {
  if (impossible === NOT_OFFERED) return null;
  /** @param {{ currentTarget: Element }} event */
  const onclick = (event) => {
    if (impossible) return;
    event.currentTarget.parentElement?.hidePopover();
    run?.();
  };
  const attributes = { role: "menuitem", "aria-disabled": Boolean(impossible), onclick };
  return h(danger ? "button.harmful" : "button", attributes, label, impossible && h("small", {}, impossible));
}
