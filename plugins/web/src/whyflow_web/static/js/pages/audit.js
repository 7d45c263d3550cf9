// The audit record: who changed or revealed what.

import { path } from "../api.js";
import { dialog } from "../dialogs.js";
import { add, h } from "../dom.js";
import { cell, Feed } from "../feed.js";
import * as format from "../format.js";
import * as read from "../read.js";
import { valueBox } from "../values.js";
import { empty, iconButton, runLink, searchBox, select, TIMES, tag, toastError } from "../widgets.js";

/** @import { AuditEntry } from "types/reports" */
/** @import { Query } from "../api.js" */
/** @import { Page } from "../router.js" */

const SEARCHES = { by: "Person or token", action: "Action", workflow: "Workflow", run: "Run id" };

/** @param {Page} page @returns {Promise<undefined>} */
export async function auditPage(page) {
  const filters = () => {
    const { by, action, workflow, run, since } = page.query;
    return { by, action: action?.replaceAll(" ", "_"), workflow, run, since };
  };
  /** @type {Feed<AuditEntry>} */
  const feed = new Feed(page, {
    kind: "audit",
    head: ["When", "Who", "Action", "What", "Of", ""],
    load: (paging) => read.audit({ ...filters(), ...paging }).then(({ entries, next }) => [entries, next]),
    draw: cells,
    address: () => null,
    nothing: () => empty("No entries", h("p", {}, "Each filter takes a whole name or id.")),
  });
  /** @param {Query} changes */
  const filter = (changes) => {
    page.remember(changes);
    feed.reset().catch(toastError);
  };
  const searches = Object.entries(SEARCHES).map(([name, label]) =>
    searchBox(label, page.query[name], (text) => filter({ [name]: text })),
  );
  const times = select("Time", TIMES, page.query.since, (since) => filter({ since }));
  page.title = "Audit";
  add(
    page.root,
    h(".title", {}, h("h1", {}, "Audit"), h("span.muted", {}, "Who changed or revealed what")),
    h(".filters", {}, h(".tools", {}, searches, times)),
    feed.element,
  );
  await feed.open();
  page.poll(() => feed.refresh(), 5);
}

/** @param {AuditEntry} entry */
function cells({ at, by, action, text, workflow, run, detail }) {
  const showDetail = () =>
    dialog(format.capital(format.words(action)), [h("p.prose", {}, text), valueBox("Detail", detail)]);
  return [
    cell("age", h("time", { datetime: at }, format.fullTime(at))),
    cell("name", h("strong", {}, by)),
    cell("status", tag(format.words(action))),
    cell("why", h("span", { title: text }, text)),
    cell(
      "maker",
      workflow && h("a", { href: path`/workflows/${workflow}` }, workflow),
      " ",
      run && runLink(run),
    ),
    cell("time", Object.keys(detail ?? {}).length > 0 && iconButton("braces", "Detail", showDetail)),
  ];
}
