// Groups: which are unfolded, how their items and rounds are named, and their steps in the panel.

import { h } from "../dom.js";
import * as format from "../format.js";
import { inPages } from "../loading.js";
import { section, statusIcon } from "../widgets.js";

/** @import { InnerStepReport, StepReport } from "types/reports" */
/** @import { Item } from "../format.js" */
/** @import { Inspector } from "../pages/run.js" */

/** @param {Item} item */
const partsOf = (item) => item?.match(/[.#]?\d+/g) ?? [];

/**
 * The item with this path below `outer`, whose rounds it keeps.
 * @param {Item} outer
 * @param {number[]} path
 */
export function itemBelow(outer, path) {
  const depth = partsOf(outer).filter((part) => part[0] !== "#").length;
  return [...(outer ? [outer] : []), ...path.slice(depth)].join(".") || null;
}

/** @param {Item} item @param {number | null} round */
export const inRound = (item, round) => (round === null ? item : `${item ?? ""}#${round}`);

/**
 * As much of an item as names a place in a group around it.
 * @param {Item} item
 * @param {number} depth That group's `loop_depth`.
 */
export const itemAround = (item, depth) =>
  partsOf(item)
    .filter((part) => part[0] !== "#")
    .slice(0, depth)
    .join("")
    .replace(/^\./, "") || null;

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
      inspector.pick(step.id, inRound(inspector.item, step.round)),
    );
  /** @param {[number | null, InnerStepReport[]]} pass */
  const draw = ([round, steps]) =>
    section(round === null ? "Steps" : `Round ${round}`, h(".entries", {}, steps.map(entry)));
  const passes = [...Map.groupBy(group.steps, (step) => step.round)];
  return passes.length > 0 && inPages(passes, (shown) => h(".stack", {}, shown.map(draw)), 20);
}
