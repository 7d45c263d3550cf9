// The first page: what needs a person, what is failing, what is late or silent, and how each workflow has done.

import { path } from "../api.js";
import { h } from "../dom.js";
import { redraw } from "../drawing.js";
import * as format from "../format.js";
import { inPages } from "../loading.js";
import { barPlot, outcomePlot } from "../plots.js";
import * as read from "../read.js";
import { cannotStart } from "../run/again.js";
import { openRetryAll } from "../run/retry_all.js";
import { ago, button, card, command, empty, runAddress, statusIcon, tag } from "../widgets.js";

/** @import { Child } from "types/dom" */
/** @import { FailureGroup, PendingReport, Services, WorkflowActivity } from "types/reports" */
/** @import { Page } from "../router.js" */

const SHOWN = 5;
const FAILURES_SINCE = "7d";

// Failures have their own card.
const OVERDUE = ["late", "silent", "not_run"];

/** @type {Record<string, string>} */
const NEEDS = {
  approval: "An approval",
  question: "A question",
  in_doubt: "A write in doubt",
  undo: "An unfinished undo",
  held: "A held run",
  interrupted: "A run to resume",
};

/** @param {Page} page @returns {Promise<undefined>} */
export async function overviewPage(page) {
  async function refresh() {
    const found = await Promise.all([
      read.pending(),
      read.causes({ since: FAILURES_SINCE }),
      read.activity(),
      read.services(),
    ]);
    const [pending, causes, workflows, services] = found;
    redraw(page.root, found, () => [
      h(".title", {}, h("h1", {}, "Overview")),
      workflows.length
        ? h(
            ".stack",
            {},
            h(".columns.wide", {}, needsCard(pending), overdueCard(workflows, services)),
            failingCard(causes, workflows, refresh),
            workflowsCard(workflows),
          )
        : empty(
            "No runs yet",
            h("p", {}, "Write a starter workflow and run it. It will show up here."),
            command("whyflow init"),
          ),
    ]);
  }
  page.title = "Overview";
  await refresh();
  page.poll(refresh, 5);
}

/** @param {string} text */
const allWell = (text) => h("p.pad.tools.muted", {}, statusIcon("succeeded"), text);

/** @param {string} key @param {string} status @param {Child} title @param {Child} about @param {Child} [end] */
const line = (key, status, title, about, end) =>
  h(
    ".concern",
    { "data-key": key },
    statusIcon(status),
    h(".grows", {}, h("p", {}, title), h("p.muted", {}, about)),
    end,
  );

/** @param {PendingReport[]} pending */
function needsCard(pending) {
  /** @param {PendingReport} wait */
  const draw = ({ run, kind, title, workflow, step, item_path, since }) =>
    line(
      `${run} ${kind} ${step} ${item_path}`,
      "waiting",
      h("a", { href: runAddress(run) }, title ?? NEEDS[kind] ?? format.words(kind)),
      [workflow, step && ` › ${format.placeOf({ step, item_path })}`],
      h("span.muted", {}, ago(since)),
    );
  const all =
    pending.length > 0 && h("a", { href: "/inbox" }, `${format.number(pending.length)} in the inbox`);
  return card(
    "Needs a person",
    all,
    pending.length ? pending.slice(0, SHOWN).map(draw) : allWell("Nothing waits for anyone."),
  );
}

/** @param {WorkflowActivity[]} workflows @param {Services} services */
function overdueCard(workflows, services) {
  const unscheduled = !services.scheduler && workflows.some((each) => each.needs_scheduler);
  /** @type {Child[]} */
  const lines = [
    !services.workers &&
      line("workers", "held", "No worker is running", "Runs that are started here wait for one."),
    unscheduled &&
      line("scheduler", "held", "No scheduler is running", "Schedules and other triggers start nothing."),
    ...workflows.flatMap(({ workflow, troubles }) =>
      troubles
        .filter(({ kind }) => OVERDUE.includes(kind))
        .map(({ kind, title, text, run }) => {
          const href = run ? runAddress(run) : path`/workflows/${workflow}`;
          return line(`${workflow} ${kind}`, "expired", h("a", { href }, title), text);
        }),
    ),
  ].filter(Boolean);
  return card(
    "Late or silent",
    null,
    lines.length ? inPages(lines, (shown) => shown, SHOWN) : allWell("Nothing is overdue."),
  );
}

/** @param {FailureGroup[]} causes @param {WorkflowActivity[]} workflows @param {() => unknown} refresh */
function failingCard(causes, workflows, refresh) {
  /** @param {FailureGroup} group */
  const draw = (group) => {
    const { id, workflow, step, failure, count, runs, retrying } = group;
    const live = workflows.find((each) => each.workflow === workflow)?.live ?? null;
    const title = h("a", { href: runAddress(runs.at(-1) ?? "") }, failure.gist ?? failure.title);
    const about = [
      workflow,
      step && ` › ${step}`,
      ` · ${format.count(count, "run")} · last `,
      ago(group.last_at),
    ];
    const retry = button(
      count > 1 ? `Retry all ${format.number(count)}…` : "Retry…",
      () => openRetryAll(group, live, refresh),
      {
        kind: "small",
        symbol: "retry",
        impossible: cannotStart("live", true),
      },
    );
    return line(id, "failed", title, about, [
      retrying.length > 0 && tag(`${format.number(retrying.length)} under way`, "busy"),
      retry,
    ]);
  };
  return card(
    "Failing",
    h("span.muted", {}, "By cause, in the last 7 days"),
    causes.length
      ? inPages(causes, (shown) => shown.map(draw), SHOWN)
      : allWell("No failure is left unmended."),
  );
}

/** @param {WorkflowActivity} activity */
function workflowRow({ workflow, recent }) {
  const ended = recent.filter((run) => run.ended_at);
  const good = ended.filter((run) => run.status === "succeeded").length;
  const seconds = ended.map((run) => run.active_seconds).sort((a, b) => a - b);
  const spent = recent.reduce((sum, run) => sum + (run.cost_usd ?? 0), 0);
  const unpriced = recent.some((run) => run.cost_usd === null);
  /** @param {Child} plot @param {Child} caption */
  const figure = (plot, caption) => h("div", { role: "cell" }, plot, h("small.muted", {}, caption));
  return h(
    ".activity",
    { role: "row", "data-key": workflow },
    h(
      "div",
      { role: "cell" },
      h("a", { href: path`/workflows/${workflow}`, title: workflow }, workflow),
      h("small.muted", {}, recent.length ? ["last run ", ago(recent[0].created_at)] : "No live run yet"),
    ),
    recent.length > 0 && [
      figure(outcomePlot(recent), ended.length ? `${good} of ${ended.length} succeeded` : "None has ended"),
      figure(
        barPlot(recent, (run) => run.active_seconds, format.duration),
        ended.length > 0 && `median ${format.duration(seconds[seconds.length >> 1])}`,
      ),
      spent || unpriced
        ? figure(
            barPlot(recent, (run) => run.cost_usd, format.cost),
            spent ? `${unpriced ? "over " : ""}${format.cost(spent)} in all` : "unknown",
          )
        : figure(null, ""),
    ],
  );
}

/** @param {WorkflowActivity[]} workflows */
function workflowsCard(workflows) {
  const headings = ["Workflow", "Outcomes", "Working time", "Cost"].map((text) =>
    h("span", { role: "columnheader" }, text),
  );
  /** @param {WorkflowActivity[]} shown */
  const draw = (shown) =>
    h("div", { role: "table" }, h(".activity.head", { role: "row" }, headings), shown.map(workflowRow));
  return card("Workflows", h("span.muted", {}, "Their latest live runs"), inPages(workflows, draw));
}
