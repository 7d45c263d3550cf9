// From a changed text to a retry: test, backtest, save, publish. Where nothing may be saved, a patch.

import { backtestView } from "../backtests.js";
import { confirm } from "../dialogs.js";
import { h } from "../dom.js";
import { part } from "../drawing.js";
import { cannotRetry, openRetry } from "../run/again.js";
import { versionChanges } from "../source.js";
import * as ui from "../widgets.js";

/** @import { Child } from "types/dom" */
/** @import { CaseReport, EditReport } from "types/reports" */
/** @import { Edit, Trial } from "./edit.js" */

/** @type {ui.Tab[]} */
const TABS = [
  ["changes", "Changes"],
  ["tests", "Tests"],
  ["backtest", "Backtest"],
];

/** @param {Edit} edit */
export function finishingCard(edit) {
  return part("finishing", { tab: "changes", refusal: /** @type {unknown} */ (null) }, (memory, again) => {
    /** @param {() => Promise<unknown>} action @param {string} [tab] Where its result is shown. */
    const doing = (action, tab) => async () => {
      try {
        await action();
        Object.assign(memory, { refusal: null, tab: tab ?? memory.tab });
      } catch (refusal) {
        memory.refusal = refusal;
      }
      again();
    };
    /** @param {string} tab */
    const choose = (tab) => {
      memory.tab = tab;
      again();
    };
    const checked = edit.check.answer;
    const unsavable = checked?.unsavable;
    const faulty = edit.check.isCurrent && !!checked?.problems.length && "Mend its problems first.";
    const untestable =
      unsavable && "A test is a run of a saved version. Apply the patch, and use whyflow test.";
    return h(
      "section.card.editor-finish",
      { "aria-label": "Finish" },
      h(
        ".tools.pad",
        {},
        ui.button(
          "Test",
          doing(() => edit.test(), "tests"),
          { impossible: untestable || faulty },
        ),
        ui.button(
          "Backtest",
          doing(() => edit.playBack(), "backtest"),
          { impossible: faulty },
        ),
        checked && unsavable ? patchButtons(edit, checked, faulty) : saveButtons(edit, doing, faulty),
        h("span.muted", { role: "status" }, standing(edit)),
      ),
      ui.tabs(TABS, memory.tab, choose),
      !!memory.refusal && ui.problem(memory.refusal),
      h("div", { "data-key": memory.tab }, result(edit, memory.tab)),
    );
  });
}

/** @param {Edit} edit */
function standing({ version, isChanged, published }) {
  if (isChanged) return !!version && `Saved as v${version}.`;
  return !!published && `v${published} is live.`;
}

/**
 * @param {Edit} edit
 * @param {(action: () => Promise<unknown>) => () => Promise<void>} doing
 * @param {string | false} faulty
 */
function saveButtons(edit, doing, faulty) {
  const { run, version, workflow, isChanged, draft } = edit;
  const overtaken = edit.isOvertaken && "The live version has changed. Say above how to go on.";
  const unsaved = !version && "Save it first.";
  const isLive = version !== null && version === workflow.live;
  const next = isChanged ? (version ? "publish" : "save") : version !== run?.version && "retry";
  /** @param {string} step */
  const kind = (step) => (step === next ? "primary" : null);
  const note = h("input.grows", {
    "aria-label": "Note",
    placeholder: "What this version changes",
    maxlength: 2000,
    value: draft.note,
    oninput: (event) => edit.update({ note: event.currentTarget.value }),
  });
  const earlier = run?.failure?.actions.find((action) => action.kind === "retry")?.from_step;
  return [
    h(".editor-note", { "data-key": draft.base }, note),
    ui.button(
      "Save",
      doing(() => edit.save()),
      {
        kind: kind("save"),
        impossible: overtaken || faulty || (!isChanged && "Nothing has changed."),
      },
    ),
    ui.button("Publish…", () => version && askToPublish(edit, version), {
      kind: kind("publish"),
      impossible: overtaken || unsaved || (isLive && `v${version} is live already.`),
    }),
    run?.failure &&
      ui.button("Retry the run…", () => openRetry(run, earlier, false, version), {
        kind: kind("retry"),
        symbol: "retry",
        impossible: cannotRetry(run) || unsaved,
      }),
  ];
}

/** @param {Edit} edit @param {number} version */
function askToPublish(edit, version) {
  const { live } = edit.workflow;
  const lines = [
    `Triggers and starts by name will use v${version}${live ? ` in place of v${live}` : ""}. Its tests run first.`,
    `Its file stays as it is. Until ${edit.check.answer?.path} has this edit too, publishing that takes --drop-edits.`,
  ];
  confirm(`Make v${version} live?`, lines, `Make v${version} live`, () => edit.publish(version));
}

/** @param {Edit} edit @param {EditReport} checked @param {string | false} faulty */
function patchButtons(edit, checked, faulty) {
  const [patch, workflow] = [checked.patch ?? "", checked.workflow];
  const unchecked = !(edit.check.isCurrent && !edit.check.fault) && "It is still being checked.";
  const impossible = faulty || unchecked || (!patch && "Nothing has changed.");
  const download = () => {
    const href = URL.createObjectURL(new Blob([patch]));
    h("a", { href, download: `${workflow}.patch` }).click();
    URL.revokeObjectURL(href);
  };
  return [
    ui.button("Download the patch", download, { kind: "primary", symbol: "download", impossible }),
    ui.button("Copy the patch", () => ui.copy(patch), { symbol: "copy", impossible }),
    ui.command(`git apply ${workflow}.patch`),
  ];
}

/** @param {Edit} edit @param {string} tab */
function result(edit, tab) {
  /** @template Found @param {Trial<Found> | null} trial @param {(found: Found) => Child} view @param {string} hint */
  const tried = (trial, view, hint) =>
    trial
      ? [
          trial.text !== edit.draft.text && h("p.pad", {}, ui.tag("for an earlier text", "warn")),
          view(trial.found),
        ]
      : h("p.pad.muted", {}, hint);
  if (tab === "tests")
    return tried(edit.tests, testList, "Test runs its tests, which touch nothing outside.");
  if (tab === "backtest")
    return tried(edit.backtest, backtestView, "Backtest plays its last 100 live runs through this text.");
  const changes = edit.check.answer?.changes;
  if (changes && !changes.same) return versionChanges(changes);
  return h(
    "p.pad.muted",
    {},
    changes ? `It is the same as v${edit.draft.base}.` : "Shown when it has no problems.",
  );
}

/** @param {CaseReport[]} cases */
function testList(cases) {
  if (!cases.length) return h("p.pad.muted", {}, "It has no tests.");
  const rows = cases.map(({ name, passed, run, mismatches }) =>
    h(
      "li",
      {},
      passed ? ui.badge("succeeded", "Passed") : ui.badge("failed"),
      h(
        "div",
        {},
        h("strong", {}, name),
        mismatches.map((text) => h("p.prose", {}, text)),
      ),
      h(".tools", {}, run && ui.runLink(run)),
    ),
  );
  return h("ul.findings", { "aria-label": "Tests" }, rows);
}
