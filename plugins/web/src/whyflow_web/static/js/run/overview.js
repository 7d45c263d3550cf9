// The graph, the waterfall and the playback, which show one moment of a run together.

import { h } from "../dom.js";
import * as format from "../format.js";
import { Graph } from "../graph.js";
import { card, statusIcon, tag, tone } from "../widgets.js";
import { Playback, UNDER_WAY } from "./playback.js";
import { Waterfall } from "./waterfall.js";

/** @import { BriefRun, BriefStep } from "types/api" */
/** @import { EdgeReport, EventReport, WaitReport } from "types/reports" */
/** @import { Past } from "./playback.js" */
/** @import { Inspector } from "../pages/run.js" */

const IDLE = ["pending", "not_run", "skipped"];

// The graph's last node, which says how and where the run stopped. No step can have this id.
export const END = "(end)";

/** @param {BriefRun} run @returns {EdgeReport[]} */
function edgesToEnd({ steps, edges }) {
  const top = new Set(steps.filter(({ group }) => group === null).map(({ id }) => id));
  const leading = new Set(
    edges.filter(({ kind, to }) => kind !== "reads" && top.has(to)).map((edge) => edge.from),
  );
  return steps
    .filter(({ id, group }) => group === null && !leading.has(id))
    .map(({ id }) => ({ from: id, to: END, kind: "after", data: false }));
}

/** @param {BriefRun} run @param {boolean} reached */
function endLook({ status, failure, stop }, reached) {
  const step = failure?.step ?? stop?.step;
  const where = step ? `at ${step}` : failure?.field ? `in ${failure.field}` : "the end of the run";
  const [title, note] = reached ? [format.capital(status), where] : ["End", "not reached"];
  const draw = () => [
    h("strong", {}, statusIcon(reached ? status : "pending"), h("span", {}, title)),
    h("small", {}, note),
  ];
  return { state: reached ? "loud" : "idle", tone: tone(status), title: `${title}: ${note}`, draw };
}

export class Overview {
  /** @type {string | undefined} */
  #followed;

  /** @param {Inspector} inspector */
  constructor(inspector) {
    this.inspector = inspector;
    this.graph = new Graph(inspector.nesting, [...inspector.run.edges, ...edgesToEnd(inspector.run)], (id) =>
      id === END ? inspector.show("data") : inspector.pick(id),
    );
    this.playback = new Playback(inspector, (entry, milliseconds) => this.#moved(entry, milliseconds));
    this.waterfall = new Waterfall(inspector, (step, item, round) => {
      this.playback.jumpTo(step, item);
      inspector.pick(step, item, round);
    });
    this.element = h(
      ".stack.overview",
      {},
      card("Graph", this.graph.tools, this.graph.element),
      this.waterfall.element,
      this.playback.element,
    );
  }

  /** Fits the graph to its room, and brings what matters most into view. */
  settle() {
    const { run, step } = this.inspector;
    const focus = (step ?? run.failure?.step ?? this.#atWork())?.split(".")[0];
    if (focus) this.inspector.nesting.unfoldTo(focus);
    this.graph.fit();
    this.graph.reveal(focus);
    this.waterfall.reveal(focus);
  }

  #atWork() {
    return this.inspector.run.steps.find((step) => ["running", "waiting"].includes(step.status))?.id;
  }

  draw() {
    const { run, steps, step: chosen } = this.inspector;
    const past = this.playback.past();
    /** @param {string} id */
    const status = (id) => (past ? past.status(id) : this.inspector.stepNamed(id).status);
    const failed = run.failure?.step && status(run.failure.step) === "failed" && run.failure.step;
    const path = new Set(failed ? run.failure_path : []);
    /** @param {string} id */
    const node = (id) =>
      id === END
        ? endLook(run, !past && !!run.ended_at)
        : nodeLook(this.inspector.stepNamed(id), status(id), path.has(id), past, run.waiting);
    /** @param {EdgeReport} edge */
    const edge = ({ from, to }) => {
      if (to === END) return !past && run.status === "succeeded" ? "taken" : "idle";
      /** @param {string} id */
      const onPath = (id) => path.has(id) || (status(id) === "skipped" && leadsToFailure.has(id));
      if (onPath(from) && onPath(to)) return "failure";
      return IDLE.includes(status(to)) ? "idle" : "taken";
    };
    const leadsToFailure = failed ? ancestors(failed, steps) : new Set();
    this.graph.paint(node, edge, chosen);
    this.waterfall.draw(this.playback.moment, past);
    this.playback.draw();
    if (!past && !chosen && this.#followed !== this.#atWork()) {
      this.#followed = this.#atWork();
      this.graph.reveal(this.#followed);
    }
  }

  /** @param {EventReport | null} entry @param {number} milliseconds */
  #moved(entry, milliseconds) {
    this.draw();
    if (!entry?.step) return;
    this.graph.reveal(entry.step);
    this.waterfall.reveal(entry.step);
    if (!milliseconds || entry.item !== null || !["step_started", "step_skipped"].includes(entry.type))
      return;
    const reads = this.inspector.stepNamed(entry.step).reads;
    for (const [from, [read]] of Map.groupBy(reads, (each) => each.step)) {
      if (!from) continue;
      const label = read.path ? `${read.path.split(".").at(-1)}: ${format.glimpse(read.value, 24)}` : "data";
      this.graph.send(from, entry.step, label, milliseconds);
    }
  }
}

/** @param {string} id @param {Map<string, BriefStep>} steps */
function ancestors(id, steps) {
  const found = new Set([id]);
  for (const each of found) for (const above of steps.get(each)?.waits_for ?? []) found.add(above);
  return found;
}

/** @param {WaitReport | undefined} wait */
function waitWords(wait) {
  if (wait?.connection) return `in line for ${wait.connection}`;
  return wait?.reason === "verify" ? "looks for its write" : wait?.kind === "event" && "waits for an event";
}

/**
 * @param {BriefStep} step
 * @param {string} status
 * @param {boolean} onFailurePath
 * @param {Past | null} past
 * @param {WaitReport[]} waits
 */
function nodeLook(step, status, onFailurePath, past, waits) {
  const now = status === step.status && !(past && UNDER_WAY.includes(status));
  const result = status === "pending" ? undefined : step.condition?.result;
  const counted =
    past &&
    step.loop &&
    status !== "pending" &&
    `${format.number(past.done(step.id))} of ${format.number(step.loop.total)}`;
  const failure = now && !step.loop?.failed && !step.handled && step.failure?.title;
  const waiting = now && !step.loop && waitWords(waits.find((wait) => wait.step === step.id));
  const note =
    failure || waiting || `${step.type} · ${now ? outcome(step) : counted || format.words(status)}`;
  const draw = () => [
    h("strong", {}, statusIcon(status), h("span", {}, step.id)),
    h("small", {}, note),
    result !== undefined && tag(result ? "if: yes" : "if: no", result ? "good" : "warn"),
  ];
  const state = IDLE.includes(status)
    ? "idle"
    : status === "succeeded"
      ? onFailurePath
        ? "path"
        : "plain"
      : "loud";
  return {
    state,
    tone: tone(status),
    title: [step.name, now && step.why].filter(Boolean).join("\n"),
    status,
    note,
    result,
    draw,
  };
}

/** @param {BriefStep} step */
function outcome(step) {
  const { status, loop } = step;
  if (loop?.failed) return `${format.number(loop.failed)} of ${format.number(loop.total)} failed`;
  if (step.reused) return "reused";
  if (loop)
    return status === "succeeded"
      ? format.count(loop.total, "item")
      : `${format.number(loop.done)} of ${format.number(loop.total)}`;
  if (status === "succeeded" && step.round_count > 1) return format.count(step.round_count, "round");
  if (status !== "succeeded") return step.handled ? "failed, handled" : format.words(status);
  return step.simulated ? "simulated" : format.duration(step.wall_seconds);
}
