// One run. This holds what is chosen and what has been read; the parts under run/ draw it.

import { path, Refusal } from "../api.js";
import { add, h } from "../dom.js";
import { redraw } from "../drawing.js";
import { known } from "../known.js";
import { Nesting } from "../nesting.js";
import * as read from "../read.js";
import { failureCard, standingNote } from "../run/explanations.js";
import { header } from "../run/header.js";
import { END, Overview } from "../run/overview.js";
import { Panel } from "../run/panel.js";
import { RequestList } from "../run/request_list.js";
import { requestsOf } from "../run/requests.js";
import { undoProgress } from "../run/undo.js";
import { VIEWS } from "../run/views.js";
import { tabs } from "../widgets.js";

/** @import { BriefRun } from "types/api" */
/** @import { EventReport } from "types/reports" */
/** @import { Item } from "../format.js" */
/** @import { Page } from "../router.js" */
/** @import { Tab } from "../widgets.js" */

const REQUESTS_SHOWN = 5;

// How often a run that has ended is read, in milliseconds.
const AT_REST = 10_000;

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
  page.poll(async () => inspector.isDue && inspector.refresh(), 0.7);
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
  /** @type {EventReport[]} The entries in which a verify looked for a write. */
  looks = [];
  #read = 0;
  #refreshed = performance.now();
  #acted = -Infinity;
  #reading = Promise.resolve();

  /** @param {Page} page @param {BriefRun} run */
  constructor(page, run) {
    this.page = page;
    this.run = run;
    this.steps = stepsOf(run);
    this.address = path`/runs/${run.id}`;
    this.nesting = new Nesting([...run.steps, { id: END }]);
    this.overview = new Overview(this);
    this.panel = new Panel(this);
    this.requests = new RequestList(REQUESTS_SHOWN, () => this.afterAction(), run.id);
    this.parts = {
      header: h("div"),
      more: h("div"),
      notes: h(".stack"),
      undo: h("div"),
      tabs: h("div"),
      view: h(".view"),
    };
    const { header, more, notes, undo, tabs, view } = this.parts;
    const main = h(
      ".run-main",
      {},
      this.requests.element,
      more,
      notes,
      undo,
      h("div", {}, tabs, this.overview.element, view),
    );
    add(page.root, header, h(".run-body", {}, main, this.panel.element));
  }

  /**
   * An undo, such as `book.undo`, stands where its step does.
   * @param {string} id
   */
  stepNamed(id) {
    return known(this.steps.get(id.split(".")[0]));
  }

  get step() {
    const { step = "" } = this.page.query;
    return this.steps.has(step.split(".")[0]) ? step : null;
  }

  get item() {
    const { item = "" } = this.page.query;
    return /^#?\d+([.#]\d+)*$/.test(item) ? item : null;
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

  get isDue() {
    const now = performance.now();
    const rests = this.run.ended_at && !this.run.in_doubt.length && now - this.#acted > AT_REST;
    return !rests || now - this.#refreshed > AT_REST;
  }

  /** An undo sets a run that has ended going again, so for a while it is watched closely. */
  afterAction() {
    this.#acted = performance.now();
    return this.refresh();
  }

  async refresh() {
    const run = await read.run(this.run.id);
    this.#refreshed = performance.now();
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
      this.looks = this.looks.concat(entries.filter(({ type }) => type === "effect_sought"));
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

  /** @param {string | null} step @param {Item} [item] @param {number | null} [round] */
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
      [this.requests.unshown, run.needs_person],
      () =>
        this.requests.unshown > 0 &&
        run.needs_person &&
        h("a", { href: "/inbox" }, "More are waiting in the inbox"),
    );
    redraw(
      parts.notes,
      [run.failure, run.status, run.why, run.retries, run.handled_failures, run.undo?.owed],
      () => (run.failure ? failureCard(this, run.failure) : standingNote(this)),
    );
    redraw(parts.undo, run.undo, () => run.undo && undoProgress(this, run.undo));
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
