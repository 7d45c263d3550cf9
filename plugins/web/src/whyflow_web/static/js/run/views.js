// The tabs of a run. Each is drawn again when its `state` changes.

import { may } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { inPages, later, paged } from "../loading.js";
import * as read from "../read.js";
import { source } from "../source.js";
import { valueBox } from "../values.js";
import { card, copy, empty, iconButton, withheld } from "../widgets.js";
import { artifactList } from "./artifacts.js";
import { callEntry, effectEntry, logView } from "./records.js";

/** @import { Child } from "types/dom" */
/** @import { CallReport, EffectReport, EventReport } from "types/reports" */
/** @import { Inspector } from "../pages/run.js" */

/**
 * @typedef {object} View
 * @property {string} label
 * @property {(inspector: Inspector) => number} [count]
 * @property {(inspector: Inspector) => unknown} [state]
 * @property {(inspector: Inspector) => Child} [draw]
 */

/** @type {Record<string, View>} */
export const VIEWS = {
  overview: { label: "Overview" },
  data: { label: "Input and output", state: ({ run }) => run.ended_at, draw: dataView },
  artifacts: { label: "Artifacts", state: ({ run }) => [run.progress, run.status], draw: artifactsView },
  effects: {
    label: "Effects",
    count: ({ run }) => run.counts.effects,
    state: ({ run }) => [run.counts.effects, run.progress, run.status, run.in_doubt],
    draw: effectsView,
  },
  calls: {
    label: "Calls",
    count: ({ run }) => run.counts.calls,
    state: ({ run }) => run.counts.calls,
    draw: callsView,
  },
  timeline: { label: "Timeline", state: ({ timeline }) => timeline.length, draw: timelineView },
  logs: { label: "Logs", state: ({ run }) => run.events, draw: logsView },
  source: { label: "Source", state: ({ page }) => page.query.line, draw: sourceView },
};

/** @param {Inspector} inspector */
function dataView({ run }) {
  if (!may("operator")) return withheld();
  const none = h(
    ".card",
    {},
    empty(
      "No output",
      h("p", {}, run.ended_at ? "Only a run that succeeds has one." : "The run has not ended."),
    ),
  );
  const hasOutput = run.status === "succeeded" || run.output !== null;
  return h(
    ".columns",
    {},
    valueBox("Input", run.inputs, { file: `${run.id}-input` }),
    hasOutput ? valueBox("Output", run.output, { file: `${run.id}-output` }) : none,
    run.fired_by &&
      (run.fired_by.event === null
        ? withheld("Events")
        : valueBox(run.fired_by.cut ? "Event, cut short" : "Event", run.fired_by.event, {
            file: `${run.id}-event`,
          })),
  );
}

/** @param {Inspector} inspector */
function artifactsView({ run }) {
  if (!may("operator")) return withheld("Artifacts");
  return later("artifacts", async () => {
    const artifacts = await read.artifacts(run.id);
    if (artifacts.length) return h(".card", {}, artifactList(run.id, artifacts));
    return empty("No artifacts", h("p", {}, "This run has kept no file."));
  });
}

/** @param {Inspector} inspector */
function effectsView({ run }) {
  if (!run.counts.effects) return empty("No writes", h("p", {}, "This run has changed nothing outside."));
  /** @param {number} offset @param {number} limit @returns {Promise<[EffectReport[], number]>} */
  const load = async (offset, limit) => {
    const { effects, total } = await read.effects(run.id, { offset, limit });
    return [effects, total];
  };
  return paged("effects", load, (shown) => h(".card.entries", {}, shown.map(effectEntry)));
}

/** @param {Inspector} inspector */
function callsView({ run }) {
  if (!run.counts.calls)
    return empty("No calls", h("p", {}, "This run has called no tool or HTTP endpoint."));
  /** @param {number} offset @param {number} limit @param {CallReport} [last] @returns {Promise<[CallReport[], number]>} */
  const load = async (offset, limit, last) => {
    const { calls, next } = await read.calls({ run: run.id, cursor: last?.cursor, limit });
    return [calls, next ? run.counts.calls : offset + calls.length];
  };
  return paged("calls", load, (shown) => h(".card.entries", {}, shown.map(callEntry)));
}

/** @param {Inspector} inspector */
function timelineView(inspector) {
  const { run, timeline } = inspector;
  if (!timeline.length) return h("p.muted", { "aria-busy": true }, "Loading…");
  /** @param {EventReport} entry */
  const draw = ({ at, text, level, step, ...where }) =>
    h(
      "li",
      { "data-level": level },
      h("time.mono.faint", { datetime: at, title: format.fullTime(at) }, format.clock(at)),
      step
        ? h("button.said", { onclick: () => inspector.pick(step, format.exactItemOf(where)) }, text)
        : h("strong.said", {}, text),
      h(
        "span.faint",
        {},
        at !== run.created_at && `+${format.duration((Date.parse(at) - Date.parse(run.created_at)) / 1000)}`,
      ),
    );
  return h(
    ".card",
    {},
    inPages(timeline, (shown) => h("ol.timeline", {}, shown.map(draw)), 500),
  );
}

/** @param {Inspector} inspector */
function logsView({ run }) {
  if (!may("operator")) return withheld("Logs");
  return later("logs", async () => {
    const chunks = await read.logs(run.id);
    return chunks.length
      ? logView(chunks, !run.ended_at)
      : empty("No logs", h("p", {}, "No step has written any."));
  });
}

/** @param {Inspector} inspector */
function sourceView({ run, page }) {
  return later(`source ${page.query.line}`, async () => {
    const version = await read.versionOf(run.id);
    const line = Number(page.query.line);
    const marks = { [line]: "chosen", [run.failure?.line ?? 0]: "failed" };
    const { text } = version;
    if (text === null) return withheld("Sources");
    const code = source(text, marks);
    if (line) setTimeout(() => code.children[line - 1]?.scrollIntoView({ block: "center" }));
    return card(
      h("span.mono", {}, version.path),
      iconButton("copy", "Copy the source", () => copy(text)),
      code,
    );
  });
}
