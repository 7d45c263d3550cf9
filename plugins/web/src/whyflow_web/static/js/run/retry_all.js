// One retry for all the runs that failed alike. The first is tried alone, and the others follow if it succeeds.

import { isOutage, path, post } from "../api.js";
import { dialog } from "../dialogs.js";
import { h } from "../dom.js";
import { redraw } from "../drawing.js";
import { count } from "../format.js";
import * as read from "../read.js";
import { badge, problem, runLink } from "../widgets.js";
import { chosenVersion, versionField } from "./again.js";
import { planner } from "./planner.js";

/** @import { Child } from "types/dom" */
/** @import { CauseOutcome, CausePlan, FailureGroup } from "types/reports" */

const LOOK_AGAIN = 700;
const SHOWN = 5;

/** @param {CausePlan | CauseOutcome} report */
const leftOut = ({ left_out: runs }) => [
  runs.slice(0, SHOWN).map(({ run, text }) => h("p.muted", {}, runLink(run), " is left out. ", text)),
  runs.length > SHOWN && h("p.muted", {}, `${count(runs.length - SHOWN, "more is", "more are")} left out.`),
];

/** @param {CausePlan} plan */
const planView = (plan) => [
  h(
    "p",
    {},
    `${count(plan.runs.length, "run")} would be retried.`,
    plan.runs.length > 1 && " One goes first, and the others only if it succeeds.",
  ),
  leftOut(plan),
];

/** @param {FailureGroup} group @param {number | null} live @param {() => unknown} refresh */
export function openRetryAll(group, live, refresh) {
  const address = path`/causes/${group.id}/retry`;
  const body = h(".stack");
  /** @param {Child} content */
  const say = (content) => redraw(body, undefined, () => content);

  /** @param {string} trial @param {object} order */
  async function follow(trial, order) {
    const run = await read.run(trial);
    const first = h(
      "p.tools",
      {},
      group.count > 1 ? "The first retry:" : "The retry:",
      runLink(trial),
      badge(run.status),
    );
    if (!run.ended_at) {
      say([
        first,
        group.count > 1 && h("p.muted", {}, "Keep this open: the others start once it has succeeded."),
      ]);
      return false;
    }
    if (run.status !== "succeeded")
      say([first, h("p.prose", {}, run.why), group.count > 1 && h("p", {}, "The others were not retried.")]);
    else {
      /** @type {CauseOutcome | null} */
      const rest = group.count > 1 ? await post(address, { ...order, trial }) : null;
      const others = rest?.retries.filter((each) => each.run !== trial) ?? [];
      say([
        first,
        rest && [
          h("p", {}, `${count(others.length, "more retry has", "more retries have")} started.`),
          leftOut(rest),
        ],
      ]);
    }
    refresh();
    return true;
  }

  /** @param {string} trial @param {object} order */
  async function keepFollowing(trial, order) {
    const over = await follow(trial, order).catch((error) => {
      say(problem(error));
      return !isOutage(error);
    });
    if (!over) setTimeout(() => body.isConnected && keepFollowing(trial, order), LOOK_AGAIN);
  }

  body.append(
    planner({
      address: `${address}-plan`,
      label: group.count > 1 ? "Start the retries" : "Start the retry",
      form: () => versionField(group.workflow, null, live ?? group.last_version),
      choices: (form) => ({ version: chosenVersion(form) }),
      view: planView,
      async start(order) {
        /** @type {CauseOutcome} */
        const outcome = await post(address, order);
        if (outcome.trial) await keepFollowing(outcome.trial, order);
        else say([h("p", {}, "Nothing was retried."), leftOut(outcome)]);
      },
    }),
  );
  dialog(`Retry ${count(group.count, "run")} of ${group.workflow}`, body);
}
