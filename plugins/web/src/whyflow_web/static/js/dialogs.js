// What opens above a page: dialogs and menus.

import { h, restoreFocus, style } from "./dom.js";
import { attempt, button, iconButton } from "./widgets.js";

function dismiss(element) {
  element.remove();
  restoreFocus();
}

export function dialog(title, content, { kind = "plain" } = {}) {
  const close = iconButton("close", "Close", () => element.close());
  const element = h(
    `dialog.${kind}`,
    { "aria-label": title, onclose: () => dismiss(element) },
    h("header", {}, h("h2", {}, title), close),
    h(".dialog-body", {}, content),
  );
  document.body.append(element);
  element.showModal();
  return element;
}

/** Says what an action will do, and does it only on a second click. */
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

/** A click handler. `items()` gives [{label, run, impossible, danger}]; one that is impossible says why. */
export function menu(items) {
  return (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const list = h(".menu", { popover: "auto", role: "menu", onkeydown: moveInMenu }, items().map(menuItem));
    list.addEventListener("toggle", (change) => change.newState === "closed" && dismiss(list));
    document.body.append(list);
    list.showPopover();
    const left = Math.max(8, Math.min(box.right - list.offsetWidth, innerWidth - list.offsetWidth - 8));
    style(list, { top: `${box.bottom + scrollY + 6}px`, left: `${left}px` });
    list.firstChild.focus();
  };
}

function menuItem({ label, run, impossible, danger }) {
  const onclick = (event) => {
    if (impossible) return;
    event.currentTarget.parentNode.hidePopover();
    run();
  };
  const attributes = { role: "menuitem", "aria-disabled": Boolean(impossible), onclick };
  return h(danger ? "button.harmful" : "button", attributes, label, impossible && h("small", {}, impossible));
}

function moveInMenu(event) {
  const way = { ArrowUp: "previousElementSibling", ArrowDown: "nextElementSibling" }[event.key];
  if (!way) return;
  event.preventDefault();
  event.target[way]?.focus();
}
