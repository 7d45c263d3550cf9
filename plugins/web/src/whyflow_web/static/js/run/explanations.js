// Why: failures, conditions, and where a run stands.

import { may } from "../api.js";
import { h } from "../dom.js";
import { place } from "../format.js";
import { icon } from "../icons.js";
import { excerpts } from "../source.js";
import { button, command, runAddress, runLink, tone, verdict, withheld } from "../widgets.js";
import { cannotRetry, openRetry } from "./again.js";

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

/** A cause may go on with what a script or a server said, which reads better as it was printed. */
export function cause(failure) {
  const [, lead, quoted] = failure.cause?.match(/^([^\n]*:)\n(.+)$/s) ?? [null, failure.cause];
  return [h("p.prose", {}, lead), quoted && h("pre.log", {}, quoted)];
}

/** A line that only opens a block, such as `script: |`, shows nothing. */
export function sourceLines(failure) {
  const telling = failure.excerpts.filter(({ text, width }) => width || !/:\s*([|>][+-]?)?\s*$/.test(text));
  return telling.length > 0 && excerpts(telling);
}

export function detail(failure) {
  const adds = failure.detail && !failure.cause.includes(failure.detail.trim());
  return adds && h("details", {}, h("summary", {}, "Technical detail"), h("pre.log", {}, failure.detail));
}

/** Where, why, and what to do, in that order. */
export function failureCard(inspector) {
  const { run } = inspector;
  const { failure } = run;
  const step = failure.step && place(failure.step, failure.item);
  const where = [
    step && h("strong", {}, step),
    failure.field && [step && " › ", h("code", {}, failure.field)],
  ];
  const line = failure.line && failure.file && `${failure.file}:${failure.line}`;
  const part = (label, ...content) => [h("dt", {}, label), h("dd", {}, content)];
  // The command names the earlier step that gave the value at fault, if one did. Without that, a retry starts
  // at the failed step, and keeps the items that it had finished.
  const earlier = failure.commands.join(" ").match(/ --from (\w+)/)?.[1] ?? null;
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
        h(failure.child ? "a.button" : "a.button.primary", { href: runAddress(run.parent) }, "Open the parent run"),
      button(
        run.parent ? "Retry this run alone…" : from ? `Retry from ${from}…` : "Retry…",
        () => openRetry(inspector.run, earlier, failure.command?.endsWith("--version latest")),
        {
          kind: failure.child || run.parent ? null : "primary",
          symbol: "retry",
          impossible: cannotRetry(run),
        },
      ),
      step && button(`Open ${step}`, () => inspector.pick(failure.step, failure.item)),
      line && button(line, () => inspector.showLine(failure.line), { symbol: "code" }),
      run.retries.length > 0 && h("span.muted", {}, "Already retried as ", runLink(run.retries.at(-1))),
    ),
  );
}

/** One line for a run that neither failed nor asks anything, if there is something to say. */
export function standingNote(inspector) {
  const { run } = inspector;
  if (!run.why || run.needs_person) return null;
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
    handled,
    retry,
  );
}
