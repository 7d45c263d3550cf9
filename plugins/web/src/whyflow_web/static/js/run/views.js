// The tabs of a run. Each is drawn again when its `state` changes.

import { get, may, path } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { source } from "../source.js";
import { valueBox } from "../values.js";
import { card, copy, empty, iconButton, inPages, later, paged, withheld } from "../widgets.js";
import { callEntry, effectEntry, logView } from "./records.js";

export const VIEWS = {
  overview: { label: "Overview" },
  data: { label: "Input and output", state: ({ run }) => run.ended_at, draw: dataView },
  effects: {
    label: "Effects",
    state: ({ run }) => [run.counts.effects, run.progress, run.status, run.in_doubt],
    draw: effectsView,
  },
  calls: { label: "Calls", state: ({ run }) => run.counts.calls, draw: callsView },
  timeline: { label: "Timeline", state: ({ timeline }) => timeline.length, draw: timelineView },
  logs: { label: "Logs", state: ({ run }) => run.events, draw: logsView },
  source: { label: "Source", state: ({ page }) => page.query.line, draw: sourceView },
};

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
  );
}

function effectsView({ run, address }) {
  if (!run.counts.effects) return empty("No writes", h("p", {}, "This run has changed nothing outside."));
  const list = h(".card.entries");
  const page = async (offset) => {
    const { effects, total } = await get(`${address}/effects`, { offset });
    return [effects.map(effectEntry), total];
  };
  return later(async () => [list, await paged(list, page)]);
}

function callsView({ run }) {
  if (!run.counts.calls)
    return empty("No calls", h("p", {}, "This run has called no tool or HTTP endpoint."));
  const list = h(".card.entries");
  let cursor = null;
  const page = async (offset) => {
    const { calls, next } = await get("/calls", { run: run.id, cursor, limit: 100 });
    cursor = next;
    return [calls.map(callEntry), next ? run.counts.calls : offset];
  };
  return later(async () => [list, await paged(list, page)]);
}

function timelineView(inspector) {
  const { run, timeline } = inspector;
  const draw = ({ at, text, level, step, item }) =>
    h(
      "li",
      { "data-level": level },
      h("time.mono.faint", { datetime: at, title: format.fullTime(at) }, format.clock(at)),
      step
        ? h("button.said", { onclick: () => inspector.pick(step, item) }, text)
        : h("strong.said", {}, text),
      h(
        "span.faint",
        {},
        at !== run.created_at && `+${format.duration((Date.parse(at) - Date.parse(run.created_at)) / 1000)}`,
      ),
    );
  return h(".card", {}, inPages(timeline, draw, h("ol.timeline"), undefined, 500));
}

function logsView({ address }) {
  if (!may("operator")) return withheld("Logs");
  return later(async () => {
    const chunks = await get(`${address}/logs`);
    return chunks.length ? logView(chunks) : empty("No logs", h("p", {}, "No step has written any."));
  });
}

function sourceView({ run, page }) {
  if (!may("operator")) return withheld("Sources");
  return later(async () => {
    const version = await get(path`/workflows/${run.workflow}/versions/${run.version}`);
    const marks = { [page.query.line]: "chosen", [run.failure?.line]: "failed" };
    const code = source(version.text, marks);
    if (page.query.line)
      setTimeout(() => code.children[page.query.line - 1]?.scrollIntoView({ block: "center" }));
    return card(
      h("span.mono", {}, version.path),
      iconButton("copy", "Copy the source", () => copy(version.text)),
      code,
    );
  });
}
