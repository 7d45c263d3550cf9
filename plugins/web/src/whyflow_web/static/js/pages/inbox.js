// Everything that needs a person.

import { may } from "../api.js";
import { add, h } from "../dom.js";
import { redraw } from "../drawing.js";
import { count } from "../format.js";
import * as read from "../read.js";
import { RequestList } from "../run/request_list.js";
import { empty } from "../widgets.js";

/** @import { Page } from "../router.js" */

const SHOWN = 100;

function nothing() {
  const what = may("viewer")
    ? "Approvals, questions, writes in doubt and held runs"
    : "Approvals and questions for you";
  return empty("Nothing needs you", h("p", {}, `${what} show up here.`));
}

/** @param {Page} page @returns {Promise<undefined>} */
export async function inboxPage(page) {
  const [summary, end] = [h("span.muted"), h("div")];
  const list = new RequestList(SHOWN, refresh);

  async function refresh() {
    const pending = await read.pending();
    list.update(pending);
    redraw(summary, pending.length, () =>
      pending.length ? `${count(pending.length, "thing needs", "things need")} a person` : "All done",
    );
    redraw(end, [pending.length, list.unshown], () =>
      list.unshown
        ? h("p.pad.muted", {}, `${count(list.unshown, "more follows", "more follow")} these.`)
        : !pending.length && nothing(),
    );
  }

  page.title = "Inbox";
  page.root.classList.add("narrow");
  add(page.root, h(".title", {}, h("h1", {}, "Inbox"), summary), list.element, end);
  await refresh();
  page.poll(refresh, 2);
}
