// One workflow: its start form, graph, triggers, versions, source and diffs.

import { lacks, may, path, post, remove, setState, withQuery } from "../api.js";
import { openBackfill } from "../backfill.js";
import { backtestCard } from "../backtests.js";
import { confirm, menu } from "../dialogs.js";
import { h } from "../dom.js";
import { once, part, redraw } from "../drawing.js";
import * as format from "../format.js";
import { fields, typedFields, withFiles } from "../forms.js";
import { Graph } from "../graph.js";
import { known } from "../known.js";
import { inPages, later } from "../loading.js";
import { Nesting } from "../nesting.js";
import * as read from "../read.js";
import { go } from "../router.js";
import { cannotStart } from "../run/again.js";
import { originTags, source, versionChanges } from "../source.js";
import { troubleNote } from "../troubles.js";
import * as ui from "../widgets.js";

/** @import { Child } from "types/dom" */
/** @import { FiringReport, Summary, TriggerReport, VersionEntry, VersionReport, WorkflowReport } from "types/reports" */
/** @import { Query } from "../api.js" */
/** @import { NodeLook } from "../graph.js" */
/** @import { Page } from "../router.js" */

/**
 * What the page shows.
 * @typedef {object} Shown
 * @property {Page} page
 * @property {string} base The workflow's address.
 * @property {(query: Query) => string} link
 * @property {WorkflowReport} workflow
 * @property {VersionEntry[]} versions
 * @property {VersionReport} version
 * @property {() => Promise<void>} refresh
 */

const SCHEDULES = ["cron", "every"];

/** @type {Record<string, (shown: Shown) => Child>} */
const VIEWS = { overview, versions: history, source: sourceView, diff: diffView };

/** @param {Page} page @param {string} name */
export async function workflowPage(page, name) {
  const base = path`/workflows/${name}`;
  /** @param {Query} query */
  const link = (query) => withQuery(base, { view: page.query.view, version: page.query.version, ...query });
  /** @type {VersionReport | undefined} */
  let version;

  async function refresh() {
    const [workflow, versions, troubles] = await Promise.all([
      read.workflow(name),
      read.versions(name),
      read.troubles(name),
    ]);
    const number = Number(page.query.version) || (workflow.live ?? workflow.latest);
    const found = version?.version === number ? version : await read.version(name, number);
    version = { ...found, live: number === workflow.live };
    const shown = { page, base, link, workflow, versions, version, refresh };
    // Only the overview reads more as it is drawn.
    const state =
      (page.query.view ?? "overview") === "overview" ? undefined : [workflow, versions, troubles, page.query];
    redraw(page.root, state, () => [header(shown), troubles.map(troubleNote), tabbed(shown)]);
  }

  page.title = name;
  await refresh();
  page.poll(refresh, 3);
  return () => page.root.querySelector("[data-mark=chosen]")?.scrollIntoView({ block: "center" });
}

/** @param {Shown} shown */
function tabbed(shown) {
  const { page, link, versions } = shown;
  const view = page.query.view && Object.hasOwn(VIEWS, page.query.view) ? page.query.view : "overview";
  /** @type {ui.Tab[]} */
  const choices = [
    ["overview", "Overview"],
    ["versions", "Versions", versions.length],
    ["source", "Source"],
    ["diff", "Changes"],
  ];
  return [ui.tabs(choices, view, (view) => go(link({ view }))), VIEWS[view](shown)];
}

/** @param {VersionEntry[]} versions @returns {ui.Choice[]} */
const versionChoices = (versions) =>
  versions.map(({ version, live }) => [version, `v${version}${live ? " (live)" : ""}`]);

/** @param {Shown} shown */
function header({ page, base, workflow, versions, version, refresh }) {
  const { name, enabled, deleted_at: deleted } = workflow;
  const gone = deleted && "It has been deleted.";
  const switchTriggers = () =>
    setState(`${base}/${enabled ? "disable" : "enable"}`, {}, { enabled })
      .then(refresh)
      .catch(ui.toastError);
  /** @param {string} version */
  const choose = (version) => {
    page.remember({ version });
    refresh().catch(ui.toastError);
  };
  const askToDelete = () =>
    confirm(
      `Delete ${name}?`,
      ["Its triggers stop, and it can't be started. Its runs stay readable."],
      "Delete the workflow",
      () => remove(base, { live: workflow.live, latest: workflow.latest }).then(() => go("/workflows")),
    );
  const more = menu(() => [
    {
      label: enabled ? "Disable its triggers" : "Enable its triggers",
      run: switchTriggers,
      impossible: lacks("publisher") || gone,
    },
    { label: "Delete…", run: askToDelete, danger: true, impossible: lacks("admin") || gone },
  ]);
  return [
    h("nav.crumbs", {}, h("a", { href: "/workflows" }, "Workflows"), h("span", {}, name)),
    h(
      ".title",
      {},
      h("h1", {}, name),
      workflow.project && ui.tag(workflow.project, "quiet", "Its project"),
      originTags(version),
      !enabled && ui.tag("triggers disabled", "warn"),
      deleted && ui.tag(`deleted ${format.date(deleted)}`, "bad"),
      h(
        ".tools",
        {},
        ui.select("Version", versionChoices(versions), version.version, choose),
        may("admin") && !deleted && h("a.button", { href: `${base}/edit` }, "Edit"),
        h("a.button", { href: withQuery("/runs", { workflow: name }) }, "Runs"),
        ui.button(null, more, {
          symbol: "more",
          "aria-label": "More actions",
          impossible: lacks("publisher"),
        }),
      ),
    ),
    h("p.lead", {}, version.definition.description),
  ];
}

/** @param {Shown} shown */
function graphCard(shown) {
  const { steps, edges } = shown.version.definition;
  const byId = new Map(steps.map((step) => [step.id, step]));
  const graph = new Graph(new Nesting(steps), edges, (id) =>
    go(shown.link({ view: "source", line: known(byId.get(id)).line })),
  );
  /** @param {string} id @returns {NodeLook} */
  const node = (id) => {
    const step = known(byId.get(id));
    const traits = [step.type, step.for_each && "loop", step.repeat && "repeats", step.final && "finally"];
    const draw = () => [
      h("strong", {}, h("span", {}, id)),
      h("small", {}, traits.filter(Boolean).join(" · ")),
      (step.if || step.else_of) && ui.tag(step.else_of ? "else" : "if", "accent", step.if),
    ];
    return { state: "plain", tone: "quiet", title: step.name, draw };
  };
  graph.paint(node, () => "taken");
  requestAnimationFrame(() => graph.fit());
  return ui.card("Graph", graph.tools, graph.element);
}

/** @param {Shown} shown */
function overview(shown) {
  const triggers = later("triggers", async () => {
    const [found, services] = await Promise.all([read.triggers(shown.workflow.name), read.services()]);
    const { workflow } = shown;
    const backfill =
      may("publisher") &&
      found.some(({ kind }) => SCHEDULES.includes(kind)) &&
      h(
        ".pad",
        {},
        ui.button("Backfill…", () => openBackfill(workflow), { symbol: "clock" }),
      );
    return [unscheduledNote(found, services), backfill, triggerList(found, workflow)];
  });
  return h(
    ".stack",
    {},
    once(`graph ${shown.version.version}`, () => graphCard(shown)),
    h(
      ".columns",
      {},
      ui.card(
        ["Start ", `v${shown.version.version}`],
        !shown.version.live && ui.tag("not the live version", "warn"),
        startForm(shown),
      ),
      ui.card("Triggers", null, triggers),
    ),
  );
}

/** @param {Shown} shown */
function startForm({ base, workflow, version, refresh }) {
  const { inputs } = version.definition;
  /** @param {Element} form @param {"live" | "test"} mode */
  const start = async (form, mode) => {
    const [{ typed }, options] = [typedFields(form), { mode, version: version.version }];
    const [files, expected] = [withFiles(typed), mode === "live" ? { live: workflow.live } : undefined];
    /** @type {Summary} */
    const run = await (files
      ? post(withQuery(`${base}/runs/form`, options), files, expected)
      : post(`${base}/runs`, { typed, ...options }, expected));
    await go(ui.runAddress(run.id));
  };
  return part("start", { refusal: /** @type {unknown} */ (null) }, (memory, again, form) => {
    /** @param {string} label @param {"live" | "test"} mode @param {ui.ButtonLook} [look] */
    const starter = (label, mode, look) => {
      const click = () =>
        start(form, mode).catch((refusal) => {
          memory.refusal = refusal;
          again();
          if (refusal.code === "stale") return refresh();
        });
      const impossible = cannotStart(mode, version.live) || (workflow.deleted_at && "It has been deleted.");
      return ui.button(label, click, { ...look, impossible });
    };
    return h(
      ".pad.stack",
      {},
      !inputs.length
        ? h("p.muted", {}, "It takes no inputs.")
        : may("operator")
          ? fields(inputs)
          : ui.withheld("Inputs"),
      h(
        ".tools",
        {},
        starter("Start a live run", "live", { kind: "primary", symbol: "play" }),
        starter("Start a test run", "test"),
      ),
      !!memory.refusal && ui.problem(memory.refusal),
    );
  });
}

/** @param {TriggerReport[]} triggers @param {import("types/reports").Services} services */
function unscheduledNote(triggers, services) {
  const waiting = !services.scheduler && triggers.some(({ kind }) => kind !== "webhook");
  return (
    waiting &&
    h(".pad", {}, h(".note", { "data-tone": "warn" }, "No scheduler is running, so only webhooks fire."))
  );
}

/** @param {TriggerReport[]} triggers @param {WorkflowReport} workflow */
function triggerList(triggers, workflow) {
  if (triggers.length) return triggers.map((trigger) => triggerView(trigger, workflow));
  return h(
    "p.pad.muted",
    {},
    workflow.live
      ? "The live version has none, so it starts only by hand."
      : "Triggers fire only once a version is live.",
  );
}

/** @param {TriggerReport} trigger */
function settingsOf({ kind, config }) {
  const given = Object.entries(config ?? {}).filter(([, value]) => value !== null);
  return given
    .map(([name, value]) => `${name === kind ? "" : `${name}: `}${format.glimpse(value)}`)
    .join(", ");
}

/** @param {TriggerReport} trigger @param {WorkflowReport} workflow */
function triggerView(trigger, workflow) {
  const what = trigger.kind === "webhook" ? `POST /hooks/${workflow.name}` : settingsOf(trigger);
  /** @param {FiringReport} firing */
  const firing = ({ at, run, reason, text }) =>
    h(
      "li",
      {},
      ui.ago(at),
      reason === null
        ? h("span", {}, "started ", run && ui.runLink(run))
        : h("span", {}, ui.tag(format.words(reason), "warn"), " ", text),
    );
  return h(
    ".trigger-view",
    {},
    h(".tools", {}, ui.tag(format.words(trigger.kind), "accent"), h("code", {}, what)),
    trigger.if && h("p.muted", {}, "Only if ", h("code", {}, trigger.if)),
    trigger.problem && h(".problem", {}, trigger.problem),
    trigger.enabled &&
      trigger.next.length > 0 &&
      ui.section(
        "Next",
        h(
          "ul.firings",
          {},
          trigger.next.map((time) => h("li", {}, ui.ago(time), format.fullTime(time))),
        ),
      ),
    ui.section(
      "Recent firings",
      trigger.firings.length
        ? h("ul.firings", {}, trigger.firings.map(firing))
        : h("p.muted", {}, "None yet."),
    ),
  );
}

/** @param {Shown} shown */
function history({ base, link, workflow, versions, refresh }) {
  /** @param {VersionEntry} chosen */
  const makeLive = ({ version }) => {
    const note = h("input", { maxlength: 2000 });
    const lines = [
      `Triggers and starts by name will use v${version}${workflow.live ? ` in place of v${workflow.live}` : ""}. Its tests run first.`,
      "Runs that have started keep their own version.",
      ui.field("Why (optional)", note),
    ];
    confirm(`Make v${version} live?`, lines, `Make v${version} live`, () =>
      setState(`${base}/publish`, { version, note: note.value }, { live: workflow.live }).then(refresh),
    );
  };
  /** @param {VersionEntry} each */
  const draw = (each) => {
    const tools = h(
      ".tools",
      {},
      h("a", { href: link({ view: "source", version: each.version }) }, "Source"),
      each !== versions.at(-1) && h("a", { href: link({ view: "diff", version: each.version }) }, "Changes"),
      !each.live &&
        !workflow.deleted_at &&
        ui.button("Make live…", () => makeLive(each), { kind: "small", impossible: lacks("publisher") }),
    );
    const name = [
      h("strong", {}, `v${each.version} `),
      each.live && ui.tag("live", "accent"),
      each.edit_of ? [" ", ui.tag(`edit of v${each.edit_of}`)] : null,
    ];
    return ui.row(
      name,
      [each.note, " ", originTags(each), each.publications.map((one) => publication(one, each))],
      each.author,
      ui.ago(each.created_at),
      tools,
    );
  };
  const headings = ["Version", "Note", "Author", "Saved", ""];
  return h(
    ".card.versions",
    {},
    inPages(versions, (shown) => ui.table(headings, shown.map(draw))),
  );
}

/** @param {import("types/reports").Publication} entry @param {VersionEntry} of */
function publication({ version, previous, by, at, note }, of) {
  const deed = previous && previous > version ? `went back to it from v${previous}` : "made it live";
  return h("p.muted", {}, `${by ?? "Someone"} ${deed} `, ui.ago(at), note && note !== of.note && `: ${note}`);
}

/** @param {Shown} shown */
function sourceView({ page, version }) {
  if (version.text === null) return ui.withheld("Sources");
  /** @param {string | null} name @param {string} text @param {Record<string, string>} [marks] */
  const file = (name, text, marks) =>
    ui.card(
      h("span.mono", {}, name),
      ui.iconButton("copy", "Copy", () => ui.copy(text)),
      source(text, marks),
    );
  const held = Object.entries(version.files ?? {}).map(([name, text]) => file(name, text));
  return h(".stack", {}, file(version.path, version.text, { [Number(page.query.line)]: "chosen" }), held);
}

/** @param {Shown} shown */
function diffView({ page, workflow, versions, version, refresh }) {
  if (!may("operator")) return ui.withheld("Sources");
  if (versions.length < 2) return ui.empty("There is only one version");
  const from = page.query.from ?? versions.find((each) => each.version < version.version)?.version;
  if (!from)
    return ui.empty(
      `v${version.version} is the first version`,
      h("p", {}, "Choose a later one to see what it changes."),
    );
  /** @param {string} from */
  const choose = (from) => {
    page.remember({ from });
    refresh().catch(ui.toastError);
  };
  const body = later("changes", async () =>
    versionChanges(await read.changes(workflow.name, from, version.version)),
  );
  const changes = ui.card(
    `What v${version.version} changes`,
    ["in", ui.select("Compared with", versionChoices(versions), from, choose)],
    body,
  );
  return h(".columns.beside-diff", {}, changes, backtestCard(workflow.name, version.version));
}
