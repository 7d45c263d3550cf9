// Why: failures, conditions, and where a run stands.

import { may, path, withQuery } from "../api.js";
import { h } from "../dom.js";
import { itemOf, placeOf } from "../format.js";
import { icon } from "../icons.js";
import { excerpts } from "../source.js";
import { button, command, runAddress, runLink, tone, verdict, withheld } from "../widgets.js";
import { cannotRetry, openRetry } from "./again.js";
import { requestsOf } from "./requests.js";

/** @import { Child } from "types/dom" */
/** @import { ConditionReport, FailureReport } from "types/reports" */
/** @import { Inspector } from "../pages/run.js" */

/** @param {ConditionReport} condition */
export function conditionView(condition) {
  const parts = condition.parts.map((part) =>
    h(
      "li",
      {},
      verdict(part.result),
      h("div", {}, part.text, condition.parts.length > 1 && h("code", {}, part.source)),
    ),
  );
  const whole = condition.source ? h("code", {}, condition.source) : withheld("Conditions");
  return h(".condition", {}, h("header", {}, whole, verdict(condition.result)), h("ul", {}, parts));
}

/**
 * A cause may go on with what a script or a server said, which reads better as it was printed.
 * @param {FailureReport} failure
 */
export function cause(failure) {
  const [, lead, quoted] = failure.cause?.match(/^([^\n]*:)\n(.+)$/s) ?? [null, failure.cause];
  return [
    h("p.prose", {}, lead),
    quoted && h("pre.log", {}, quoted),
    failure.source && h("p.prose", {}, failure.source),
  ];
}

/**
 * A line that only opens a block, such as `script: |`, shows nothing.
 * @param {FailureReport} failure
 */
export function sourceLines(failure) {
  const telling = failure.excerpts.filter(
    ({ text, width }) => width || !/:\s*([|>][+-]?)?\s*$/.test(text ?? ""),
  );
  return telling.length > 0 && excerpts(telling);
}

/** @param {FailureReport} failure */
export function detail(failure) {
  const adds = failure.detail && !failure.cause?.includes(failure.detail.trim());
  return adds && h("details", {}, h("summary", {}, "Technical detail"), h("pre.log", {}, failure.detail));
}

/**
 * Where, why, and what to do, in that order.
 * @param {Inspector} inspector
 * @param {FailureReport} failure
 */
export function failureCard(inspector, failure) {
  const { run } = inspector;
  const step = failure.step && placeOf(failure);
  const where = [
    step && h("strong", {}, step),
    failure.field && [step && " › ", h("code", {}, failure.field)],
  ];
  const { file, line } = failure;
  /** @param {string} label @param {...Child} content */
  const part = (label, ...content) => [h("dt", {}, label), h("dd", {}, content)];
  // The action names the earlier step that gave the value at fault, if one did. Without that, a retry starts
  // at the failed step, and keeps the items that it had finished.
  const earlier = failure.actions.find((action) => action.kind === "retry")?.from_step ?? null;
  const mended = failure.actions[0]?.version === "latest";
  const retried = run.retries.at(-1);
  const from = earlier ?? failure.step;
  return h(
    "section.callout.failure",
    { "data-tone": "bad", "aria-label": "Failure" },
    h("header", {}, icon("alert"), h("h2", {}, failure.title), h("code.tag", {}, failure.code)),
    h(
      "dl",
      {},
      (step || failure.field) && part("Where", h("p", {}, where), sourceLines(failure)),
      part("Why", may("operator") ? [cause(failure), detail(failure)] : withheld("Causes")),
      (failure.advice || failure.command) &&
        part("Fix", h("p.prose", {}, failure.advice), failure.command && command(failure.command)),
    ),
    h(
      "footer",
      {},
      failure.child && h("a.button.primary", { href: runAddress(failure.child) }, "Open the child run"),
      // Only a retry from the top hands a child's result to the steps that wait for it.
      run.parent &&
        h(
          failure.child ? "a.button" : "a.button.primary",
          { href: runAddress(run.parent) },
          "Open the parent run",
        ),
      button(
        run.parent ? "Retry this run alone…" : from ? `Retry from ${from}…` : "Retry…",
        () => openRetry(inspector.run, earlier, mended),
        {
          kind: failure.child || run.parent ? null : "primary",
          symbol: "retry",
          impossible: cannotRetry(run),
        },
      ),
      may("admin") &&
        !run.workflow_deleted_at &&
        h("a.button", { href: withQuery(path`/workflows/${run.workflow}/edit`, { run: run.id }) }, "Edit"),
      step && button(`Open ${step}`, () => inspector.pick(failure.step, itemOf(failure))),
      line !== null && file && button(`${file}:${line}`, () => inspector.showLine(line), { symbol: "code" }),
      retried && h("span.muted", {}, "Already retried as ", runLink(retried)),
    ),
  );
}

/**
 * One line for a run that neither failed nor asks anything, if there is something to say.
 * @param {Inspector} inspector
 */
export function standingNote(inspector) {
  const { run } = inspector;
  if (!run.why || run.needs_person) return null;
  // A card says the same, unless what is lacking is a worker.
  if (requestsOf(run).length && !run.actions.some(({ kind }) => kind === "serve")) return null;
  const serve = run.actions.findIndex((action) => action.labels?.length);
  // Only then is the line about them.
  const handled = (run.status === "succeeded" ? run.handled_failures : [])
    .slice(0, 3)
    .map((step) => button(`Open ${step}`, () => inspector.pick(step), { kind: "small" }));
  const retry =
    run.status === "cancelled" &&
    button("Retry…", () => openRetry(inspector.run), { kind: "small", impossible: cannotRetry(run) });
  return h(
    ".note.standing",
    { "data-tone": handled.length ? "warn" : tone(run.status) },
    h("p", {}, run.why),
    serve >= 0 && run.commands[serve] && command(run.commands[serve]),
    handled,
    retry,
  );
}
