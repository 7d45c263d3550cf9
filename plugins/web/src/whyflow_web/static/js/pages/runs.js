// The list of runs.

import { may, path, withQuery } from "../api.js";
import { add, h } from "../dom.js";
import { redraw } from "../drawing.js";
import { cell, Feed } from "../feed.js";
import * as format from "../format.js";
import * as read from "../read.js";
import { go } from "../router.js";
import {
  ago,
  badge,
  button,
  command,
  empty,
  runAddress,
  searchBox,
  select,
  statusIcon,
  TIMES,
  tag,
  toastError,
} from "../widgets.js";

/** @import { Child } from "types/dom" */
/** @import { Counts, Summary } from "types/reports" */
/** @import { Query } from "../api.js" */
/** @import { Page } from "../router.js" */
/** @import { Choice } from "../widgets.js" */

const STATUSES = [
  "running",
  "waiting",
  "queued",
  "interrupted",
  "held",
  "failed",
  "succeeded",
  "rejected",
  "cancelled",
  "expired",
];
const COUNTS_AWAITED = 400;
const NO_FILTERS = { status: null, workflow: null, mode: null, since: null, input: null, key: null };

/** @param {Page} page @returns {Promise<undefined>} */
export async function runsPage(page) {
  const [chips, choices, tray] = [
    h(".chips", { role: "group", "aria-label": "Status" }),
    h(".tools"),
    h(".tray"),
  ];
  const filters = () => Object.fromEntries(Object.keys(NO_FILTERS).map((name) => [name, page.query[name]]));
  const kept = page.memory("runs", { ticked: /** @type {string[]} */ ([]) });
  if (!STATUSES.includes(page.query.status ?? "")) page.remember({ status: null });
  if (!["live", "test"].includes(page.query.mode ?? "")) page.remember({ mode: null });
  if (!may("operator")) page.remember({ input: null, key: null });
  /** @type {Map<string, number | null>} */
  let live = new Map();
  /** @type {Counts | null} */
  let counts = null;
  let polls = 0;

  /** @type {Feed<Summary>} */
  const feed = new Feed(page, {
    kind: "runs",
    head: ["", "Status", "Workflow", "Run", "What happened", "Trigger", "Started", "Time", "Cost"],
    load: (paging) => read.runs({ ...filters(), ...paging }).then(({ runs, next }) => [runs, next]),
    state: (run) => [run, kept.ticked.includes(run.id), live.get(run.workflow)],
    draw: (run) => runCells(run, live.get(run.workflow), kept.ticked.includes(run.id), () => tick(run.id)),
    address: (run) => runAddress(run.id),
    nothing: () =>
      Object.values(filters()).some(Boolean)
        ? empty(
            "No runs match",
            button("Clear the filters", () => filter(NO_FILTERS)),
          )
        : empty(
            "No runs yet",
            h("p", {}, "Write a starter workflow and run it. It will show up here."),
            command("whyflow init"),
          ),
  });

  /** @param {string} id */
  function tick(id) {
    const { ticked } = kept;
    kept.ticked = ticked.includes(id) ? ticked.filter((each) => each !== id) : [...ticked.slice(-1), id];
    feed.redraw();
    drawTray();
  }

  const drawTray = () => redraw(tray, kept.ticked, () => kept.ticked.length > 0 && compareTray(kept.ticked));

  function drawFilters() {
    const found = counts;
    if (!found) return;
    redraw(chips, [found.status, filters()], () => statusChips(found.status, page.query, filter));
    redraw(choices, [found, filters()], () => selects(found, page.query, filter));
  }

  async function recount() {
    const asked = JSON.stringify(filters());
    const [found, workflows] = await Promise.all([
      read.counts({ ...filters(), input: null, key: null }),
      read.workflows(),
    ]);
    if (asked !== JSON.stringify(filters())) return;
    [counts, live] = [found, new Map(workflows.map((each) => [each.name, each.live]))];
    drawFilters();
    feed.redraw();
  }

  /** @param {Query} changes */
  function filter(changes) {
    page.remember(changes);
    drawFilters();
    Promise.all([feed.reset(), recount()]).catch(toastError);
  }

  page.title = "Runs";
  page.keys({
    x: () => feed.current?.dataset.key && tick(feed.current.dataset.key),
    c: () => kept.ticked.length === 2 && compare(kept.ticked),
  });
  add(page.root, h(".title", {}, h("h1", {}, "Runs")), h(".filters", {}, chips, choices), tray, feed.element);
  await feed.open();
  drawTray();
  // The filters stand above the rows and would push them down, but counting may take too long to wait for.
  await Promise.race([recount().catch(toastError), new Promise((wake) => setTimeout(wake, COUNTS_AWAITED))]);
  page.poll(async () => {
    const standing = () => feed.items.map((run) => run.id + run.status).join();
    const before = standing();
    await feed.refresh();
    if (before !== standing() || ++polls % 10 === 0) await recount();
  }, 2);
}

/**
 * The counts know nothing of inputs and keys.
 * @param {Page["query"]} query
 */
const isCounted = ({ input, key }) => !input && !key;

/**
 * @param {Record<string, number>} counts
 * @param {Page["query"]} query
 * @param {(changes: Query) => void} filter
 */
function statusChips(counts, query, filter) {
  const chosen = query.status;
  /** @param {string | null} status @param {Child} label @param {number} amount */
  const chip = (status, label, amount) => {
    const attributes = { "aria-pressed": (chosen ?? null) === status, onclick: () => filter({ status }) };
    return h(
      "button.chip",
      attributes,
      label,
      isCounted(query) && h("span.count", {}, format.number(amount)),
    );
  };
  const present = STATUSES.filter((status) => counts[status] || status === chosen);
  return [
    chip(
      null,
      "All",
      Object.values(counts).reduce((sum, each) => sum + each, 0),
    ),
    present.map((status) => chip(status, [statusIcon(status), format.capital(status)], counts[status] ?? 0)),
  ];
}

/** @param {Counts} counts @param {Page["query"]} query @param {(changes: Query) => void} filter */
function selects(counts, query, filter) {
  /** @param {Record<string, number>} amounts @param {string[]} names @returns {Choice[]} */
  const counted = (amounts, names) =>
    names.map((name) => [name, isCounted(query) ? `${name} (${format.number(amounts[name] ?? 0)})` : name]);
  const workflows = [
    ...new Set([...Object.keys(counts.workflow), query.workflow ?? ""].filter(Boolean)),
  ].sort();
  const { since = "" } = query;
  /** @type {Choice[]} */
  const times = TIMES.some(([value]) => value === since) ? TIMES : [...TIMES, [since, `Since ${since}`]];
  return [
    select(
      "Workflow",
      [["", "All workflows"], ...counted(counts.workflow, workflows)],
      query.workflow,
      (workflow) => filter({ workflow }),
    ),
    select("Mode", [["", "Any mode"], ...counted(counts.mode, ["live", "test"])], query.mode, (mode) =>
      filter({ mode }),
    ),
    select("Time", times, query.since, (since) => filter({ since })),
    may("operator") && [
      searchBox("Input: name=value", query.input, (input) => filter({ input })),
      searchBox("Key", query.key, (key) => filter({ key })),
    ],
  ];
}

/** @param {string[]} ticked */
const compare = ([a, b]) => go(path`/compare/${a}/${b}`);

/** @param {string[]} ticked */
function compareTray(ticked) {
  if (ticked.length < 2) return h("div", {}, "Tick one more run to compare them.");
  return h(
    "div",
    {},
    h("span.mono", {}, ticked.join(" · ")),
    button("Compare", () => compare(ticked), { kind: "primary", symbol: "swap", title: "Or press c" }),
  );
}

/**
 * @param {Summary} run
 * @param {number | null | undefined} live
 * @param {boolean} ticked
 * @param {() => void} tick
 */
function runCells(run, live, ticked, tick) {
  const box = h("input", {
    type: "checkbox",
    checked: ticked,
    onchange: tick,
    "aria-label": `Tick ${run.id}`,
  });
  const trigger = run.origin?.kind ?? (run.parent ? "child" : format.words(run.trigger.kind));
  const worked = run.started_at ? format.duration(run.active_seconds) : "";
  return [
    cell("tick", h("label", {}, box)),
    cell("status", statusBadge(run)),
    cell(
      "name",
      h("a", { href: runAddress(run.id) }, run.workflow),
      versionTag(run, live),
      run.mode === "test" && tag("test", "busy"),
    ),
    cell("id", run.id),
    cell(
      "why",
      run.scheduled_for && tag(run.date, "quiet", `It stands for ${format.fullTime(run.scheduled_for)}`),
      run.undo?.undone ? tag("undo", "warn", run.undo.text) : null,
      run.why ? h("span", { title: run.why }, run.why) : h("span.faint", {}, inputsLine(run.inputs)),
    ),
    cell("trigger", trigger, run.by && h("span.faint", {}, ` · ${run.by}`)),
    cell("age", ago(run.created_at)),
    cell("time", run.queue_position ? `#${run.queue_position} in queue` : worked),
    cell("cost", format.cost(run.cost_usd)),
  ];
}

/**
 * Where there is nothing to explain, its inputs tell a run from its neighbours.
 * @param {Summary["inputs"]} inputs
 */
function inputsLine(inputs) {
  const given = Object.entries(inputs ?? {}).filter(([, value]) => value !== null && value !== "");
  return given.map(([name, value]) => `${name}: ${format.glimpse(value, 40)}`).join(" · ");
}

/**
 * The version's note, author and time are fetched when the pointer comes by.
 * @param {Summary} run
 * @param {number | null | undefined} live
 */
function versionTag(run, live) {
  const isLive = run.version === live;
  const standing = isLive ? "The live version" : "Not the live version";
  const element = tag(`v${run.version}`, isLive ? "accent" : "quiet", standing);
  const href = withQuery(path`/workflows/${run.workflow}`, { version: run.version });
  element.classList.toggle("live", isLive);
  /** @param {{ currentTarget: Element }} event */
  const describe = async ({ currentTarget: link }) => {
    const versions = await read.versions(run.workflow).catch(() => []);
    const version = versions.find((each) => each.version === run.version);
    if (version)
      link.firstElementChild?.setAttribute(
        "title",
        [standing, version.note, version.author, format.fullTime(version.created_at)]
          .filter(Boolean)
          .join("\n"),
      );
  };
  return h("a.version", { href, tabindex: -1, onpointerenter: describe }, element);
}

/** @param {import("types/reports").Summary} run */
function statusBadge({ status, needs_person: asks, handled_failures: handled }) {
  if (status === "succeeded" && handled.length) {
    const mark = badge(status, "Handled failures");
    mark.dataset.tone = "warn";
    return mark;
  }
  return badge(status, status === "waiting" && asks ? "Needs you" : undefined);
}
