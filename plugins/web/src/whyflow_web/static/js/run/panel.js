// All about one step or item, beside the run.

import { isOutage, lacks, may } from "../api.js";
import { fill, h } from "../dom.js";
import { redraw, redrawEach } from "../drawing.js";
import * as format from "../format.js";
import * as read from "../read.js";
import * as ui from "../widgets.js";
import { cannotRetry, openRetry } from "./again.js";
import { itemAround } from "./groups.js";
import { askToKill } from "./header.js";
import { SECTIONS } from "./sections.js";

/** @import { BriefStep } from "types/api" */
/** @import { StepReport } from "types/reports" */
/** @import { Inspector } from "../pages/run.js" */
/** @import { Context } from "./sections.js" */

const MARKS = /** @type {const} */ (["reused", "simulated", "handled"]);

export class Panel {
  /** @type {string | null} */
  #asked = null;
  /** @type {string | null} */
  #shown = null;
  #turns = 0;
  #drawn = 0;
  /** @type {{ of: string, chunks: import("types/reports").LogReport[] }} */
  #logs = { of: "", chunks: [] };

  /** @param {Inspector} inspector */
  constructor(inspector) {
    this.inspector = inspector;
    this.head = h("header");
    this.body = h(".panel-body");
    this.element = h("aside.panel.card", { "aria-label": "Step", hidden: true }, this.head, this.body);
    this.element.tabIndex = -1;
  }

  /** On a narrow screen it lies over the run. */
  get covers() {
    return getComputedStyle(this.element).position === "fixed";
  }

  async draw() {
    const { run, step: id, item } = this.inspector;
    // A step under way is read with each refresh, since its time goes on.
    const asked =
      id &&
      JSON.stringify([
        id,
        item,
        this.inspector.round,
        run.events,
        run.status,
        this.inspector.looks.length,
        this.inspector.stepNamed(id).wall_seconds,
      ]);
    this.element.hidden = !id;
    if (asked === this.#asked) return;
    this.#asked = asked;
    if (!id) return;
    const turn = ++this.#turns;
    if (this.#shown !== format.place(id, item)) this.#showPlaceholder(id, item);
    try {
      const step = await read.step(run.id, id, item);
      const of = [id, item, run.events].join();
      const readLogs = () => (step.has_logs && may("operator") ? read.logs(run.id, { step: id, item }) : []);
      const logs = this.#logs.of === of ? this.#logs.chunks : await readLogs();
      this.#logs = { of, chunks: logs };
      const stillChosen = id === this.inspector.step && item === this.inspector.item;
      if (stillChosen && turn > this.#drawn) {
        this.#drawn = turn;
        this.#show(step, { inspector: this.inspector, logs });
      }
    } catch (error) {
      if (asked !== this.#asked) return;
      if (isOutage(error)) {
        this.#asked = null;
        setTimeout(() => this.element.isConnected && this.draw(), 2000);
        if (this.#shown === format.place(id, item)) return;
      }
      this.#shown = null;
      fill(this.body, ui.problem(error));
    }
  }

  /**
   * A large step takes a while to read. Meanwhile the panel has its name, and can be closed.
   * @param {string} id
   * @param {format.Item} item
   */
  #showPlaceholder(id, item) {
    this.#shown = null;
    redraw(this.head, [id, item], () => this.#title({ ...this.inspector.stepNamed(id), id }));
    fill(this.body, h("p.muted", { "aria-busy": true }, "Loading…"));
  }

  /**
   * Sections whose data hasn't changed are left alone, so that what is unfolded stays so on a live run.
   * @param {StepReport} step
   * @param {Context} context
   */
  #show(step, context) {
    const { run } = this.inspector;
    const shown = format.place(step.id, this.inspector.item);
    if (shown !== this.#shown) fill(this.body).scrollTop = 0;
    this.#shown = shown;
    redraw(this.head, [shown, step.status, run.status, step.wall_seconds], () => [
      this.#title(step),
      this.#actions(step),
    ]);
    redrawEach(this.body, Object.entries(SECTIONS), {
      key: ([name]) => name,
      state: ([, section]) => section.state(step, context),
      shell: () => h(".stack"),
      draw: ([, section]) => section.draw(step, context),
    });
  }

  /** @param {Omit<BriefStep, "attempt_count" | "round_count">} step */
  #title(step) {
    const { inspector } = this;
    const { item } = inspector;
    const name = item
      ? [h("button.link", { onclick: () => inspector.pick(step.id) }, step.id), `[${item}]`]
      : step.id;
    const around = inspector.nesting.groupsAround(step.id.split(".")[0]).map((group) => {
      const own = itemAround(item, inspector.stepNamed(group).loop_depth);
      return h("button.link", { onclick: () => inspector.pick(group, own) }, format.place(group, own));
    });
    const about = [
      step.name,
      step.type,
      step.effect && step.effect !== "none" && step.effect,
      !step.skip && format.duration(step.wall_seconds),
      step.cost_usd === null ? "cost unknown" : format.cost(step.cost_usd),
    ];
    return [
      h(
        ".tools",
        {},
        h("h2", {}, name),
        ui.badge(step.status),
        MARKS.map((mark) => step[mark] && ui.tag(mark)),
        ui.iconButton("close", "Close the step", () => inspector.pick(null)),
      ),
      h(
        "p.muted",
        {},
        around.map((group) => [group, " › "]),
        about.filter(Boolean).join(" · "),
      ),
    ];
  }

  /** @param {StepReport} step */
  #actions(step) {
    const { inspector } = this;
    /** @param {string} label @param {() => unknown} run @param {ui.ButtonLook} more */
    const small = (label, run, more) => ui.button(label, run, { kind: "small", ...more });
    const { line } = step;
    // A plain retry starts at the step that failed, and keeps what that step had finished.
    const from = step.id === inspector.run.failure?.step ? null : inspector.stepNamed(step.id).id;
    return h(
      ".tools",
      {},
      small("Retry from here…", () => openRetry(inspector.run, from), {
        symbol: "retry",
        impossible: cannotRetry(inspector.run),
      }),
      step.status === "running" &&
        small("Kill…", () => askToKill(inspector, step.id), {
          symbol: "bolt",
          impossible: lacks("operator"),
        }),
      line !== null && small(`Line ${line}`, () => inspector.showLine(line), { symbol: "code" }),
    );
  }
}
