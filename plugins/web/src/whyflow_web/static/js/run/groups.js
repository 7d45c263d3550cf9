// A group's steps in the panel, and the items that lead from one step of a group to another.

import { h } from "../dom.js";
import * as format from "../format.js";
import { inPages } from "../loading.js";
import { section, statusIcon } from "../widgets.js";

/** @import { InnerStepReport, StepReport } from "types/reports" */
/** @import { Item } from "../format.js" */
/** @import { Inspector } from "../pages/run.js" */

/**
 * As much of an item as names a place in a group around it.
 * @param {Item} item
 * @param {number} depth That group's `loop_depth`.
 */
export const itemAround = (item, depth) =>
  item
    ?.match(/(?<![#\d])\d+/g)
    ?.slice(0, depth)
    .join(".") || null;

/**
 * What a step that is seen at `item` means by another step.
 * @param {Inspector} inspector
 * @param {string} step
 * @param {string} other
 */
export function itemBeside(inspector, step, other) {
  const [own, { group }] = [inspector.stepNamed(step), inspector.stepNamed(other)];
  if (group === null) return null;
  const depth = inspector.stepNamed(group).loop_depth;
  const isSamePass = own.group === group && own.loop_depth === depth;
  return isSamePass ? inspector.item : itemAround(inspector.item, depth);
}

/**
 * A row that opens an item of a loop, or a step of a group.
 * @param {import("types/reports").ItemReport} row
 * @param {string} name
 * @param {() => void} onclick
 */
export function outcomeEntry(row, name, onclick) {
  const outcome = row.failure
    ? (row.failure.gist ?? row.failure.title)
    : row.output !== null && `→ ${format.glimpse(row.output)}`;
  return h(
    "button.entry",
    { "data-key": name, onclick },
    statusIcon(row.status),
    h("span.faint", {}, name),
    h("span.grows", {}, row.label, h("span.muted", {}, " ", outcome)),
    h("span.faint", {}, row.reused ? "reused" : row.started_at && format.duration(row.active_seconds)),
  );
}

/** @param {StepReport} group @param {{ inspector: Inspector }} context */
export function innerSteps(group, { inspector }) {
  /** @param {InnerStepReport} step */
  const entry = (step) =>
    outcomeEntry({ ...step, label: step.id }, String(step.index + 1), () =>
      inspector.pick(step.id, format.exactItemOf(step)),
    );
  /** @param {[number | null, InnerStepReport[]]} pass */
  const draw = ([round, steps]) =>
    section(round === null ? "Steps" : `Round ${round}`, h(".entries", {}, steps.map(entry)));
  const passes = [...Map.groupBy(group.steps, (step) => step.round)];
  return passes.length > 0 && inPages(passes, (shown) => h(".stack", {}, shown.map(draw)), 20);
}
