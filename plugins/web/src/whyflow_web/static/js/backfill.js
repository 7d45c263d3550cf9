// Running a schedule's past times: the days, the plan, and the start.

import { path, post, withQuery } from "./api.js";
import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { known } from "./known.js";
import { inPages } from "./loading.js";
import { go } from "./router.js";
import { planner } from "./run/planner.js";
import * as ui from "./widgets.js";

/** @import { BackfillPlan, BackfillTime, WorkflowReport } from "types/reports" */

/** @param {number} days */
const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 10);

function form() {
  /** @param {string} name @param {string} label */
  const box = (name, label) => h("label.check", {}, h("input", { type: "checkbox", name }), label);
  return [
    h(
      ".columns",
      {},
      ui.field("First day", h("input", { type: "date", name: "from", value: daysAgo(7) })),
      ui.field("Last day", h("input", { type: "date", name: "to", value: daysAgo(1) })),
      ui.field(
        "Runs at a time",
        h("input", { type: "number", name: "parallel", min: 1, max: 100, value: 1 }),
      ),
      h("div", {}, box("newest_first", "Newest first"), box("again", "Also the times that succeeded")),
    ),
  ];
}

/** @param {Element} form */
function choices(form) {
  /** @param {string} name */
  const input = (name) => known([...form.querySelectorAll("input")].find((each) => each.name === name));
  return {
    from: input("from").value,
    to: input("to").value,
    parallel: Number(input("parallel").value),
    newest_first: input("newest_first").checked,
    again: input("again").checked,
  };
}

/** @param {BackfillPlan} plan */
function planView({ version, times }) {
  /** @param {BackfillTime} time */
  const entry = ({ scheduled_for: at, date, state, earlier, starts }) =>
    h(
      ".entry",
      { "data-key": at },
      ui.tag(starts ? "runs" : "left out", starts ? "busy" : "quiet"),
      h("strong", {}, date),
      h(
        "span.grows.muted",
        { title: format.fullTime(at) },
        `${format.words(state)} · ${format.fullTime(at)}`,
      ),
      earlier && ui.runLink(earlier),
    );
  const starting = times.filter((time) => time.starts).length;
  return [
    h(
      "p",
      {},
      `It starts ${format.count(starting, "live run")} of v${version}, for ${format.count(times.length, "time")}.`,
    ),
    inPages(times, (shown) => h(".entries.capped", {}, shown.map(entry))),
  ];
}

/** @param {WorkflowReport} workflow */
export function openBackfill({ name, live }) {
  const address = path`/workflows/${name}/backfill`;
  const content = planner({
    address: `${address}-plan`,
    label: "Start the backfill",
    form: async () => form(),
    choices,
    view: planView,
    async start(body) {
      await post(address, body, { live });
      await go(withQuery("/runs", { workflow: name }));
    },
  });
  dialog(`Backfill ${name}`, content);
}
