// The call log.

import { get, path } from "../api.js";
import { add, h } from "../dom.js";
import { cell, Feed } from "../feed.js";
import * as format from "../format.js";
import { ago, badge, checkbox, empty, runLink, tag, toast } from "../widgets.js";

export const callAddress = (call) => path`/calls/${call.id}`;

export function callName(call) {
  if (call.tool)
    return call.connection && !call.tool.includes(".") ? `${call.connection}.${call.tool}` : call.tool;
  return call.connection ?? call.step_type;
}

export function callOutcome(call) {
  if (!call.sent) return badge("not_sent");
  return badge(call.failure ? "failed" : "succeeded", `${call.status ?? format.words(call.failure ?? "OK")}`);
}

export const callTarget = (call) => [call.method, call.url].filter(Boolean).join(" ");

export async function callsPage(page) {
  const filters = () => ({ tool: page.query.tool, run: page.query.run, failed: page.query.failed });
  const feed = new Feed(page, {
    kind: "calls",
    head: ["Result", "Call", "Request", "Made by", "When", "Time"],
    load: (paging) => get("/calls", { ...filters(), ...paging }).then(({ calls, next }) => [calls, next]),
    cursorOf: (call) => call.cursor,
    draw: callCells,
    address: callAddress,
    nothing: () =>
      empty("No calls", h("p", {}, "Every attempt to call a tool or an HTTP endpoint is listed here.")),
  });
  const filter = (changes) => {
    page.remember(changes);
    feed.reset().catch((error) => toast(error.message));
  };
  const search = (name, label) => {
    const onchange = (event) => filter({ [name]: event.target.value.trim() });
    return h("input", {
      type: "search",
      "aria-label": label,
      placeholder: label,
      value: page.query[name],
      onchange,
    });
  };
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
  await feed.reset();
  page.poll(() => feed.refresh(), 3);
}

function callCells(call) {
  return [
    cell("status", callOutcome(call)),
    cell(
      "name",
      h("a", { href: callAddress(call) }, callName(call)),
      call.attempt > 1 && tag(`attempt ${call.attempt}`),
    ),
    cell(
      "why",
      h(call.sent ? "span.mono" : "span", { title: call.reason }, call.sent ? callTarget(call) : call.reason),
    ),
    cell(
      "maker",
      `${call.workflow} › ${format.place(call.step, call.item)} `,
      runLink(call.run, { step: call.step, item: call.item }),
    ),
    cell("age", ago(call.at)),
    cell("time", call.sent && format.duration(call.seconds)),
  ];
}
