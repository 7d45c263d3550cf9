// Stepping through a run's timeline. At the end it follows the run; anywhere else it shows the past.

import { fill, h, style } from "../dom.js";
import { redraw } from "../drawing.js";
import { duration, fullTime, itemOf, number, place, placeOf } from "../format.js";
import { icon } from "../icons.js";
import { button, checkbox, iconButton, select, tag } from "../widgets.js";

/** @import { EventReport } from "types/reports" */
/** @import { Item } from "../format.js" */
/** @import { Inspector } from "../pages/run.js" */
/** @import { Choice } from "../widgets.js" */

/**
 * How things stood at a moment. `done` counts a loop's items that had ended.
 * @typedef {{ status: (step: string, item?: Item) => string, done: (step: string) => number }} Past
 */

export const UNDER_WAY = ["pending", "running", "waiting"];

/** @type {Choice[]} */
const SPEEDS = [0.5, 1, 2, 4, 16].map((speed) => [speed, `${speed}×`]);

// In milliseconds at 1×. Events that are closer than the least can't be followed; a whole run gets a minute.
const LEAST_PAUSE = 600;
const LONGEST_PAUSE = 2000;
const WHOLE_RUN = 60_000;
const FRAME = 50;

export class Playback {
  shorten = true;
  /** @type {number | null} */
  #position = null;
  #speed = 1;
  /** @type {number | undefined} */
  #timer;
  /** @type {number | undefined} */
  #remembering;
  #remembered = -Infinity;

  /**
   * `moved(entry, milliseconds)` is called after each move. Going forward, there is time to animate it.
   * @param {Inspector} inspector
   * @param {(entry: EventReport | null, milliseconds: number) => void} moved
   */
  constructor(inspector, moved) {
    this.inspector = inspector;
    this.moved = moved;
    this.play = iconButton("play", "Play", () => this.toggle());
    this.slider = h("input", {
      type: "range",
      min: 0,
      max: 0,
      "aria-label": "Playback position",
      oninput: (event) => this.#seek(Number(event.currentTarget.value)),
    });
    this.caption = h(".caption");
    /** @param {boolean} on */
    const shorten = (on) => {
      this.shorten = on;
      moved(null, 0);
    };
    this.element = h(
      "section.card.playback",
      { "aria-label": "Playback" },
      h(
        ".transport",
        {},
        iconButton("previous", "Previous event", () => this.step(-1)),
        this.play,
        iconButton("next", "Next event", () => this.step(1)),
      ),
      this.slider,
      h(
        ".tools",
        {},
        select("Speed", SPEEDS, 1, (speed) => (this.#speed = Number(speed))),
        checkbox("Shorten waits", true, shorten),
      ),
      this.caption,
    );
    inspector.page.signal.addEventListener("abort", () => clearTimeout(this.#timer));
  }

  get #entries() {
    return this.inspector.timeline;
  }

  get #place() {
    return this.#position ?? this.#entries.length - 1;
  }

  get moment() {
    return this.#position === null ? null : Date.parse(this.#entries[this.#position].at);
  }

  /** @returns {Past | null} Null at the end. */
  past() {
    if (this.#position === null) return null;
    const latest = new Map(
      this.#entries
        .slice(0, this.#position + 1)
        .filter((entry) => entry.status && entry.step)
        .map((entry) => [placeOf(entry), entry]),
    );
    const items = [...latest.values()].filter(
      ({ step, item_path: path }) =>
        path.length && path.length === this.inspector.steps.get(step ?? "")?.loop_depth,
    );
    const begun = new Set(items.map((entry) => entry.step));
    const done = Map.groupBy(
      items.filter(({ status }) => !UNDER_WAY.includes(status ?? "")),
      (entry) => entry.step,
    );
    /**
     * A step in a group's loop has no events as a whole.
     * @param {string} id
     */
    const overItems = (id) => {
      if (!begun.has(id)) return "pending";
      const { loop, status } = this.inspector.stepNamed(id);
      return done.get(id)?.length === loop?.done ? status : "running";
    };
    return {
      status: (step, item) => latest.get(place(step, item))?.status ?? (item ? "pending" : overItems(step)),
      done: (step) => done.get(step)?.length ?? 0,
    };
  }

  /**
   * The timeline has grown. The first time, that is when the position in the address can be taken up.
   * @param {EventReport[]} fresh
   */
  extend(fresh) {
    const { at } = this.inspector;
    if (fresh.length < this.#entries.length) {
      if (this.#position === null)
        for (const entry of fresh.slice(-5)) this.moved(entry.item === null ? entry : null, 1200);
    } else if (at !== null) {
      this.#go(this.#entries.findLastIndex((entry) => entry.index <= at));
    }
  }

  toggle() {
    if (this.#timer) return this.#seek(this.#place);
    if (this.#entries.length < 2) return;
    this.#advance(this.#position ?? 0);
  }

  /** @param {number} by */
  step(by) {
    this.#seek(this.#place + by, by > 0 ? 1200 : 0);
  }

  /**
   * To the moment at which a step or item got its last status. A run that is being followed live stays so.
   * @param {string} step
   * @param {Item} item
   */
  jumpTo(step, item) {
    if (this.#position === null && !this.inspector.run.ended_at) return;
    const place = this.#entries.findLastIndex(
      (entry) =>
        entry.step === step && [itemOf(entry), entry.item_with_rounds].includes(item) && entry.status,
    );
    this.#seek(place < 0 ? this.#entries.length - 1 : place);
  }

  /** @param {number} place @param {number} [milliseconds] */
  #seek(place, milliseconds = 0) {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#go(place, milliseconds);
    this.#remember();
  }

  #remember() {
    // Browsers refuse to change the address very often, as dragging the slider would.
    clearTimeout(this.#remembering);
    const remember = () => {
      this.#remembered = performance.now();
      this.inspector.page.remember({
        at: this.#position === null ? null : this.#entries[this.#position].index,
      });
    };
    if (performance.now() - this.#remembered > 350) remember();
    else this.#remembering = setTimeout(remember, 350);
  }

  /** @param {number} place @param {number} [milliseconds] */
  #go(place, milliseconds = 0) {
    this.#position = place >= this.#entries.length - 1 ? null : Math.max(0, place);
    this.moved(this.#entries[this.#place], milliseconds);
  }

  /** @param {number} place @returns {void} */
  #advance(place) {
    const last = this.#entries.length - 1;
    if (place >= last) return this.#seek(last);
    let [next, wait] = [place, 0];
    while (next < last && wait < FRAME) wait += this.#pause(next++);
    this.#timer = setTimeout(() => this.#advance(next), Math.min(wait, 2 ** 31 - 1));
    this.#go(place, 1200 / this.#speed);
    this.#remember();
  }

  /** @param {number} place */
  #pause(place) {
    const real = Date.parse(this.#entries[place + 1].at) - Date.parse(this.#entries[place].at);
    const pause = Math.max(real, Math.min(LEAST_PAUSE, WHOLE_RUN / this.#entries.length));
    return (this.shorten ? Math.min(pause, LONGEST_PAUSE) : pause) / this.#speed;
  }

  draw() {
    const [entry, total] = [this.#entries[this.#place], this.#entries.length];
    const following = this.#position === null && !this.inspector.run.ended_at;
    const label = this.#timer ? "Pause" : "Play";
    if (this.play.title !== label) {
      this.play.title = label;
      fill(this.play, icon(this.#timer ? "halt" : "play")).setAttribute("aria-label", label);
    }
    // Once it is in use it stays in view, however far the page is scrolled towards the graph.
    if (this.#position !== null) this.element.classList.add("engaged");
    this.slider.max = String(Math.max(0, total - 1));
    this.slider.value = String(this.#place);
    style(this.slider, { "--played": `${total > 1 ? (100 * this.#place) / (total - 1) : 0}%` });
    this.slider.setAttribute("aria-valuetext", entry?.text ?? "");
    redraw(
      this.caption,
      [entry, total, following],
      () =>
        entry && [
          h(
            "time.mono.muted",
            { datetime: entry.at, title: fullTime(entry.at) },
            `+${duration((Date.parse(entry.at) - Date.parse(this.#entries[0].at)) / 1000)}`,
          ),
          h("span.said", { title: entry.text }, entry.text),
          following && tag("live", "busy"),
          this.#position !== null &&
            button(
              this.inspector.run.ended_at ? "Back to the end" : "Back to live",
              () => this.#seek(this.#entries.length),
              { kind: "small.primary" },
            ),
          h("span.faint", {}, `${number(this.#place + 1)} of ${number(total)}`),
        ],
    );
  }
}
