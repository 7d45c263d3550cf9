// The list of workflows.

import { path } from "../api.js";
import { add, h } from "../dom.js";
import { cell, Feed } from "../feed.js";
import { words } from "../format.js";
import * as read from "../read.js";
import { ago, badge, command, empty, runAddress, tag } from "../widgets.js";

/** @import { WorkflowReport } from "types/reports" */
/** @import { Page } from "../router.js" */

/** @param {WorkflowReport} workflow */
const address = (workflow) => path`/workflows/${workflow.name}`;

/** @param {Page} page @returns {Promise<undefined>} */
export async function workflowsPage(page) {
  /** @type {Feed<WorkflowReport & { id: string }>} */
  const feed = new Feed(page, {
    kind: "workflows",
    head: ["Workflow", "Description", "Project", "Triggers", "Last live run"],
    load: async () => [(await read.workflows()).map((each) => ({ ...each, id: each.name })), null],
    draw: cells,
    address,
    nothing: () =>
      empty(
        "No workflows yet",
        h("p", {}, "A workflow is listed once it has run or been published."),
        command("whyflow publish FILE"),
      ),
  });
  page.title = "Workflows";
  add(page.root, h(".title", {}, h("h1", {}, "Workflows")), feed.element);
  await feed.open();
  page.poll(() => feed.refresh(), 5);
}

/** @param {WorkflowReport} workflow */
function cells(workflow) {
  const { live, latest, last_run: last } = workflow;
  const versions = [
    live !== null && tag(`v${live} live`, "accent"),
    latest !== live && tag(`v${latest}`, "quiet", "The latest version, which is not live"),
    !workflow.enabled && tag("disabled", "warn"),
  ];
  return [
    cell("name", h("a", { href: address(workflow) }, workflow.name), versions),
    cell("why", h("span", { title: workflow.description }, workflow.description)),
    cell("project", workflow.project),
    cell("trigger", [...new Set(workflow.triggers)].map(words).join(", ")),
    cell(
      "last",
      last && [
        h("a", { href: runAddress(last.id) }, last.status && badge(last.status)),
        ago(last.created_at),
      ],
    ),
  ];
}
