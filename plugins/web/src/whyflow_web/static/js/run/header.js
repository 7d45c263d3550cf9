// A run's headline, facts and actions.

import { lacks, may, path, post, remove, setState, withQuery } from "../api.js";
import { confirm, menu } from "../dialogs.js";
import { h } from "../dom.js";
import { once } from "../drawing.js";
import * as format from "../format.js";
import { icon } from "../icons.js";
import { later } from "../loading.js";
import * as read from "../read.js";
import { go } from "../router.js";
import { originTags } from "../source.js";
import { ago, button, copy, facts, iconButton, runLink, statusIcon, tag, toastError } from "../widgets.js";
import { cannotRerun, cannotRetry, openRerun, openRetry } from "./again.js";
import { cannotUndo, openUndo } from "./undo.js";

/** @import { BriefRun, BriefStep } from "types/api" */
/** @import { Query } from "../api.js" */
/** @import { Inspector } from "../pages/run.js" */

/** @param {Inspector} inspector */
export function header(inspector) {
  const { run } = inspector;
  const crumbs = [
    h("a", { href: "/runs" }, "Runs"),
    h("a", { href: withQuery("/runs", { workflow: run.workflow }) }, run.workflow),
    h(
      "span.mono",
      {},
      run.id,
      iconButton("copy", "Copy the id", () => copy(run.id)),
    ),
  ];
  return [
    h("nav.crumbs", {}, crumbs),
    h(
      ".title.run-title",
      {},
      h("h1", {}, statusIcon(run.status), h("span", {}, run.headline)),
      run.mode === "test" && tag(run.case ? `test: ${run.case}` : "test run", "busy"),
      !!run.undo?.undone && tag(howFarUndone(run.undo), "warn"),
      run.workflow_deleted_at && tag(`workflow deleted ${format.date(run.workflow_deleted_at)}`, "warn"),
      h(".tools", {}, actions(inspector)),
    ),
    runFacts(inspector),
  ];
}

/** @param {Inspector} inspector */
function runFacts(inspector) {
  const { run } = inspector;
  const { done, total } = run.progress;
  /** @param {string[]} ids @param {number} [all] */
  const links = (ids, all = ids.length) => [
    ids.slice(0, 3).map((id) => runLink(id)),
    all > 3 && `and ${format.number(all - 3)} more`,
  ];
  const restarts = run.restarts
    .map(({ at, reason }) => `${format.fullTime(at)}: ${format.words(reason)}`)
    .join("\n");
  const waited = (run.wall_seconds ?? 0) - run.active_seconds > Math.max(1, run.active_seconds / 10);
  const retried = run.steps.reduce((sum, step) => sum + retriesOf(step), 0);
  const origin = () => read.versionOf(run.id).then(originTags, () => null);
  return facts([
    [
      "Progress",
      [
        h("progress", { value: done, max: total || 1 }),
        `${format.number(done)} of ${format.count(total, "step")}`,
      ],
    ],
    ["Version", [versionButton(inspector), run.project && once("origin", () => later("origin", origin))]],
    ["Stands for", run.scheduled_for && h("span", { title: format.fullTime(run.scheduled_for) }, run.date)],
    [run.started_at ? "Started" : "Created", ago(run.started_at ?? run.created_at)],
    ["In the queue", run.queue_position && `number ${run.queue_position}`],
    ["Working time", run.started_at && format.duration(run.active_seconds)],
    ["Wall time", waited && format.duration(run.wall_seconds)],
    ["Deadline", !run.ended_at && ago(run.expires_at)],
    [
      "Cost",
      format.cost(run.cost_usd) && h("span", { title: format.tokens(run.tokens) }, format.cost(run.cost_usd)),
    ],
    ["Trigger", !run.parent && [format.words(run.trigger.kind), run.by].filter(Boolean).join(" · ")],
    ["On behalf of", run.on_behalf_of],
    ["Fired by", run.fired_by?.run && runLink(run.fired_by.run)],
    ["Step retries", retried && format.number(retried)],
    ["Restarts", restarts && h("span", { title: restarts }, format.number(run.restarts.length))],
    [
      `${format.capital(run.origin?.kind ?? "")} of`,
      run.origin?.run && [
        runLink(run.origin.run),
        run.origin.from_step && `from ${run.origin.from_step}`,
        run.origin.kind === "rerun" && may("operator") && changedInputs(run, run.origin.run),
      ],
    ],
    ["Retried as", run.retries.length && links(run.retries)],
    [
      "Parent",
      run.parent &&
        runLink(run.parent, {
          step: run.parent_step,
          item: format.itemOf({ item_path: run.parent_item_path }),
        }),
    ],
    ["Children", run.children.length && links(run.children, run.counts.children)],
  ]);
}

/**
 * Nothing is said if the origin has been deleted.
 * @param {BriefRun} run
 * @param {string} origin
 */
function changedInputs(run, origin) {
  const load = async () => {
    const earlier = await read.run(origin).catch(() => run);
    const [before, now] = [earlier, run].map(({ inputs }) => (format.isContainer(inputs) ? inputs : {}));
    const names = Object.keys(now).filter(
      (name) => JSON.stringify(now[name]) !== JSON.stringify(before[name]),
    );
    return names.length > 0 && `with another ${format.glimpse(names.join(", "), 40)}`;
  };
  return once("inputs", () => later("changed", load));
}

/** @param {BriefStep} step */
const retriesOf = (step) => step.spans.filter((span) => span.reason === "retry").length;

/** @param {Inspector} inspector */
function versionButton(inspector) {
  const { run } = inspector;
  /** @param {Query} query */
  const page = (query) => () => go(withQuery(path`/workflows/${run.workflow}`, query));
  const isLive = run.version === run.live_version;
  const noDiff = isLive ? "This is the live version." : !run.live_version && "No version is live.";
  const onclick = menu(() => [
    { label: "Source", run: () => inspector.show("source") },
    { label: "History", run: page({ view: "versions" }) },
    {
      label: "Diff against the live version",
      run: page({ view: "diff", version: run.live_version, from: run.version }),
      impossible: noDiff,
    },
  ]);
  const title = [run.version_note, run.version_author, run.published_at && format.fullTime(run.published_at)]
    .filter(Boolean)
    .join("\n");
  return h(
    "button.link",
    { onclick, title, "aria-haspopup": "menu" },
    `v${run.version}`,
    isLive && tag("live", "accent"),
    icon("down"),
  );
}

/** @param {Inspector} inspector */
function actions(inspector) {
  const { run } = inspector;
  const ended = run.ended_at && "The run has ended.";
  const working = run.steps.find((step) => step.status === "running" && !inspector.nesting.isGroup(step.id));
  const more = menu(() => [
    {
      label: "Retry from a step…",
      run: () => openRetry(inspector.run, inspector.step),
      impossible: cannotRetry(run),
    },
    { label: "Rerun as a test…", run: () => openRerun(inspector.run, "test"), impossible: cannotRerun(run) },
    { label: "Compare with the previous run", run: () => compareWithPrevious(run) },
    { label: "Copy the id", run: () => copy(run.id) },
    { label: "Copy the link", run: () => copy(location.href) },
    {
      label: "Undo its writes…",
      run: () => openUndo(run.id, () => inspector.afterAction()),
      danger: true,
      impossible: cannotUndo(run),
    },
    {
      label: `Kill ${working?.id ?? "a step"}…`,
      run: () => working && askToKill(inspector, working.id),
      danger: true,
      impossible: lacks("operator") || ended || (!working && "No step is running."),
    },
    {
      label: "Delete…",
      run: () => askToDelete(run),
      danger: true,
      impossible: lacks("admin") || (!ended && "Only a run that has ended can be deleted."),
    },
  ]);
  const resume = () =>
    setState(`${inspector.address}/resume`, {}, { status: run.status }).then(() => inspector.refresh());
  // A held run has the button on its card.
  const canGoOn =
    !run.held &&
    (run.status === "interrupted" ||
      run.actions.some((action) => action.kind === "resume" && action.run === run.id));
  return [
    canGoOn && button("Resume", resume, { symbol: "play", impossible: lacks("operator") }),
    !ended &&
      button("Cancel…", () => askToCancel(run.id, () => inspector.refresh()), {
        symbol: "barred",
        impossible: lacks("operator"),
      }),
    button("Rerun…", () => openRerun(inspector.run), { symbol: "play", impossible: cannotRerun(run) }),
    button(null, more, { symbol: "more", "aria-label": "More actions", "aria-haspopup": "menu" }),
  ];
}

/**
 * If there is none, it says so and stays on the run.
 * @param {BriefRun} run
 */
function compareWithPrevious(run) {
  read.comparison(run.id).then(({ runs }) => go(path`/compare/${runs[0]}/${runs[1]}`), toastError);
}

/** @param {string} id @param {() => unknown} refresh */
export function askToCancel(id, refresh) {
  const lines = [
    "Steps under way finish, nothing new starts, waits end, and its child runs are cancelled. Steps under finally still run.",
    "Nothing is undone: writes that it has made stay made.",
  ];
  confirm("Cancel this run?", lines, "Cancel the run", () =>
    post(path`/runs/${id}/cancel`, {}, { ended_at: null }).then(refresh),
  );
}

/** @param {Inspector} inspector @param {string} step */
export function askToKill(inspector, step) {
  const lines = [
    `${step} is ended now, with any steps running beside it, and the run fails.`,
    "A write that is under way may or may not have arrived, and stays in doubt.",
  ];
  confirm(`Kill ${step}?`, lines, "Kill the step", () =>
    post(`${inspector.address}/kill`, { step }, { ended_at: null }).then(() => inspector.refresh()),
  );
}

/** @param {BriefRun} run */
function askToDelete(run) {
  const { effects, calls, children } = run.counts;
  const lines = [
    `Its timeline, its logs, its record of ${format.count(effects, "write")} and ${format.count(calls, "call")} are deleted for good.`,
    children > 0 && `So is all of that for its ${format.count(children, "child run")}.`,
    "Nothing that it did is undone.",
  ];
  confirm(`Delete run ${run.id}?`, lines, "Delete the run", () =>
    remove(path`/runs/${run.id}`, { status: run.status }).then(() => go("/runs")),
  );
}

/**
 * An undo that is not about the whole run, such as that of its retry, may or may not have reached every write.
 * @param {import("types/reports").UndoReport} undo
 */
function howFarUndone({ status, left, whole, undone }) {
  if (status !== "done" || left) return "partly undone";
  return whole ? "undone" : `${format.count(undone, "write")} undone`;
}
