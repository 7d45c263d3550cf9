// Refuses a click on a control that came under a resting pointer a moment ago, since it was meant for another.

import { targetOf } from "./dom.js";
import { toast } from "./widgets.js";

// In milliseconds: about how long it takes to notice a change and hold back a click.
const REACTION = 600;

/** @param {Event} event */
const controlOf = (event) => targetOf(event).closest("a, button, input[type=checkbox], label.check, .row");

export function guardClicks() {
  /** @type {Element | null | undefined} What the pointer last moved onto. Undefined while anything may be meant. */
  let aimed;
  /** @type {Element | null} */
  let clicked = null;
  /** @type {number | null} */
  let cameAt = null;

  addEventListener("pointermove", (event) => {
    [aimed, cameAt] = [event.pointerType === "touch" ? undefined : controlOf(event), null];
  });
  addEventListener("pointerover", (event) => {
    cameAt = event.timeStamp;
  });
  addEventListener("wheel", () => (aimed = undefined), { passive: true });

  /** @param {MouseEvent} event */
  const check = (event) => {
    const control = controlOf(event);
    // A click from the keyboard or a script has no count.
    if (!event.detail) return;
    const echo = event.detail > 1 && control !== clicked;
    const slid =
      aimed !== undefined && control !== aimed && event.timeStamp - (cameAt ?? Infinity) < REACTION;
    if (event.detail === 1) clicked = control;
    if (!control || !(echo || slid) || clicked?.closest("label")?.contains(control)) return;
    event.preventDefault();
    event.stopPropagation();
    if (!echo) toast("The page changed under the pointer, so that click did nothing.");
  };
  addEventListener("click", check, { capture: true });
}
