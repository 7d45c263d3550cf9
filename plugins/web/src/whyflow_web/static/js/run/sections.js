// The sections of the step panel, in order. Each is drawn again when its `state` changes.

import { may } from "../api.js";
import { h } from "../dom.js";
import { once, part } from "../drawing.js";
import * as format from "../format.js";
import { inPages, later, paged } from "../loading.js";
import * as read from "../read.js";
import { scalar, tree, valueBox } from "../values.js";
import * as ui from "../widgets.js";
import { artifactList } from "./artifacts.js";
import { cause, conditionView, detail, sourceLines } from "./explanations.js";
import { innerSteps, itemBeside, outcomeEntry } from "./groups.js";
import { openProvenance } from "./provenance.js";
import { callEntry, effectEntry, folded, logView, messageView } from "./records.js";
import { RequestList } from "./request_list.js";

/** @import { Child } from "types/dom" */
/** @import { AttemptReport, ChildReport, DecisionReport, FailureReport, ItemReport, LogReport, NoteReport, PollReport, ReadReport, StepReport } from "types/reports" */
/** @import { Inspector } from "../pages/run.js" */

/** @typedef {{ inspector: Inspector, logs: LogReport[] }} Context */

/**
 * @typedef {object} Section
 * @property {(step: StepReport, context: Context) => unknown} state
 * @property {(step: StepReport, context: Context) => Child} draw
 */

/**
 * A section that lists something of the step, and is absent while there are fewer than `least(step)`.
 * @template Entry
 * @param {(step: StepReport) => Entry[]} entries
 * @param {string} title
 * @param {(entry: Entry, context: Context) => Child} draw
 * @param {(step: StepReport) => number} [least]
 * @returns {Section}
 */
const listOf = (entries, title, draw, least = () => 1) => ({
  state: (step, { inspector }) => [entries(step), inspector.round],
  draw: (step, context) =>
    entries(step).length >= least(step) &&
    ui.section(
      title,
      inPages(
        entries(step),
        (shown) =>
          h(
            ".entries",
            {},
            shown.map((each) => draw(each, context)),
          ),
        Math.max(50, context.inspector.round ?? 0),
      ),
    ),
});

/**
 * @param {"value" | "received" | "output"} field
 * @param {string} title
 * @param {(step: StepReport) => boolean} present
 * @returns {Section}
 */
const boxOf = (field, title, present) => ({
  state: (step) => [step[field], step.status],
  draw(step, { inspector }) {
    /** @param {string} path */
    const trace = (path) => openProvenance(inspector, step.id, path);
    const options = { file: `${step.id}-${field}`, trace: field === "received" ? trace : undefined };
    return may("operator") && present(step) && valueBox(title, step[field], options);
  },
});

/** @type {Record<string, Section>} */
export const SECTIONS = {
  why: { state: (step) => [step.why, step.status], draw: why },
  event: { state: (step) => step.waiting, draw: event },
  items: { state: (step) => step.loop, draw: items },
  steps: { state: (step) => step.steps, draw: innerSteps },
  looks: { state: (step, { inspector }) => looksOf(step, inspector).length, draw: looks },
  decisions: listOf((step) => step.decisions, "Decisions", decision),
  children: listOf((step) => step.children, "Child runs", child),
  conversation: {
    state: (step) => [step.has_conversation, step.notes.length, step.calls.length, step.status],
    draw: conversation,
  },
  withheld: { state: () => null, draw: () => !may("operator") && ui.withheld() },
  value: boxOf("value", "Item", (step) => step.item !== null && !step.loop),
  reads: { state: (step) => step.reads, draw: reads },
  received: boxOf("received", "Received", (step) => step.received !== null),
  output: boxOf("output", "Returned", (step) => step.status === "succeeded"),
  artifacts: {
    state: (step) => step.artifacts,
    draw: (step, { inspector }) =>
      step.artifacts.length > 0 &&
      ui.section(
        "Artifacts",
        artifactList(
          inspector.run.id,
          step.artifacts,
          !step.loop && inspector.item?.includes("#") ? inspector.item : null,
        ),
      ),
  },
  changes: { state: (step) => step.changes, draw: changes },
  logs: {
    state: (step, { logs }) => [logs.length, step.status],
    draw: (step, { logs }) =>
      may("operator") &&
      (logs.length > 0 || step.status === "running") &&
      ui.section("Logs", logView(logs, step.status === "running")),
  },
  // One attempt, or one in each round, says nothing that isn't said elsewhere.
  attempts: listOf(
    (step) => step.attempts,
    "Attempts",
    attempt,
    (step) => Math.max(1, step.polls.length) + 1,
  ),
  polls: listOf((step) => step.polls, "Rounds", poll),
  calls: listOf((step) => step.calls, "Calls", callEntry),
  effects: listOf((step) => step.effects, "Writes", effectEntry),
  notes: listOf((step) => step.notes, "Activity", note),
};

/** @type {Record<string, string>} */
const WHY_TITLES = { skipped: "Why it was skipped", not_run: "Why it did not run", succeeded: "Why it ran" };

/** @param {StepReport} step @param {Context} context */
function why(step, { inspector }) {
  const { failure, condition } = step;
  const first = step.skip?.cause?.step !== step.id && step.skip?.cause;
  const title = WHY_TITLES[step.status] ?? "Where it stands";
  const skippedByItself = step.skip?.reason === "condition_false" && condition?.source;
  const sentence = skippedByItself ? "Its condition was false." : step.why;
  /** @param {string} id */
  const open = (id) =>
    h("button.link", { onclick: () => inspector.pick(id, itemBeside(inspector, step.id, id)) }, id);
  return [
    failure && failureNote(failure),
    step.near_misses.map((text) => h(".note", { "data-tone": "warn" }, h("p", {}, text))),
    failure
      ? step.ran_because && ui.section("Why it ran", h("p.prose", {}, step.ran_because))
      : ui.section(
          title,
          h("p.prose", {}, sentence),
          step.reused_from &&
            h(
              "p",
              {},
              "Its result is from ",
              ui.runLink(step.reused_from, { step: step.id, item: inspector.item }),
            ),
        ),
    step.waiting.slice(0, 1).map(({ other_run: other, child }) => {
      const run = other ?? child;
      return run && h("p", {}, "It waits for ", ui.runLink(run));
    }),
    condition && ui.section("Condition", conditionView(condition)),
    first &&
      ui.section(
        ["The first cause: ", open(first.step)],
        first.condition ? conditionView(first.condition) : h("p.prose", {}, first.text),
      ),
  ];
}

/** @param {StepReport} step @param {Context} context */
function event(step, { inspector }) {
  if (step.type !== "receive" || step.item === null || step.loop) return null;
  return part("event", new RequestList(1, () => inspector.refresh(), inspector.run.id), (list) => {
    list.update(step.waiting.filter(({ kind }) => kind === "event"));
    return once("card", () => list.element);
  });
}

/** @param {FailureReport} failure */
function failureNote(failure) {
  return h(
    ".note",
    { "data-tone": "bad" },
    h("h3", {}, failure.title),
    cause(failure),
    sourceLines(failure),
    failure.advice && h("p.prose.muted", {}, failure.advice),
    detail(failure),
  );
}

/** @param {StepReport} step @param {Context} context */
function reads(step, { inspector }) {
  if (!step.reads.length || !may("operator")) return null;
  /** @param {ReadReport} read */
  const entry = ({ path, name: words, step: from, value }) => {
    const name = from
      ? h(
          "button.link",
          { title: path, onclick: () => inspector.pick(from, itemBeside(inspector, step.id, from)) },
          words ?? path,
        )
      : h("span.muted", { title: path }, words ?? path);
    return h(".read", { "data-key": path }, name, tree(value));
  };
  return ui.section(
    "Read",
    inPages(step.reads, (shown) => h(".entries", {}, shown.map(entry))),
  );
}

/** @param {StepReport} step */
function changes(step) {
  if (!step.changes) return null;
  const { added, removed, changed, more } = step.changes;
  /** @param {unknown} value */
  const shown = (value) => (format.isContainer(value) ? format.glimpse(value, 60) : scalar(value));
  /** @param {string} change @param {string | null} path @param {...Child} value */
  const line = (change, path, ...value) =>
    h(".tree-row", { "data-change": change }, h("span.json-key", {}, path), h("span", {}, value));
  const counts = Object.entries({ added, removed, changed }).filter(([, each]) => each.length);
  const summary = counts.map(([name, each]) => `${each.length} ${name}`).join(", ") || "Nothing changed";
  const lines = () =>
    h(
      ".tree.changes",
      {},
      added.map(({ path, value }) => line("added", path, shown(value))),
      removed.map(({ path, value }) => line("removed", path, shown(value))),
      changed.map(({ path, before, after }) => line("changed", path, shown(before), " → ", shown(after))),
    );
  return ui.section(
    "From received to returned",
    h(".entries", {}, folded("changes", `${summary}${more ? ", and more" : ""}`, lines)),
  );
}

const ITEM_STATUSES = /** @type {const} */ ([
  "succeeded",
  "failed",
  "skipped",
  "stopped",
  "running",
  "waiting",
]);

/** @param {StepReport} step @param {Context} context */
function items(step, { inspector }) {
  const { loop } = step;
  if (!loop) return null;
  /** @param {ItemReport} item */
  const entry = (item) =>
    outcomeEntry(item, format.itemOf(item) ?? "", () => inspector.pick(step.id, format.exactItemOf(item)));
  const counts = ITEM_STATUSES.filter((status) => loop[status]);
  return part("items", { failed: false }, (memory, again) => {
    const { failed } = memory;
    /** @param {number} offset @param {number} limit @returns {Promise<[ItemReport[], number]>} */
    const load = async (offset, limit) => {
      const found = await read.items(inspector.run.id, step.id, {
        item: inspector.item,
        failed,
        offset,
        limit,
      });
      return [found.items, found.total];
    };
    /** @param {boolean} on */
    const filter = (on) => {
      memory.failed = on;
      again();
    };
    const tags = counts.map((status) => ui.tag(`${format.number(loop[status])} ${status}`, ui.tone(status)));
    return ui.section(
      [format.count(loop.total, "item")],
      h(".tools", {}, tags, h("span.grows"), loop.failed > 0 && ui.checkbox("Failed only", failed, filter)),
      paged(`failed ${failed}`, load, (shown) => h(".entries.capped", {}, shown.map(entry))),
    );
  });
}

/** @param {StepReport} step @param {Inspector} inspector */
const looksOf = (step, { looks }) =>
  looks.filter((entry) => entry.step === step.id && format.itemOf(entry) === format.itemOf(step));

/** @param {StepReport} step @param {Context} context */
function looks(step, { inspector }) {
  const found = looksOf(step, inspector);
  /** @param {{ at: string, text: string }} look */
  const entry = ({ at, text }) => note({ at, data: text });
  return (
    found.length > 0 &&
    ui.section(
      "Looks for its write",
      inPages(found, (shown) => h(".entries.capped", {}, shown.map(entry))),
    )
  );
}

/** @param {DecisionReport} decision */
function decision({ verdict, kind, by, at, title, comment, value, details, item_path }) {
  const status = verdict === "fail" ? "failed" : verdict === "resend" ? "in_flight" : verdict;
  const mark = kind === "in_doubt" ? ui.tag(verdict, ui.tone(status)) : ui.badge(status);
  return h(
    ".read",
    {},
    h(
      ".tools",
      {},
      mark,
      by && h("strong", {}, by),
      h("span.grows.muted", {}, item_path.length > 0 && `item ${format.itemOf({ item_path })}`),
      ui.ago(at),
    ),
    h("p.muted", {}, title),
    details !== null && tree(details),
    comment && h("blockquote", {}, comment),
    value !== null && tree(value),
  );
}

/**
 * A loop may have thousands, so only another step's children, such as sub-agents, are read for their summary.
 * @param {ChildReport} child
 */
function child({ run, workflow, status, item_path, reused, cost_usd: usd }) {
  const item = format.itemOf({ item_path });
  const name = item === null ? workflow : `${workflow}, for item ${item}`;
  const summary = async () => {
    const found = await read.run(run).catch(() => null);
    const said = found?.why ?? (found?.output ? format.glimpse(found.output, 200) : null);
    return (
      found &&
      h(
        "p.muted",
        {},
        [format.duration(found.active_seconds), format.cost(usd), said].filter(Boolean).join(" · "),
      )
    );
  };
  return h(
    "a.read.child",
    { href: ui.runAddress(run) },
    h(
      ".tools",
      {},
      ui.badge(status ?? "running", status ? undefined : "Under way"),
      h("strong.grows", {}, name),
      reused && ui.tag("reused"),
      h("span.mono.faint", {}, run),
    ),
    item === null && later("summary", summary),
  );
}

/** @param {AttemptReport} attempt */
function attempt({ number, status, failure, active_seconds: seconds, cost_usd: usd, started_at: at }) {
  const figures = [format.cost(usd), format.duration(seconds)].filter(Boolean).join(" · ");
  return h(
    ".read",
    {},
    h(
      ".tools",
      {},
      ui.statusIcon(status),
      h("strong", {}, `Attempt ${number}`),
      h("span.grows.muted", {}, format.words(status)),
      h("span.faint", { title: at && format.fullTime(at) }, figures),
    ),
    failure && h("p.prose.muted", {}, failure.cause ?? failure.title),
  );
}

/** @param {PollReport} poll @param {Context} context */
function poll({ number, condition, failure, output, seconds, collected }, { inspector }) {
  const summary = [
    h("strong", {}, `Round ${number}`),
    failure ? ui.tag(failure.code, "bad") : condition && ui.verdict(condition.result),
    h("span.grows.muted", {}, collected !== null && `${format.number(collected)} collected`),
    h("span.faint", {}, format.duration(seconds)),
  ];
  const chosen = inspector.round === number;
  const entry = folded(
    `${number} ${chosen}`,
    summary,
    () => [
      condition && conditionView(condition),
      failure ? h("p.prose", {}, failure.cause) : may("operator") && tree(output),
    ],
    chosen,
  );
  if (chosen) requestAnimationFrame(() => entry.scrollIntoView({ block: "nearest" }));
  return entry;
}

/** @param {Pick<NoteReport, "at" | "data">} note */
function note({ at, data }) {
  return h(
    ".entry",
    {},
    h("time.mono.faint", {}, format.clock(at)),
    typeof data === "string" ? h("span.prose", {}, data) : tree(data),
  );
}

/** @param {StepReport} step @param {Context} context */
function conversation(step, { inspector }) {
  if (!step.has_conversation) return null;
  if (!may("admin")) return ui.section("Conversation", ui.withheld("Conversations"));
  const load = async () => {
    const { messages } = await read.conversation(inspector.run.id, step.id, inspector.item);
    const draw = messageView(messages, step.calls, inspector.run.origin?.kind === "retry");
    return inPages(messages, (shown) => h(".stack.conversation", {}, shown.map(draw)), 200);
  };
  return ui.section("Conversation", later("messages", load));
}
