// Retry and rerun. Each shows its plan, and asks if that would send a write again.

import { caller, lacks, may, path, post } from "../api.js";
import { dialog } from "../dialogs.js";
import { h } from "../dom.js";
import { isContainer, number } from "../format.js";
import { fields, typedFields } from "../forms.js";
import * as read from "../read.js";
import { go } from "../router.js";
import { field, runAddress, select, tag } from "../widgets.js";
import { choice, planner } from "./planner.js";

/** @import { BriefRun } from "types/api" */
/** @import { InputDefinition, PlanReport, Summary, VersionEntry } from "types/reports" */
/** @import { Choice, Tone } from "../widgets.js" */

/** @param {string} mode @param {boolean} isLive */
export const cannotStart = (mode, isLive) =>
  lacks(mode === "test" ? "operator" : isLive ? "publisher" : "admin");

/** @param {BriefRun} run */
const gone = (run) => run.workflow_deleted_at && "Its workflow has been deleted.";

/** @param {BriefRun} run */
export const cannotRerun = (run) => lacks("operator") || gone(run);

/** @param {BriefRun} run */
export function cannotRetry(run) {
  return (
    cannotStart(run.mode, true) || (!run.ended_at && "Only a run that has ended can be retried.") || gone(run)
  );
}

/** @param {string} workflow @param {BriefRun | null} run @param {string | number} chosen */
export async function versionField(workflow, run, chosen) {
  // A token with projects may know a child's workflow only through its run.
  const onlyOwn = run?.parent && caller().projects && !run.live_version;
  const versions = onlyOwn ? [await read.versionOf(run.id)] : await read.versions(workflow);
  /** @param {VersionEntry} version */
  const label = ({ version, live, note }) =>
    [`v${version}`, version === run?.version && "this run's", live && "live", note]
      .filter(Boolean)
      .join(" · ");
  /** @type {Choice[]} */
  const choices = versions.map((each) => [each.version, label(each)]);
  if (may("admin")) choices.push(["latest", "The file as it is now"]);
  // The file lacks what was edited in these pages, so only a person may prefer it to such a version.
  const edit = versions.find(({ version, edit_of }) => edit_of && version === run?.version);
  return field("Version", select("Version", choices, chosen === "latest" && edit ? edit.version : chosen));
}

/** @param {Element} form */
export function chosenVersion(form) {
  const chosen = choice(form, "Version");
  return chosen === "latest" ? chosen : Number(chosen);
}

/**
 * The run's own version, unless a publish has replaced it, or the caller may only start the live one.
 * @param {BriefRun} run
 */
function usualVersion(run) {
  const replaced = run.mode === "live" && (run.live_version ?? 0) > run.version;
  return ((replaced || cannotStart(run.mode, false)) && run.live_version) || run.version;
}

/** @param {BriefRun} run @param {"retry" | "rerun"} kind @param {object} expected */
function planned(run, kind, expected) {
  const address = path`/runs/${run.id}/${kind}`;
  return {
    address: `${address}-plan`,
    label: `Start the ${kind}`,
    view: planView,
    /** @param {object} body */
    async start(body) {
      /** @type {Summary} */
      const started = await post(address, body, expected);
      await go(runAddress(started.id));
    },
  };
}

/**
 * `mended` says that the fault lies in the file, so that the newest version that may be run is the likeliest.
 * @param {BriefRun} run
 * @param {string | null} [from]
 * @param {boolean} [mended]
 * @param {number | null} [version] The one to offer first, if that is known.
 */
export function openRetry(run, from = null, mended = false, version = null) {
  // A newer live version may be an edit, which the file lacks.
  const live = run.live_version ?? 0;
  const newer = may("admin") && live <= run.version ? "latest" : Math.max(live, usualVersion(run));
  /** @type {Choice[]} */
  const steps = run.steps.map(({ id }) => [id, id]);
  steps.unshift(["", "Where it stopped, keeping all that succeeded"]);
  const content = planner({
    ...planned(run, "retry", { live_version: run.live_version, retries: run.retries }),
    form: async () =>
      h(
        ".columns",
        {},
        field("From", select("From", steps, from)),
        await versionField(run.workflow, run, version ?? (mended ? newer : usualVersion(run))),
      ),
    choices: (form) => ({ from_step: choice(form, "From") || null, version: chosenVersion(form) }),
    advice: startEarlier,
  });
  dialog(`Retry ${run.workflow}`, content);
}

/** @param {import("../api.js").Refusal} refusal */
function startEarlier({ actions }) {
  const [step] = actions.flatMap((action) => action.options?.from_step ?? []);
  return !!step && h("p", {}, `To run it afresh, choose ${step} under From.`);
}

/** @type {Choice[]} */
const MODES = [
  ["live", "Live"],
  ["test", "Test: touches nothing outside"],
];

/** @param {BriefRun} run @param {string} [wanted] */
export function openRerun(run, wanted = may("publisher") ? run.mode : "test") {
  const content = planner({
    ...planned(run, "rerun", { live_version: run.live_version }),
    async form(form) {
      const version = await versionField(run.workflow, run, usualVersion(run));
      /** @type {InputDefinition[]} */
      const inputs = await read.inputs(run.id, choice(form, "Version") ?? usualVersion(run));
      return [
        h(".columns", {}, version, field("Mode", select("Mode", MODES, wanted))),
        fields(inputs, isContainer(run.inputs) ? run.inputs : {}),
      ];
    },
    choices: (form) => ({ ...typedFields(form), mode: choice(form, "Mode"), version: chosenVersion(form) }),
  });
  dialog(`Rerun ${run.workflow}`, content);
}

/** @param {PlanReport} plan */
function planView(plan) {
  const remedy = may("admin") ? "choose “The file as it is now” under Version" : "have it published first";
  return [
    plan.file_changed &&
      h(
        ".note",
        { "data-tone": "warn" },
        `Its file has changed since v${plan.version}. To run it as it is now, ${remedy}.`,
      ),
    h(
      "dl",
      {},
      stepList("Reused", plan.reused, plan, () => "good"),
      stepList("Done by hand", plan.supplied, plan, () => "good"),
      stepList("Runs", plan.runs, plan, (step) => (plan.resends.includes(step) ? "warn" : "busy")),
    ),
    Object.keys(plan.checkpoints).map((step) =>
      h("p.muted", {}, `${step} goes on where it stopped. To start it over, choose it under From.`),
    ),
    plan.notes.map((note) => h("p.muted", {}, note)),
  ];
}

/**
 * @param {string} label
 * @param {string[]} steps
 * @param {PlanReport} plan
 * @param {(step: string) => Tone} toneOf
 */
function stepList(label, steps, plan, toneOf) {
  /** @param {string} step */
  const chip = (step) => {
    const items = plan.items?.[step];
    const text = items?.reused
      ? `${step} (${number(items.reused)} of ${number(items.total)} items reused)`
      : step;
    return tag(text, toneOf(step));
  };
  const more = steps.length > 30 && `and ${number(steps.length - 30)} more`;
  return steps.length > 0 && [h("dt", {}, label), h("dd.tools", {}, steps.slice(0, 30).map(chip), more)];
}
