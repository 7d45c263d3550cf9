// The list of runs.

import { get, path } from "../api.js";
import { add, h, redraw } from "../dom.js";
import { cell, Feed } from "../feed.js";
import * as format from "../format.js";
import { go } from "../router.js";
import {
  ago,
  badge,
  button,
  command,
  empty,
  runAddress,
  select,
  statusIcon,
  tag,
  toast,
} from "../widgets.js";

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
const TIMES = [
  ["", "Any time"],
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
];
const NO_FILTERS = { status: null, workflow: null, mode: null, since: null };

export async function runsPage(page) {
  const [chips, choices, tray] = [
    h(".chips", { role: "group", "aria-label": "Status" }),
    h(".tools"),
    h(".tray"),
  ];
  const filters = () => Object.fromEntries(Object.keys(NO_FILTERS).map((name) => [name, page.query[name]]));
  let [ticked, live, counts, polls] = [[], new Map(), null, 0];

  const feed = new Feed(page, {
    kind: "runs",
    head: ["", "Status", "Workflow", "Run", "What happened", "Trigger", "Started", "Time", "Cost"],
    load: (paging) => get("/runs", { ...filters(), ...paging }).then(({ runs, next }) => [runs, next]),
    state: (run) => [run, ticked.includes(run.id), live.get(run.workflow)],
    draw: (run) => runCells(run, live.get(run.workflow), ticked.includes(run.id), () => tick(run.id)),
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

  function tick(id) {
    ticked = ticked.includes(id) ? ticked.filter((each) => each !== id) : [...ticked.slice(-1), id];
    feed.redraw();
    redraw(tray, ticked, () => ticked.length > 0 && compareTray(ticked));
  }

  function drawFilters() {
    if (!counts) return;
    redraw(chips, [counts.status, page.query.status], () =>
      statusChips(counts.status, page.query.status, filter),
    );
    // A list that is open must not be replaced under the pointer.
    if (!choices.contains(document.activeElement))
      redraw(choices, [counts, filters()], () => selects(counts, page.query, filter));
  }

  async function recount() {
    const asked = JSON.stringify(filters());
    const [found, workflows] = await Promise.all([get("/counts", filters()), get("/workflows")]);
    if (asked !== JSON.stringify(filters())) return;
    [counts, live] = [found, new Map(workflows.map((each) => [each.name, each.live]))];
    drawFilters();
    feed.redraw();
  }

  function filter(changes) {
    page.remember(changes);
    drawFilters();
    Promise.all([feed.reset(), recount()]).catch((error) => toast(error.message));
  }

  page.title = "Runs";
  page.keys({ x: () => feed.current && tick(feed.current.dataset.key) });
  add(page.root, h(".title", {}, h("h1", {}, "Runs")), h(".filters", {}, chips, choices), feed.element, tray);
  await feed.reset();
  // Counting takes longer than listing, so the rows don't wait for it.
  recount().catch((error) => toast(error.message));
  page.poll(async () => {
    const standing = () => feed.items.map((run) => run.id + run.status).join();
    const before = standing();
    await feed.refresh();
    if (before !== standing() || ++polls % 10 === 0) await recount();
  }, 2);
}

function statusChips(counts, chosen, filter) {
  const chip = (status, label, amount) => {
    const attributes = { "aria-pressed": (chosen ?? null) === status, onclick: () => filter({ status }) };
    return h("button.chip", attributes, label, h("span.count", {}, format.number(amount)));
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

function selects(counts, query, filter) {
  const counted = (amounts, names) =>
    names.map((name) => [name, `${name} (${format.number(amounts[name] ?? 0)})`]);
  const workflows = [...new Set([...Object.keys(counts.workflow), query.workflow].filter(Boolean))].sort();
  const times = TIMES.some(([value]) => value === (query.since ?? ""))
    ? TIMES
    : [...TIMES, [query.since, `Since ${query.since}`]];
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
  ];
}

function compareTray(ticked) {
  if (ticked.length < 2) return h("div", {}, "Tick one more run to compare them.");
  const open = () => go(path`/compare/${ticked[0]}/${ticked[1]}`);
  return h(
    "div",
    {},
    h("span.mono", {}, ticked.join(" · ")),
    button("Compare", open, { kind: "primary", symbol: "swap" }),
  );
}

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
    cell("status", badge(run.status, run.status === "waiting" && run.needs_person ? "Needs you" : undefined)),
    cell(
      "name",
      h("a", { href: runAddress(run.id) }, run.workflow),
      versionTag(run, live),
      run.mode === "test" && tag("test", "busy"),
    ),
    cell("id", run.id),
    cell(
      "why",
      run.why ? h("span", { title: run.why }, run.why) : h("span.faint", {}, inputsLine(run.inputs)),
    ),
    cell("trigger", trigger, run.by && h("span.faint", {}, ` · ${run.by}`)),
    cell("age", ago(run.created_at)),
    cell("time", run.queue_position ? `#${run.queue_position} in queue` : worked),
    cell("cost", format.cost(run.cost_usd)),
  ];
}

/** Where there is nothing to explain, its inputs tell a run from its neighbours. */
function inputsLine(inputs) {
  const given = Object.entries(inputs ?? {}).filter(([, value]) => value !== null && value !== "");
  return given.map(([name, value]) => `${name}: ${format.glimpse(value, 40)}`).join(" · ");
}

/** The version's note, author and time are fetched when the pointer first comes by. */
function versionTag(run, live) {
  const isLive = run.version === live;
  const standing = isLive ? "The live version" : "Not the live version";
  const element = tag(`v${run.version}`, isLive ? "accent" : "quiet", standing);
  element.classList.toggle("live", isLive);
  const describe = async () => {
    const versions = await get(path`/workflows/${run.workflow}/versions`).catch(() => []);
    const version = versions.find((each) => each.version === run.version);
    if (version)
      element.title = [standing, version.note, version.author, format.fullTime(version.created_at)]
        .filter(Boolean)
        .join("\n");
  };
  element.addEventListener("pointerenter", describe, { once: true });
  return element;
}
