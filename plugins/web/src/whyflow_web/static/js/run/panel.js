// All about one step or item, beside the run.

import { get, lacks, may, path } from "../api.js";
import { fill, h, redraw, redrawEach } from "../dom.js";
import * as format from "../format.js";
import * as ui from "../widgets.js";
import { cannotRetry, openRetry } from "./again.js";
import { askToKill } from "./header.js";
import { SECTIONS } from "./sections.js";

export class Panel {
  #asked = null;
  #shown = null;

  constructor(inspector) {
    this.inspector = inspector;
    [this.head, this.body] = [h("header"), h(".panel-body")];
    this.element = h("aside.panel.card", { "aria-label": "Step", hidden: true }, this.head, this.body);
    this.element.tabIndex = -1;
  }

  /** On a narrow screen it lies over the run. */
  get covers() {
    return getComputedStyle(this.element).position === "fixed";
  }

  async draw() {
    const { run, step: id, item, address } = this.inspector;
    const asked = id && JSON.stringify([id, item, run.events, run.status]);
    this.element.hidden = !id;
    if (asked === this.#asked) return;
    this.#asked = asked;
    if (!id) return;
    const base = address + path`/steps/${id}`;
    try {
      const step = await get(base, { item, brief: true });
      const logs = step.has_logs && may("operator") ? await get(`${address}/logs`, { step: id, item }) : [];
      if (asked === this.#asked) this.#show(step, { inspector: this.inspector, base, logs });
    } catch (error) {
      if (asked !== this.#asked) return;
      this.#shown = null;
      redraw(this.head, [id, item], () => this.#title({ ...this.inspector.steps.get(id), item }));
      fill(this.body, ui.problem(error));
    }
  }

  /** Sections whose data hasn't changed are left alone, so that what is unfolded stays so on a live run. */
  #show(step, context) {
    const { run } = this.inspector;
    const shown = format.place(step.id, step.item);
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

  #title(step) {
    const { inspector } = this;
    const name =
      step.item === null
        ? step.id
        : [h("button.link", { onclick: () => inspector.pick(step.id) }, step.id), `[${step.item}]`];
    const about = [
      step.name,
      step.type,
      step.effect && step.effect !== "none" && step.effect,
      !step.skip && format.duration(step.wall_seconds),
      format.cost(step.cost_usd),
    ];
    return [
      h(
        ".tools",
        {},
        h("h2", {}, name),
        ui.badge(step.status),
        ["reused", "simulated", "handled"].map((mark) => step[mark] && ui.tag(mark)),
        h("span.grows"),
        ui.iconButton("close", "Close the step", () => inspector.pick(null)),
      ),
      h("p.muted", {}, about.filter(Boolean).join(" · ")),
    ];
  }

  #actions(step) {
    const { inspector } = this;
    const small = (label, run, more) => ui.button(label, run, { kind: "small", ...more });
    // A plain retry starts at the step that failed, and keeps what that step had finished.
    const from = step.id === inspector.run.failure?.step ? null : step.id;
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
      step.line && small(`Line ${step.line}`, () => inspector.showLine(step.line), { symbol: "code" }),
    );
  }
}
