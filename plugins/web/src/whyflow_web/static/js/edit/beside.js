// What stands around the text: its problems, its graph, and the value of the expression under the cursor.

import { h } from "../dom.js";
import { once, part } from "../drawing.js";
import { count } from "../format.js";
import { Graph } from "../graph.js";
import { known } from "../known.js";
import { Nesting } from "../nesting.js";
import { conditionView } from "../run/explanations.js";
import { tree } from "../values.js";
import * as ui from "../widgets.js";

/** @import { CursorReport, EditProblem } from "types/reports" */
/** @import { NodeLook } from "../graph.js" */
/** @import { Edit } from "./edit.js" */

/** @param {Edit} edit */
export function verdict({ check }) {
  if (!check.answer || check.fault) return ui.badge("queued", "Not checked");
  const { length } = check.answer.problems;
  return length ? ui.badge("failed", count(length, "problem")) : ui.badge("succeeded", "No problems");
}

/** @param {Edit} edit */
export function problemList({ check, area }) {
  /** @param {EditProblem} problem */
  const entry = ({ file, line, column, message, hint }) => {
    const place = [file?.split("/").at(-1), line, column].filter(Boolean).join(":");
    const words = [h("code", {}, place), h("span", {}, message, " ", h("span.muted", {}, hint))];
    const onclick = () => area.goTo({ line: line ?? 1, column: column ?? 1 });
    return h("li", {}, file ? h("div", {}, words) : h("button", { type: "button", onclick }, words));
  };
  return h(
    "ul.editor-problems",
    { "aria-label": "Problems", "aria-live": "polite" },
    check.fault ? h("li", {}, ui.problem(check.fault)) : check.answer?.problems.map(entry),
  );
}

/** @param {Edit} edit */
export function valueCard(edit) {
  const { run, value } = edit;
  if (!run || !value)
    return ui.card("Value", null, h("p.pad.muted", {}, "It has no run to try expressions on."));
  const found = value.answer;
  const item = h("input.editor-item", {
    "aria-label": "Item",
    placeholder: found?.item_path.join("."),
    value: edit.item,
    oninput: (event) => {
      edit.item = event.currentTarget.value.trim();
      value.soon();
    },
  });
  const hint = h("p.muted", {}, "Put the cursor in an expression to see what it gives in this run.");
  return h(
    "section.card",
    { "aria-label": "Value" },
    h(
      "header",
      {},
      h("h2", {}, "Value in ", ui.runLink(run.id)),
      h(".tools", {}, (edit.item || !!found?.item_path.length) && h("label.check", {}, "Item", item)),
    ),
    h(
      ".pad.stack.editor-value",
      {},
      value.fault ? ui.problem(value.fault) : found?.expression ? evaluated(found) : hint,
    ),
  );
}

/** @param {CursorReport} found */
function evaluated({ expression, step, in_step, evaluation, problems }) {
  // A path gives what it reads, so it has nothing to add.
  const reads = evaluation?.reads.filter(({ path }) => path !== evaluation.expression) ?? [];
  /** @param {unknown} value */
  const shown = (value) => once(JSON.stringify(value), () => tree(value));
  const source = h("header", {}, h("code", {}, evaluation?.expression ?? expression));
  return [
    evaluation?.condition
      ? conditionView(evaluation.condition)
      : h(".value", {}, source, evaluation && h(".value-body", {}, shown(evaluation.value))),
    problems.map((text) => h(".problem", {}, text)),
    step &&
      !in_step &&
      h("p.faint", {}, `This run has nothing of ${step}, so it was tried outside any step.`),
    reads.length > 0 &&
      ui.section(
        "It reads",
        h(
          ".entries",
          {},
          reads.map(({ path, value }) => h(".read", {}, h("code.muted", {}, path), shown(value))),
        ),
      ),
  ];
}

/**
 * That of the last text without problems. It is laid out again only when its shape changes.
 * @param {Edit} edit
 */
export function graphCard(edit) {
  const { steps, edges } = edit.definition;
  const shape = steps.map(({ id, group }) => [id, group]);
  const byId = new Map(steps.map((step) => [step.id, step]));
  const changes = edit.check.answer?.changes;
  const [added, changed] = [new Set(changes?.added), new Set(changes?.changed.map(({ id }) => id))];
  /** @param {string} id @returns {NodeLook & { note: string }} */
  const node = (id) => {
    const step = known(byId.get(id));
    const change = added.has(id) ? "new" : changed.has(id) && "changed";
    const failed = edit.run?.failure?.step === id;
    const note = [step.type, failed ? "failed here" : step.for_each && "loop"].filter(Boolean).join(" · ");
    const draw = () => [
      h("strong", {}, h("span", {}, id)),
      h("small", {}, note),
      change && ui.tag(change, "accent"),
    ];
    return { state: failed ? "loud" : "plain", tone: failed ? "bad" : "quiet", note: note + change, draw };
  };
  /** The graph outlasts this drawing, and its steps may move to other lines. @param {string} id */
  const goTo = (id) =>
    edit.area.goTo({ line: edit.definition.steps.find((step) => step.id === id)?.line ?? 1, column: 1 });
  /** @type {{ graph?: Graph, at?: string | null, changes?: unknown }} */
  const fresh = {};
  return part(JSON.stringify([shape, edges]), fresh, (memory) => {
    const [isNew, at] = [!memory.graph, edit.value?.answer?.step];
    memory.graph ??= new Graph(new Nesting(steps), edges, goTo);
    const { graph } = memory;
    if (isNew || at !== memory.at || changes !== memory.changes) graph.paint(node, () => "taken", at);
    if (isNew || at !== memory.at)
      requestAnimationFrame(() => {
        if (isNew) graph.fit(0.55);
        graph.reveal(at ?? edit.run?.failure?.step);
      });
    Object.assign(memory, { at, changes });
    return once("card", () => ui.card("Graph", graph.tools, graph.element));
  });
}
