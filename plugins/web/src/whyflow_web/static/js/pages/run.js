// One run. This holds what is chosen and what has been read; the parts under run/ draw it.

import { path, Refusal } from "../api.js";
import { add, h } from "../dom.js";
import { redraw } from "../drawing.js";
import { known } from "../known.js";
import * as read from "../read.js";
import { failureCard, standingNote } from "../run/explanations.js";
import { header } from "../run/header.js";
import { Overview } from "../run/overview.js";
import { Panel } from "../run/panel.js";
import { RequestList } from "../run/request_list.js";
import { requestsOf } from "../run/requests.js";
import { VIEWS } from "../run/views.js";
import { tabs } from "../widgets.js";

/** @import { BriefRun } from "types/api" */
/** @import { EventReport } from "types/reports" */
/** @import { Page } from "../router.js" */
/** @import { Tab } from "../widgets.js" */

const REQUESTS_SHOWN = 5;

/** @param {BriefRun} run */
const stepsOf = (run) => new Map(run.steps.map((step) => [step.id, step]));

/** @param {string | undefined} text */
const whole = (text) => (/^\d+$/.test(text ?? "") ? Number(text) : null);

/** @param {Page} page @param {string} id */
export async function runPage(page, id) {
  const inspector = new Inspector(page, await read.run(id));
  const { playback } = inspector.overview;
  inspector.draw();
  page.onquery = () => inspector.draw();
  page.poll(
    () => inspector.refresh(),
    () => (inspector.run.ended_at && !inspector.run.in_doubt.length ? 10 : 0.7),
  );
  page.keys({
    j: () => inspector.move(1),
    k: () => inspector.move(-1),
    Escape: () => inspector.pick(null),
    " ": () => inspector.view === "overview" && playback.toggle(),
    ArrowLeft: () => inspector.view === "overview" && playback.step(-1),
    ArrowRight: () => inspector.view === "overview" && playback.step(1),
  });
  return () => {
    inspector.overview.settle();
    inspector.readTimeline();
  };
}

export class Inspector {
  /** @type {EventReport[]} */
  timeline = [];
  #read = 0;
  #reading = Promise.resolve();

  /** @param {Page} page @param {BriefRun} run */
  constructor(page, run) {
    this.page = page;
    this.run = run;
    this.steps = stepsOf(run);
    this.address = path`/runs/${run.id}`;
    this.overview = new Overview(this);
    this.panel = new Panel(this);
    this.requests = new RequestList(REQUESTS_SHOWN, () => this.refresh(), run.id);
    this.parts = {
      header: h("div"),
      more: h("div"),
      notes: h(".stack"),
      tabs: h("div"),
      view: h(".view"),
    };
    const { header, more, notes, tabs, view } = this.parts;
    const main = h(
      ".run-main",
      {},
      this.requests.element,
      more,
      notes,
      h("div", {}, tabs, this.overview.element, view),
    );
    add(page.root, header, h(".run-body", {}, main, this.panel.element));
  }

  /** @param {string} id */
  stepNamed(id) {
    return known(this.steps.get(id));
  }

  get step() {
    const { step = "" } = this.page.query;
    return this.steps.has(step) ? step : null;
  }

  get item() {
    return whole(this.page.query.item);
  }

  get round() {
    return whole(this.page.query.round);
  }

  get view() {
    const { view = "" } = this.page.query;
    return Object.hasOwn(VIEWS, view) ? view : "overview";
  }

  /** The journal index that playback stands at, or null at the end. */
  get at() {
    return whole(this.page.query.at);
  }

  async refresh() {
    const run = await read.run(this.run.id);
    if (run.events < this.run.events) return;
    this.run = run;
    this.steps = stepsOf(run);
    this.draw();
    await this.readTimeline();
  }

  /** The timeline can be long, so it is read after the page is in view, and after that only its new part. */
  readTimeline() {
    const readOn = async () => {
      if (this.#read >= this.run.events) return;
      const expected = this.run.events;
      const entries = await read.timeline(this.run.id, this.#read);
      this.timeline = this.timeline.concat(entries);
      this.#read = Math.max(expected, (entries.at(-1)?.index ?? -1) + 1);
      this.overview.playback.extend(entries);
      this.draw();
    };
    // A read that fails is made again by the next refresh.
    this.#reading = this.#reading.then(readOn).catch((error) => {
      if (!(error instanceof Refusal)) reportError(error);
    });
    return this.#reading;
  }

  /** @param {string | null} step @param {number | null} [item] @param {number | null} [round] */
  pick(step, item = null, round = null) {
    const { element } = this.panel;
    const left = element.contains(document.activeElement) && this.step;
    this.page.remember({ step, item, round }, Boolean(step) && this.panel.covers);
    this.draw();
    this.overview.settle();
    if (!step) return this.overview.graph.focus(left || "");
    element.scrollIntoView({ block: "nearest" });
    if (left || this.panel.covers) element.focus({ preventScroll: true });
  }

  /** @param {number} by */
  move(by) {
    const ids = [...this.steps.keys()];
    const next = this.step ? ids[ids.indexOf(this.step) + by] : (this.run.failure?.step ?? ids[0]);
    if (next) this.pick(next);
  }

  /** @param {string} view @param {number | null} [line] */
  show(view, line = null) {
    this.page.remember({ view: view === "overview" ? null : view, line });
    this.draw();
    this.overview.settle();
  }

  /**
   * Where the step panel would cover the source, it makes way.
   * @param {number} line
   */
  showLine(line) {
    if (this.panel.covers) this.pick(null);
    this.show("source", line);
  }

  draw() {
    const { run, parts, view } = this;
    this.page.title = run.headline;
    redraw(parts.header, { ...run, steps: null, edges: null }, () => header(this));
    this.requests.update(requestsOf(run));
    redraw(
      parts.more,
      this.requests.unshown,
      () => this.requests.unshown > 0 && h("a", { href: "/inbox" }, "More are waiting in the inbox"),
    );
    redraw(parts.notes, [run.failure, run.status, run.why, run.retries, run.handled_failures], () =>
      run.failure ? failureCard(this, run.failure) : standingNote(this),
    );
    /** @type {Tab[]} */
    const choices = Object.entries(VIEWS).map(([name, { label, count }]) => [name, label, count?.(this)]);
    redraw(parts.tabs, [view, run.counts], () => tabs(choices, view, (name) => this.show(name)));
    this.overview.element.hidden = view !== "overview";
    this.panel.draw();
    this.overview.draw();
    redraw(parts.view, [view, VIEWS[view].state?.(this)], () =>
      h("div", { "data-key": view }, VIEWS[view].draw?.(this)),
    );
  }
}
