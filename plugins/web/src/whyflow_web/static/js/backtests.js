// What a version or an edit would have done in recorded runs.

import { ask, path } from "./api.js";
import { h } from "./dom.js";
import { once, part } from "./drawing.js";
import { capital, number, words } from "./format.js";
import { later } from "./loading.js";
import { card, runLink, select, tag } from "./widgets.js";

/** @import { BacktestDifference, BacktestReport } from "types/reports" */
/** @import { Choice, Tone } from "./widgets.js" */

const SHOWN_RUNS = 3;

/** @type {Record<string, Tone>} */
const TONES = { mended: "good", fails: "bad", refused: "bad", unknown: "quiet" };

/** @type {Choice[]} */
const AMOUNTS = [20, 100, 1000].map((last) => [last, `Last ${number(last)} live runs`]);

/** @param {BacktestReport} report */
export function backtestView({ played, same, differences, unseen }) {
  if (!played) return h("p.pad.muted", {}, "It has no live runs to play.");
  /** @param {BacktestDifference} difference */
  const entry = ({ kind, runs, text, detail, unknown }) =>
    h(
      "li",
      {},
      tag(`${number(runs.length)} of ${number(played)}`, TONES[kind] ?? "warn"),
      h(
        "div",
        {},
        h("strong", {}, capital(text ?? words(kind))),
        h("p.muted.prose", {}, detail),
        unknown.length > 0 && h("p.faint", {}, `Unknown after it: ${unknown.join(", ")}`),
      ),
      h(
        ".tools",
        {},
        runs.slice(0, SHOWN_RUNS).map((run) => runLink(run)),
        runs.length > SHOWN_RUNS && h("span.faint", {}, `and ${number(runs.length - SHOWN_RUNS)} more`),
      ),
    );
  const alike = h("li", {}, tag(`${number(same)} of ${number(played)}`), h("strong", {}, "The same"));
  const overlap = differences.reduce((sum, { runs }) => sum + runs.length, same) > played;
  const notes = [
    overlap && "A run with several findings counts in each of their lines.",
    unseen.length > 0 && `Not compared: ${unseen.join("; ")}.`,
  ].filter(Boolean);
  return h(
    "ul.findings",
    { "aria-label": "Backtest" },
    differences.map(entry),
    same > 0 && alike,
    notes.length > 0 && h("li", {}, h("span"), h("p.muted.prose", {}, notes.join(" "))),
  );
}

/**
 * It is played once, however often the page around it is drawn.
 * @param {string} workflow
 * @param {number} version
 */
export function backtestCard(workflow, version) {
  return part(`backtest ${version}`, { last: 100 }, (memory, again) => {
    const { last } = memory;
    /** @param {string} chosen */
    const choose = (chosen) => {
      memory.last = Number(chosen);
      again();
    };
    const play = async () =>
      backtestView(await ask(path`/workflows/${workflow}/backtest`, { version, last }));
    return card(
      `What v${version} would have done`,
      select("Runs to play", AMOUNTS, last, choose),
      h(
        ".view",
        {},
        once(`last ${last}`, () => later("played", play)),
      ),
    );
  });
}
