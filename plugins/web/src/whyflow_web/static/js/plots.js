// Small plots of a workflow's recent runs, oldest on the left. Each mark leads to its run.

import { h } from "./dom.js";
import { fullTime, words } from "./format.js";
import { runAddress, tone } from "./widgets.js";

/** @import { RecentRun } from "types/reports" */

/** @param {RecentRun} run @param {string} says @param {import("types/dom").Attributes} look */
const mark = (run, says, look) =>
  h("a", { href: runAddress(run.id), title: `${says}\n${fullTime(run.created_at)}`, tabindex: -1, ...look });

/**
 * A failure is taller as well as red.
 * @param {RecentRun[]} runs Newest first.
 */
export function outcomePlot(runs) {
  /** @param {RecentRun} run */
  const draw = (run) => mark(run, words(run.status), { "data-tone": tone(run.status) });
  return h(".plot.outcomes", { "aria-hidden": true }, runs.toReversed().map(draw));
}

/**
 * Bars from zero to the largest amount.
 * @param {RecentRun[]} runs Newest first.
 * @param {(run: RecentRun) => number | null} amountOf
 * @param {(amount: number | null) => string} spell
 */
export function barPlot(runs, amountOf, spell) {
  const most = Math.max(...runs.map((run) => amountOf(run) ?? 0));
  /** @param {RecentRun} run */
  const draw = (run) =>
    mark(run, spell(amountOf(run)), {
      style: { "--share": `${(100 * (amountOf(run) ?? 0)) / (most || 1)}%` },
    });
  return h(".plot.bars", { "aria-hidden": true }, runs.toReversed().map(draw));
}
