// One call, with a card for each attempt.

import { may } from "../api.js";
import { add, h } from "../dom.js";
import * as format from "../format.js";
import * as read from "../read.js";
import { scalar, valueBox } from "../values.js";
import { button, copy, facts, row, runAddress, runLink, table, tag, withheld } from "../widgets.js";
import { callAddress, callName, callOutcome, callTarget, failureWords } from "./calls.js";

/** @import { CallReport } from "types/reports" */
/** @import { Page } from "../router.js" */

/** @param {Page} page @param {string} id @returns {Promise<undefined>} */
export async function callPage(page, id) {
  const call = await read.call(id);
  const { curl } = call;
  const step = h(
    "a",
    { href: runAddress(call.run, { step: call.step, item: format.itemOf(call) }) },
    format.placeOf(call),
  );
  page.title = callName(call);
  add(
    page.root,
    h("nav.crumbs", {}, h("a", { href: "/calls" }, "Calls"), h("span.mono", {}, call.id)),
    h(
      ".title",
      {},
      h("h1", {}, callName(call)),
      callOutcome(call),
      call.mode === "test" && tag("test", "busy"),
      h(".tools", {}, curl && button("Copy as curl", () => copy(curl), { symbol: "copy" })),
    ),
    h("p.lead.mono", {}, call.sent && callTarget(call)),
    facts([
      ["Attempt", `${call.attempts.findIndex((each) => each.id === call.id) + 1} of ${call.attempts.length}`],
      ["Failure", call.failure && h("code", {}, call.failure)],
      ["When", format.fullTime(call.at)],
      ["Took", call.sent && format.duration(call.seconds)],
      ["Workflow", `${call.workflow} v${call.version}`],
      ["Run", runLink(call.run)],
      [call.step_type === "agent" ? (call.parent ? "Sub-agent" : "Agent") : "Step", step],
      ["Parent run", call.parent && runLink(call.parent)],
      ["Started by", call.by ?? format.words(call.trigger)],
      ["On behalf of", call.on_behalf_of],
    ]),
    h(
      ".stack",
      {},
      call.attempts.map((each, at) => attemptCard(each, at + 1, each.id === call.id)),
    ),
  );
}

/** @param {CallReport} call @param {number} number @param {boolean} chosen */
function attemptCard(call, number, chosen) {
  const title = h(
    "h2",
    {},
    chosen ? `Attempt ${number}` : h("a", { href: callAddress(call) }, `Attempt ${number}`),
  );
  const when = [format.clock(call.at), call.sent && format.duration(call.seconds)]
    .filter(Boolean)
    .join(" · ");
  const maker = call.parent && h("span.muted", {}, `by ${call.workflow}`);
  const header = h("header", {}, title, callOutcome(call), maker, h(".tools.muted", {}, when));
  const reason = call.sent ? call.reason && h("p.prose", {}, call.reason) : whyNotSent(call);
  return h(
    "section.card.attempt",
    { "aria-current": chosen },
    header,
    h(".pad.stack", {}, reason, bodies(call)),
  );
}

/** @param {CallReport} call */
function whyNotSent(call) {
  const faults = (call.faults ?? []).map((fault) =>
    row(h("code", {}, fault.parameter), fault.expected, h("span.mono", {}, scalar(fault.given ?? null))),
  );
  return h(
    ".note",
    { "data-tone": "bad" },
    h("h3", {}, "Why it was not sent"),
    h("p.prose", {}, call.why_not_sent ?? failureWords(call)),
    !call.why_not_sent && withheld("The particulars"),
    faults.length > 0 && table(["Parameter", "Expected", "Given"], faults),
  );
}

/** @param {CallReport} call */
function bodies(call) {
  if (!may("admin")) return withheld("Bodies");
  /** @type {[string, unknown][]} */
  const parts = [
    ["Arguments", call.arguments],
    ["Request", call.request],
    ["Response", call.response],
  ];
  const boxes = parts
    .filter(([, value]) => value !== null)
    .map(([title, value]) => valueBox(title, value, { file: `${call.id}-${title}` }));
  return boxes.length
    ? h(".columns", {}, boxes)
    : h("p.muted", {}, "Neither the request nor the response had a body.");
}
