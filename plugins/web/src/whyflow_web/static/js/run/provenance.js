// Where a value that a step received came from.

import { dialog } from "../dialogs.js";
import { h, targetOf } from "../dom.js";
import * as format from "../format.js";
import { inPages, later } from "../loading.js";
import * as read from "../read.js";
import { tree } from "../values.js";
import { runLink, tag } from "../widgets.js";

/** @import { Hop } from "types/reports" */
/** @import { Inspector } from "../pages/run.js" */

const LEADING_ON = ["passed", "computed"];
const DEEPEST = 6;

/** @param {Inspector} inspector @param {string} step @param {string} path Empty for all that it received. */
export function openProvenance(inspector, step, path) {
  const { run, item } = inspector;
  /** @param {Hop} hop */
  const entry = (hop) => {
    const place = { step: hop.step, item: format.itemOf(hop) };
    /** @param {Event} event */
    const open = (event) => {
      targetOf(event).closest("dialog")?.close();
      inspector.pick(place.step, place.item);
    };
    const where =
      hop.run === run.id
        ? hop.step && h("button.link", { onclick: open }, format.placeOf(hop))
        : [hop.workflow, runLink(hop.run, place)];
    return h(
      ".read.hop",
      { style: { "--depth": Math.min(hop.depth, DEEPEST) } },
      h(
        ".tools",
        {},
        tag(hop.kind, LEADING_ON.includes(hop.kind) ? "quiet" : "accent"),
        where,
        h("span.faint", {}, hop.line !== null && `line ${hop.line}`),
      ),
      h("p.prose", {}, hop.text),
      hop.present && tree(hop.value),
    );
  };
  const load = async () => {
    const { hops, partial } = await read.source(run.id, step, { item, path: path || "@" });
    return [
      inPages(hops, (shown) => h(".entries", {}, shown.map(entry))),
      partial && h("p.muted", {}, "The way back is too long to show whole."),
    ];
  };
  dialog(`Where ${format.glimpse(path, 60) || "it"} came from`, later("source", load));
}
