// Two runs side by side.

import { may, path } from "../api.js";
import { add, h } from "../dom.js";
import * as format from "../format.js";
import { Graph } from "../graph.js";
import { icon } from "../icons.js";
import { known } from "../known.js";
import { inPages } from "../loading.js";
import { Nesting } from "../nesting.js";
import * as read from "../read.js";
import { go } from "../router.js";
import { conditionView } from "../run/explanations.js";
import { versionChanges } from "../source.js";
import { scalar, valueBox } from "../values.js";
import { ago, badge, card, row, runAddress, statusIcon, table, tag, withheld } from "../widgets.js";

/** @import { BriefRun } from "types/api" */
/** @import { ComparedEffect, ComparedStep, ComparisonReport, DifferenceReport } from "types/reports" */
/** @import { NodeLook } from "../graph.js" */
/** @import { Page } from "../router.js" */

/** @param {string} letter */
const side = (letter) => h("span.side", { "data-side": letter }, letter);

/** @param {Page} page @param {string} first @param {string} [second] */
export async function comparePage(page, first, second) {
  const comparison = await read.comparison(first, second);
  const runs = await Promise.all(comparison.runs.map(read.run));
  const [a, b] = runs;
  const graph = bothGraph(comparison, runs);
  const changes = comparison.version_changes;
  page.title = `${a.id} and ${b.id}`;
  add(
    page.root,
    h("nav.crumbs", {}, h("a", { href: "/runs" }, "Runs"), h("span", {}, "Compare")),
    h(
      ".title",
      {},
      h("h1", {}, `They ${comparison.headline}`),
      h(".tools", {}, h("a.button", { href: path`/compare/${b.id}/${a.id}` }, icon("swap"), "Swap")),
    ),
    h(
      ".stack",
      {},
      h(".columns", {}, runCard(a, "A"), runCard(b, "B")),
      may("operator") && card("Summary", null, summary(comparison)),
      card("Graph", graph.tools, graph.element),
      card("Steps", null, stepTable(comparison)),
      card("Input", null, sideBySide("Input", a.inputs, b.inputs, comparison.inputs)),
      card("Output", null, sideBySide("Output", a.output, b.output, comparison.outputs)),
      comparison.effects.length > 0 && card("Effects", null, effectTable(comparison.effects)),
      changes?.diff &&
        card(`From v${a.version} to v${b.version}`, null, versionChanges(changes, { sentences: false })),
    ),
  );
  return () => {
    graph.fit();
    graph.reveal(comparison.diverged_at?.step);
  };
}

/** @param {BriefRun} run @param {string} letter */
function runCard(run, letter) {
  const details = [format.duration(run.active_seconds), format.cost(run.cost_usd)]
    .filter(Boolean)
    .join(" · ");
  return h(
    "a.card.contender",
    { href: runAddress(run.id) },
    side(letter),
    h(
      "div",
      {},
      h("strong", {}, run.headline),
      h("p.muted", {}, h("span.mono", {}, run.id), " · ", ago(run.created_at), " · ", details),
      run.failure && h("p.failed", {}, run.failure.gist ?? run.failure.title),
    ),
    run.mode === "test" && tag("test", "busy"),
    badge(run.status),
  );
}

/** @param {ComparisonReport} comparison */
function summary({ sentences, diverged_at: parted, runs }) {
  // The letters are easier to follow than two ids. An id has only letters and digits.
  /** @param {string} sentence */
  const lettered = (sentence) =>
    sentence
      .split(new RegExp(`(${runs.join("|")})`))
      .map((part, at) => (at % 2 ? side(part === runs[0] ? "A" : "B") : part));
  const rest = sentences.filter((_, at) => at !== parted?.sentence);
  const conditions = parted?.conditions?.map((condition, at) =>
    h(".beside", {}, side("AB"[at]), conditionView(condition)),
  );
  return h(
    ".pad.stack",
    {},
    parted &&
      h(
        ".note",
        { "data-tone": "accent" },
        h("p.prose", {}, parted.why && lettered(parted.why)),
        conditions && h(".columns", {}, conditions),
      ),
    h(
      "ul.sentences",
      {},
      rest.map((sentence) => h("li", {}, lettered(sentence))),
    ),
  );
}

/** @param {ComparisonReport} comparison @param {BriefRun[]} runs */
function bothGraph(comparison, runs) {
  const steps = new Map(comparison.steps.map((step) => [step.id, step]));
  /** @param {string} id */
  const stepNamed = (id) => known(steps.get(id));
  /** @param {string} id */
  const open = (id) => go(runAddress(runs[stepNamed(id).a ? 0 : 1].id, { step: id }));
  // A step that has moved to another group stands where B has it.
  const groups = new Map(runs.flatMap((run) => run.steps.map(({ id, group }) => [id, group])));
  const nesting = new Nesting(comparison.steps.map(({ id }) => ({ id, group: groups.get(id) })));
  if (comparison.diverged_at) nesting.unfoldTo(comparison.diverged_at.step);
  const graph = new Graph(nesting, comparison.edges, open);
  /** @param {string} id */
  const absent = (id) => !stepNamed(id).a || !stepNamed(id).b;
  /** @param {string} letter @param {string | null} status */
  const half = (letter, status) => [side(letter), status ? statusIcon(status) : h("span.faint", {}, "–")];
  /** @param {string} id @returns {NodeLook} */
  const node = (id) => {
    const { a, b } = stepNamed(id);
    const parting = id === comparison.diverged_at?.step;
    return {
      state: [parting && "parting", absent(id) && "absent"].filter(Boolean).join(" "),
      tone: "quiet",
      title: `${id}: ${format.words(a ?? "absent")} in A, ${format.words(b ?? "absent")} in B`,
      draw: () => [
        h("strong", {}, h("span", {}, id)),
        h("small.pair", {}, half("A", a), half("B", b)),
        parting && tag("parted here", "accent"),
      ],
    };
  };
  graph.paint(node, (edge) => (absent(edge.from) || absent(edge.to) ? "idle" : "taken"));
  return graph;
}

/** @param {ComparisonReport} comparison */
function stepTable({ steps, diverged_at: parted, runs }) {
  /** @param {ComparedStep} step @param {number} at */
  const status = (step, at) => {
    const value = [step.a, step.b][at];
    return value
      ? h("a", { href: runAddress(runs[at], { step: step.id }) }, badge(value))
      : h("span.faint", {}, "not in this version");
  };
  /** @param {ComparedStep} step */
  const draw = (step) => {
    const name = [h("strong", {}, step.id), " ", step.id === parted?.step && tag("parted here", "accent")];
    return row(name, status(step, 0), status(step, 1), dataCell(step));
  };
  return inPages(steps, (shown) => table(["Step", side("A"), side("B"), "Data"], shown.map(draw)), 200);
}

/** @param {ComparedStep} step */
function dataCell({ a, b, same_data: same, hidden, differences }) {
  if (a !== "succeeded" || b !== "succeeded") return "";
  if (hidden && !differences.length) return h("span.faint", {}, "hidden, so not compared");
  if (same || !differences.length) return h("span.faint", {}, same ? "same" : "differs");
  /** @param {unknown} value @param {boolean} absent */
  const shown = (value, absent) =>
    absent
      ? h("span.faint", {}, "absent")
      : format.isContainer(value)
        ? format.glimpse(value)
        : scalar(value);
  const lines = differences
    .slice(0, 4)
    .map(({ path, a, b, change }) =>
      h(
        "div.mono",
        {},
        path && h("span.json-key", {}, path),
        " ",
        shown(a, change === "added"),
        " → ",
        shown(b, change === "removed"),
      ),
    );
  return [lines, differences.length > 4 && h("span.faint", {}, "and more")];
}

/** @param {string} title @param {unknown} a @param {unknown} b @param {DifferenceReport[]} differences */
function sideBySide(title, a, b, differences) {
  if (!may("operator")) return h(".pad", {}, withheld());
  const changes = new Map(differences.map(({ path, change }) => [path ?? "", change]));
  return h(
    ".pad.columns",
    {},
    valueBox(`${title} of A`, a, { changes }),
    valueBox(`${title} of B`, b, { changes }),
  );
}

/** @param {ComparedEffect[]} effects */
function effectTable(effects) {
  /** @param {string | null} value */
  const state = (value) => (value ? badge(value) : h("span.faint", {}, "none"));
  /** @param {ComparedEffect} effect */
  const draw = ({ step, item_path, connector, a, b, same_input: same, hidden }) =>
    row(
      h("strong", {}, format.placeOf({ step, item_path })),
      connector,
      state(a),
      state(b),
      a && b && (hidden ? "hidden, so not compared" : same ? "same" : "differs"),
    );
  return inPages(effects, (shown) =>
    table(["Step", "To", side("A"), side("B"), "What was sent"], shown.map(draw)),
  );
}
