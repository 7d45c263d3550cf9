// The call log.

import { path } from "../api.js";
import { add, h } from "../dom.js";
import { cell, Feed } from "../feed.js";
import * as format from "../format.js";
import * as read from "../read.js";
import { ago, badge, checkbox, empty, runLink, searchBox, tag, toastError } from "../widgets.js";

/** @import { ListedCall } from "types/api" */
/** @import { CallReport } from "types/reports" */
/** @import { Query } from "../api.js" */
/** @import { Page } from "../router.js" */

/** @param {CallReport} call */
export const callAddress = (call) => path`/calls/${call.id}`;

/** @param {CallReport} call */
export function callName(call) {
  if (call.tool)
    return call.connection && !call.tool.includes(".") ? `${call.connection}.${call.tool}` : call.tool;
  return call.connection ?? call.step_type;
}

/** @param {CallReport} call */
export function callOutcome(call) {
  if (!call.sent) return badge("not_sent");
  return badge(call.failure ? "failed" : "succeeded", `${call.status ?? format.words(call.failure ?? "OK")}`);
}

/** @param {CallReport} call */
export const callTarget = (call) =>
  call.sent ? [call.method, call.url].filter(Boolean).join(" ") : (call.reason ?? failureWords(call));

/**
 * For those who may not read the reason, which quotes arguments.
 * @param {CallReport} call
 */
export const failureWords = (call) => format.capital(format.words(call.failure ?? ""));

/** @param {Page} page @returns {Promise<undefined>} */
export async function callsPage(page) {
  const filters = () => ({ tool_has: page.query.tool, run_has: page.query.run, failed: page.query.failed });
  /** @type {Feed<ListedCall>} */
  const feed = new Feed(page, {
    kind: "calls",
    head: ["Result", "Call", "Request", "Made by", "When", "Time"],
    load: (paging) => read.calls({ ...filters(), ...paging }).then(({ calls, next }) => [calls, next]),
    cursorOf: (call) => call.cursor,
    draw: (call) => callCells(call),
    address: (call) => callAddress(call),
    nothing: () =>
      empty("No calls", h("p", {}, "Every attempt to call a tool or an HTTP endpoint is listed here.")),
  });
  /** @param {Query} changes */
  const filter = (changes) => {
    page.remember(changes);
    feed.reset().catch(toastError);
  };
  /** @param {string} name @param {string} label */
  const search = (name, label) => searchBox(label, page.query[name], (text) => filter({ [name]: text }));
  const failedOnly = checkbox("Failed only", Boolean(page.query.failed), (failed) => filter({ failed }));
  page.title = "Calls";
  add(
    page.root,
    h(".title", {}, h("h1", {}, "Calls")),
    h(
      ".filters",
      {},
      h(".tools", {}, search("tool", "Tool or connection"), search("run", "Run id"), failedOnly),
    ),
    feed.element,
  );
  await feed.open();
  page.poll(() => feed.refresh(), 3);
}

/** @param {CallReport} call */
function callCells(call) {
  return [
    cell("status", callOutcome(call)),
    cell(
      "name",
      h("a", { href: callAddress(call) }, callName(call)),
      call.attempt > 1 && tag(`attempt ${call.attempt}`),
    ),
    cell("why", h(call.sent ? "span.mono" : "span", { title: call.reason }, callTarget(call))),
    cell(
      "maker",
      `${call.workflow} › ${format.placeOf(call)} `,
      runLink(call.run, { step: call.step, item: format.itemOf(call) }),
    ),
    cell("age", ago(call.at)),
    cell("time", call.sent && format.duration(call.seconds)),
  ];
}
