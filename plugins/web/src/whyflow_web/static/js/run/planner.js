// A form whose choices lead to a plan, which is shown before it is carried out.

import { ask, isOutage, isUnsettled, Refusal } from "../api.js";
import { h, targetOf } from "../dom.js";
import { redraw } from "../drawing.js";
import { button, checkbox, problem } from "../widgets.js";

/** @import { Child } from "types/dom" */

/** @typedef {{ needs_consent: boolean, consent: string | null, reasons: string[] }} Plan */

/**
 * @template {Plan} Found
 * @typedef {object} Planning
 * @property {string} address Where the plan is asked for.
 * @property {string} label Of the button.
 * @property {(form: Element) => Promise<Child>} form Drawn again when a choice changes.
 * @property {(form: Element) => object} choices
 * @property {(plan: Found) => Child} view
 * @property {(body: object) => Promise<unknown>} start
 * @property {(refusal: Refusal) => Child} [advice] What to choose instead, when there is no plan.
 */

const ASK_AGAIN = 2000;

/** @param {Element} form @param {string} label */
export const choice = (form, label) =>
  [...form.querySelectorAll("select")].find((each) => each.ariaLabel === label && !each.closest(".fields"))
    ?.value;

/**
 * Consent is given to one plan: if the choices lead to another, it is asked for again.
 * @template {Plan} Found
 * @param {Planning<Found>} planning
 */
export function planner(planning) {
  const [form, result] = [h(".stack", { onchange: replan }), h(".stack")];
  const element = h(".stack", {}, form, result);
  /** @type {{ plan: Found | null, fault: unknown, refusal: unknown, agreed: string | null }} */
  const now = { plan: null, fault: null, refusal: null, agreed: null };
  /** @type {{ choices: string, body: object } | null} A start whose answer was lost. */
  let lost = null;
  let turns = 0;

  async function replan() {
    const turn = ++turns;
    try {
      const drawn = await planning.form(form);
      if (turn === turns) redraw(form, undefined, () => drawn);
      /** @type {Found} */
      const plan = await ask(planning.address, planning.choices(form));
      if (turn === turns) Object.assign(now, { plan, fault: null });
      return plan;
    } catch (fault) {
      if (turn === turns) Object.assign(now, { plan: null, fault });
      if (isOutage(fault)) setTimeout(() => element.isConnected && turn === turns && replan(), ASK_AGAIN);
      return null;
    } finally {
      draw();
    }
  }

  /** The plan may be another by now because of that very start, so a lost one is sent again as it was. */
  async function order() {
    const chosen = planning.choices(form);
    const choices = JSON.stringify(chosen);
    if (lost?.choices === choices) return lost;
    const plan = await replan();
    if (plan?.needs_consent && now.agreed !== JSON.stringify(plan))
      throw new Refusal(409, {
        message: "Tick the box first: this may repeat something that has been done.",
      });
    return plan && { choices, body: { ...chosen, consent: plan.consent } };
  }

  async function start() {
    now.refusal = null;
    try {
      lost = await order();
      if (lost) await planning.start(lost.body);
      lost = null;
    } catch (error) {
      now.refusal = error;
      if (!isUnsettled(error)) lost = null;
    }
    draw();
  }

  /** @param {Found} plan */
  function consent(plan) {
    const shown = JSON.stringify(plan);
    /** @param {boolean} given */
    const agree = (given) => {
      now.agreed = given ? shown : null;
      draw();
    };
    return h(
      ".note",
      { "data-tone": "warn", "data-key": "consent" },
      plan.reasons.map((reason) => h("p", {}, reason)),
      checkbox("I have checked this, and want to go ahead", now.agreed === shown, agree),
    );
  }

  function draw() {
    const { plan, fault, refusal } = now;
    redraw(result, undefined, () => [
      h(
        ".plan",
        {},
        plan
          ? [planning.view(plan), plan.needs_consent && consent(plan)]
          : fault
            ? [problem(fault), fault instanceof Refusal && planning.advice?.(fault)]
            : "Planning…",
      ),
      h(
        "footer",
        {},
        button("Go back", (event) => targetOf(event).closest("dialog")?.close()),
        button(planning.label, start, { kind: "primary" }),
      ),
      !!refusal && !fault && problem(refusal),
    ]);
  }

  draw();
  replan();
  return element;
}
