// Undoing a run: the plan, how far it has come, and the card for what is left to a person.

import { ask, lacks, may, path, post } from "../api.js";
import { dialog } from "../dialogs.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { inPages } from "../loading.js";
import * as ui from "../widgets.js";
import { choice, planner } from "./planner.js";

/** @import { BriefRun } from "types/api" */
/** @import { PlannedUndo, UndoneWrite, UndoPlan, UndoReport } from "types/reports" */
/** @import { Inspector } from "../pages/run.js" */
/** @import { Card, Means, Request } from "./requests.js" */

/** @type {Record<string, [string, ui.Tone]>} */
const FATES = {
  undo: ["undo", "busy"],
  done: ["undone by hand", "good"],
  leave: ["leave", "quiet"],
  blocked: ["blocked", "warn"],
  stays: ["stays", "quiet"],
};

/** @type {ui.Choice[]} */
const WAYS = [
  ["", "Undo it"],
  ["done", "I have undone it by hand"],
  ["leave", "Let it stay"],
];

// More writes than this are settled together.
const MOST_CHOICES = 20;
const ALL = "All of them";

/** @param {BriefRun} run */
export const cannotUndo = (run) =>
  lacks("publisher") ||
  (!run.ended_at && "Only a run that has ended can be undone.") ||
  (run.parent && "A child is undone through its topmost parent.");

/** @param {UndoPlan} plan */
function planView({ run, writes, undo_count: undos }) {
  /** @param {PlannedUndo} write */
  const entry = (write) =>
    h(
      ".read",
      {},
      h(
        ".tools",
        {},
        ui.tag(...FATES[write.fate]),
        h("strong", {}, format.placeOf(write)),
        write.run !== run && ["in ", ui.runLink(write.run)],
      ),
      (write.fate !== "undo" || write.users.length > 0) && h("p.muted", {}, write.text),
    );
  return [
    h("p", {}, undos ? `It undoes ${format.count(undos, "write")}, last first.` : "It sends nothing."),
    inPages(writes, (shown) => h(".entries.capped", {}, shown.map(entry))),
  ];
}

/**
 * The names of the writes that wait for a person, each of which gets a choice.
 * @param {string} address
 */
async function owedNames(address) {
  /** @type {UndoPlan} */
  const { writes } = await ask(address, { pending: true });
  return [...new Set(writes.flatMap(({ name, fate }) => (name && fate !== "stays" ? [name] : [])))];
}

/**
 * With `first`, it is about only what an earlier undo left, and that is the way chosen for the first write.
 * @param {string} run
 * @param {() => Promise<unknown>} refresh
 * @param {"" | "done" | "leave"} [first]
 */
export function openUndo(run, refresh, first) {
  const [address, pending] = [path`/runs/${run}/undo`, first !== undefined];
  /** @type {string[] | undefined} */
  let names = pending ? undefined : [];
  /** @param {Element} form @param {string} way */
  const chosen = (form, way) =>
    (names ?? []).filter((name) => choice(form, name) === way).map((name) => (name === ALL ? "all" : name));
  const content = planner({
    address: `${address}-plan`,
    label: pending ? "Go on with the undo" : "Undo the writes",
    async form() {
      names ??= await owedNames(`${address}-plan`);
      if (names.length > MOST_CHOICES) names = [names[0], ALL];
      return names.map((name, at) => ui.field(name, ui.select(name, WAYS, at ? "" : first)));
    },
    choices: (form) => ({ pending, done: chosen(form, "done"), leave: chosen(form, "leave") }),
    view: planView,
    async start(body) {
      await post(address, body);
      element.close();
      await refresh();
    },
  });
  const element = dialog(`Undo run ${run}`, content);
}

/** @param {Request} wait @param {Means} means @returns {Card} */
export function owedCard(wait, { refresh }) {
  /** @param {string} label @param {"" | "done" | "leave"} way */
  const opener = (label, way) =>
    ui.button(label, () => openUndo(wait.run, refresh, way), { kind: way ? null : "primary" });
  const mayGoOn = may("publisher") && wait.actions.some(({ kind }) => kind === "undo");
  return {
    title: "An undo is unfinished",
    body: h("p.prose", {}, wait.text),
    buttons: mayGoOn && [
      opener("Go on…", ""),
      opener("Undone by hand…", "done"),
      opener("Let it stay…", "leave"),
    ],
  };
}

/** @type {Record<string, string>} The status whose look each has. */
const LOOKS = {
  under_way: "running",
  done: "done",
  unfinished: "held",
  owed: "held",
  to_come: "queued",
  left: "skipped",
};

/** @param {Inspector} inspector @param {UndoReport} undo */
export function undoProgress(inspector, undo) {
  /** @param {string} state */
  const badge = (state) => ui.badge(LOOKS[state] ?? state, format.capital(format.words(state)));
  /** @param {UndoneWrite} write */
  const entry = (write) => {
    const open = () => inspector.pick(write.undo ?? write.step, format.itemOf(write));
    return h(
      ".entry",
      { "data-key": `${format.placeOf(write)} ${write.entry} ${write.other_run}` },
      badge(write.state),
      h("button.link.grows", { onclick: open }, format.placeOf(write)),
      write.other_run && ui.runLink(write.other_run),
    );
  };
  const counts = Object.entries({ undone: undo.undone, left: undo.left, owed: undo.owed })
    .filter(([, amount]) => amount)
    .map(([name, amount]) => `${format.number(amount)} ${name}`);
  return ui.card(
    "Undo",
    [h("span.muted", {}, counts.join(" · ")), badge(undo.status)],
    undo.writes.length
      ? h(".entries.capped.bare", {}, undo.writes.map(entry))
      : h("p.pad.muted", {}, undo.text),
  );
}
