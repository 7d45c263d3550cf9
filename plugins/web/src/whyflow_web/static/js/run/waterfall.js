// A bar for each step, on the run's clock. Groups unfold to their steps, loops to their items, and what
// repeats to its rounds.

import { childrenOf, h, style } from "../dom.js";
import { redraw, redrawEach } from "../drawing.js";
import * as format from "../format.js";
import { icon } from "../icons.js";
import { known } from "../known.js";
import * as read from "../read.js";
import { button, checkbox, statusIcon, tag, toastError, tone } from "../widgets.js";
import { UNDER_WAY } from "./playback.js";
import { timeScale } from "./scale.js";

/** @import { BriefRun, BriefStep } from "types/api" */
/** @import { InnerStepReport, ItemReport, PollReport, SpanReport } from "types/reports" */
/** @import { Inspector } from "../pages/run.js" */
/** @import { Past } from "./playback.js" */
/** @import { Stretch } from "./scale.js" */

/** @typedef {Pick<SpanReport, "kind" | "status" | "started_at" | "ended_at"> & Partial<SpanReport>} Bar */
/**
 * @typedef {{ key: string, step: BriefStep, item?: ItemReport, round?: PollReport, inner?: InnerStepReport, at?: format.Item, more?: number, failedOnly?: boolean }} Row
 * `inner` is a step of a group, in the item and round `at`.
 */

const PAGE = 50;
/** @param {number} share */
const percent = (share) => `${(share * 100).toFixed(2)}%`;

export class Waterfall {
  /** @type {Map<string, { items: ItemReport[], rounds: PollReport[], total: number, failed: boolean, counts?: string }>} */
  #loops = new Map();
  /** @type {Map<string, { steps: InnerStepReport[], state?: string }>} The steps of a group or its item, by its place. */
  #passes = new Map();
  /** @type {number | null} */
  moment = null;
  /** @type {Past | null} */
  past = null;
  start = 0;
  end = 0;
  scale = timeScale(0, 0, [], false);

  /** @param {Inspector} inspector @param {(step: string, item: format.Item, round?: number) => void} pick */
  constructor(inspector, pick) {
    this.inspector = inspector;
    this.pick = pick;
    inspector.nesting.watchers.push(() => this.draw(this.moment));
    this.axis = h(".track.axis");
    this.rows = h("div");
    this.marks = h(".track");
    this.future = h(".future");
    this.body = h(
      ".fall-body",
      {},
      h(".fall-rows", {}, this.rows, h(".fall-row.overlay", {}, h(".layers", {}, this.marks, this.future))),
    );
    const head = h(".fall-row.head", {}, h("h2", {}, "Waterfall"), this.axis, h("span.figures", {}, "Time"));
    this.element = h("section.card.waterfall", { "aria-label": "Waterfall" }, head, this.body);
  }

  /**
   * `moment` is the time that playback stands at, or null at the end.
   * @param {number | null} moment
   * @param {Past | null} [past]
   */
  draw(moment, past = this.past) {
    const { run, overview, nesting } = this.inspector;
    [this.moment, this.past] = [moment, past];
    this.#measure(run, overview.playback.shorten);
    /** @type {Row[]} */
    const rows = run.steps
      .filter((step) => nesting.isShown(step.id))
      .flatMap((step) => [{ key: step.id, step }, ...this.#innerRows(step, null), ...this.#itemRows(step)]);
    /** @param {Row} row */
    const chosen = ({ step, item, round, inner, at, more, failedOnly }) =>
      !more &&
      failedOnly === undefined &&
      (round?.number ?? null) === this.inspector.round &&
      (inner ?? step).id === this.inspector.step &&
      (at ?? format.itemOf(item ?? {})) === this.inspector.item;
    const outline = [this.start, this.end, this.scale.cuts];
    redrawEach(this.rows, rows, {
      key: (row) => row.key,
      state: (row) => [
        row.more ?? row.failedOnly ?? row.round ?? row.inner ?? row.item ?? row.step,
        past && [
          past.status((row.inner ?? row.step).id, format.itemOf(row.inner ?? row.item ?? {})),
          past.done(row.step.id),
        ],
        outline,
        [this.#loops.has(row.key), this.#passes.has(row.key), nesting.isOpen(row.key)],
        chosen(row),
      ],
      shell: () => h(".fall-row"),
      draw: (row, element) => {
        element.setAttribute("aria-current", String(chosen(row)));
        style(element, {
          "--depth": nesting.groupsAround(row.step.id).length + (row.inner?.item_path.length ? 1 : 0),
        });
        if (row.inner) return this.#innerCells(row.inner, row.at ?? null);
        if (row.failedOnly !== undefined) return this.#filter(row.step, row.failedOnly);
        if (row.round) return this.#roundCells(row.step, row.round);
        if (row.more) return this.#moreButton(row.step, row.more);
        return row.item ? this.#itemCells(row.step, row.item) : this.#stepCells(row.step);
      },
    });
    redraw(this.axis, [outline, run.started_at], () => run.started_at && this.#ticks());
    redraw(this.marks, [outline, run.restarts], () => this.#marks(run));
    this.future.hidden = moment === null;
    if (moment !== null) style(this.future, { left: percent(this.scale.at(moment)) });
  }

  /** @param {string | undefined} step */
  reveal(step) {
    const row = childrenOf(this.rows).find((each) => each.dataset.key === step);
    const { scrollTop, clientHeight } = this.body;
    if (row && (row.offsetTop < scrollTop || row.offsetTop + row.offsetHeight > scrollTop + clientHeight)) {
      this.body.scrollTop = row.offsetTop - clientHeight / 2;
    }
  }

  /** @param {BriefRun} run @param {boolean} shorten */
  #measure(run, shorten) {
    this.start = Date.parse(run.started_at ?? run.created_at);
    this.end = this.start + Math.max(1, 1000 * (run.wall_seconds ?? 0));
    const working = run.steps
      .filter(({ id }) => !this.inspector.nesting.isGroup(id))
      .flatMap((step) => spansOf(step).filter((span) => span.kind === "work"));
    this.scale = timeScale(
      this.start,
      this.end,
      working.map((span) => this.#times(span)),
      shorten,
    );
  }

  /** @param {Bar} span @returns {[number, number]} */
  #times({ started_at: from, ended_at: to }) {
    return [Date.parse(from), to ? Date.parse(to) : this.end];
  }

  /** @param {number} from @param {number} to */
  #stretch(from, to) {
    const left = this.scale.at(from);
    return { left: percent(left), width: percent(this.scale.at(to) - left) };
  }

  /** @param {Bar} span */
  #bar(span) {
    const [from, to] = this.#times(span);
    const what =
      span.kind === "work"
        ? span.attempt && `attempt ${span.attempt}`
        : `waiting: ${format.words(span.reason ?? span.kind)}`;
    const title = [what, format.duration((to - from) / 1000)].filter(Boolean).join(", ");
    return h("span.bar", {
      "data-kind": span.kind,
      "data-tone": tone(span.status),
      title,
      style: this.#stretch(from, to),
    });
  }

  #ticks() {
    return [0, 0.25, 0.5, 0.75, 1].map((share) => {
      const label = share ? format.duration((this.scale.time(share) - this.start) / 1000) : "0";
      const inCut = this.scale.cuts.some(
        ({ from, to }) => this.scale.at(from) < share && share < this.scale.at(to) - 0.001,
      );
      return !inCut && h("span", { "data-share": share, style: { left: percent(share) } }, label);
    });
  }

  /** @param {BriefRun} run */
  #marks(run) {
    /** @param {Stretch} cut */
    const cut = ({ from, to }) =>
      h(
        "span.cut",
        { style: this.#stretch(from, to) },
        this.scale.cuts.length < 4 && `${format.duration((to - from) / 1000)} idle`,
      );
    /** @param {{ at: string }} restart */
    const restart = ({ at }) =>
      h("span.restart", { style: { left: percent(this.scale.at(Date.parse(at))) } }, "restart");
    return [this.scale.cuts.map(cut), run.restarts.map(restart)];
  }

  /** @param {BriefStep} step */
  #stepCells(step) {
    const spans = spansOf(step);
    const status = this.past?.status(step.id) ?? step.status;
    const toCome = !!this.past && UNDER_WAY.includes(status);
    const result = status === "pending" ? undefined : step.condition?.result;
    const idle = !spans.length && h("span.idle", {}, step.reused ? "reused" : format.words(status));
    const polled = spans.some((span) => span.reason === "poll");
    const { nesting } = this.inspector;
    const unfolded = this.#loops.has(step.id);
    const isGroup = nesting.isGroup(step.id);
    const steps = {
      "aria-label": `Steps of ${step.id}`,
      "aria-expanded": nesting.isOpen(step.id),
      onclick: () => nesting.toggle(step.id),
    };
    const fold = {
      "aria-label": `${step.loop ? "Items" : "Rounds"} of ${step.id}`,
      "aria-expanded": unfolded,
      onclick: () => this.#fold(step),
    };
    return [
      h(
        ".label",
        {},
        isGroup && h("button.unfold.bare", steps, icon("right")),
        h(
          "button.pick",
          { onclick: () => this.pick(step.id, null), title: step.name },
          statusIcon(status),
          h("span", {}, step.id),
        ),
        result !== undefined && tag(result ? "if: yes" : "if: no", result ? "good" : "warn"),
        step.attempt_count > 1 &&
          !polled &&
          !toCome &&
          tag(`×${step.attempt_count}`, "warn", format.count(step.attempt_count, "attempt")),
        polled && !step.loop && h("button.unfold", fold, `×${step.attempt_count}`, icon("right")),
        isGroup &&
          !step.loop &&
          step.round_count > 0 &&
          this.#passFold(`Rounds of ${step.id}`, step.id, `×${step.round_count}`),
        !!step.loop?.total &&
          h(
            "button.unfold",
            fold,
            toCome && `${format.number(this.past?.done(step.id) ?? 0)} of `,
            format.number(step.loop.total),
            icon("right"),
          ),
      ),
      h(
        ".track",
        {},
        spans.map((span) => this.#bar(span)),
        idle,
      ),
      toCome ? figures(null, 0) : figures(spans.length ? step.wall_seconds : null, step.cost_usd),
    ];
  }

  /** @param {BriefStep} step @param {ItemReport} item */
  #itemCells(step, item) {
    const at = format.itemOf(item);
    const place = format.place(step.id, at);
    const pick = h(
      "button.pick",
      { onclick: () => this.pick(step.id, at) },
      statusIcon(this.past?.status(step.id, at) ?? item.status),
      h("span", {}, h("span.faint", {}, `${at} `), item.label),
    );
    return [
      h(
        ".label.nested",
        {},
        pick,
        this.inspector.nesting.isGroup(step.id) && this.#passFold(`Steps of ${place}`, place),
        item.attempts > 1 && tag(`×${item.attempts}`, "warn", format.count(item.attempts, "attempt")),
      ),
      h(
        ".track",
        {},
        item.started_at && !item.reused && this.#bar({ ...item, started_at: item.started_at, kind: "work" }),
      ),
      figures(item.active_seconds, item.cost_usd),
    ];
  }

  /** @param {InnerStepReport} step @param {format.Item} at */
  #innerCells(step, at) {
    const pick = h(
      "button.pick",
      { onclick: () => this.pick(step.id, at) },
      statusIcon(this.past?.status(step.id, format.itemOf(step)) ?? step.status),
      h("span", {}, step.round !== null && h("span.faint", {}, `#${step.round} `), step.id),
    );
    const { started_at } = step;
    return [
      h(".label.nested", {}, pick),
      h(".track", {}, started_at && !step.reused && this.#bar({ ...step, started_at, kind: "work" })),
      figures(started_at ? step.active_seconds : null, step.cost_usd),
    ];
  }

  /** @param {string} label @param {string} place @param {string} [text] */
  #passFold(label, place, text) {
    const onclick = () => {
      if (!this.#passes.delete(place)) this.#passes.set(place, { steps: [] });
      this.draw(this.moment);
    };
    const fold = { "aria-label": label, "aria-expanded": this.#passes.has(place), onclick };
    return h("button.unfold", fold, text, icon("right"));
  }

  /**
   * The steps of a group, or of one of its items, in every round. They are read again until it has ended.
   * @param {BriefStep} group
   * @param {ItemReport | null} item
   * @returns {Row[]}
   */
  #innerRows(group, item) {
    const { run } = this.inspector;
    const own = format.itemOf(item ?? {});
    const pass = this.#passes.get(format.place(group.id, own));
    if (!pass) return [];
    const state = (item ?? group).ended_at ?? String(run.events);
    if (pass.state !== state) {
      pass.state = state;
      read.step(run.id, group.id, own).then(({ steps }) => {
        pass.steps = steps;
        this.draw(this.moment);
      }, toastError);
    }
    return pass.steps.map((inner) => {
      const at = format.exactItemOf(inner);
      return { key: `${group.id} ${inner.id} ${at}`, step: group, inner, at };
    });
  }

  /** @param {BriefStep} step @param {PollReport} round */
  #roundCells(step, { number, condition, failure, seconds, ...times }) {
    const status = failure ? "failed" : "succeeded";
    const pick = h(
      "button.pick",
      { onclick: () => this.pick(step.id, null, number) },
      h("span", {}, `Round ${number}`),
    );
    return [
      h(
        ".label.nested",
        {},
        pick,
        condition && tag(`until: ${condition.result ? "yes" : "no"}`, condition.result ? "good" : "quiet"),
      ),
      h(".track", {}, this.#bar({ ...times, status, kind: "work" })),
      figures(seconds, 0),
    ];
  }

  /** @param {BriefStep} step @param {boolean} on */
  #filter(step, on) {
    /** @param {boolean} failed */
    const choose = (failed) => {
      this.#loops.set(step.id, { items: [], rounds: [], total: 0, failed });
      this.draw(this.moment);
    };
    return h(".label.filter", {}, checkbox("Failed only", on, choose));
  }

  /** @param {BriefStep} step @param {number} more */
  #moreButton(step, more) {
    const load = () => this.#load(step, known(this.#loops.get(step.id)).items.length);
    return h(".label.nested", {}, button(`${format.number(more)} more`, load, { kind: "small" }));
  }

  /** @param {BriefStep} step @returns {Row[]} */
  #itemRows(step) {
    const loop = this.#loops.get(step.id);
    if (!loop) return [];
    if (loop.counts !== countsOf(step))
      this.#load(step, 0, Math.min(1000, Math.max(PAGE, loop.items.length)));
    if (!step.loop) return loop.rounds.map((round) => ({ key: `${step.id} ${round.number}`, step, round }));
    const rows = [
      ...(step.loop.failed ? [{ key: `${step.id} filter`, step, failedOnly: loop.failed }] : []),
      ...loop.items.flatMap((item) => [
        { key: format.place(step.id, format.itemOf(item)), step, item },
        ...this.#innerRows(step, item),
      ]),
    ];
    const more = loop.total - loop.items.length;
    return more > 0 ? [...rows, { key: `${step.id} more`, step, more }] : rows;
  }

  /** @param {BriefStep} step */
  #fold(step) {
    if (!this.#loops.delete(step.id))
      this.#loops.set(step.id, { items: [], rounds: [], total: 0, failed: false });
    this.draw(this.moment);
  }

  /** @param {BriefStep} step @param {number} offset @param {number} [limit] */
  async #load(step, offset, limit = PAGE) {
    const loop = known(this.#loops.get(step.id));
    loop.counts = countsOf(this.inspector.stepNamed(step.id));
    try {
      const { id } = this.inspector.run;
      if (step.loop) {
        const { items, total } = await read.items(id, step.id, { offset, limit, failed: loop.failed });
        Object.assign(loop, { items: [...loop.items.slice(0, offset), ...items], total });
      } else loop.rounds = (await read.step(id, step.id, null)).polls;
      this.draw(this.moment);
    } catch (error) {
      loop.counts = undefined;
      toastError(error);
    }
  }
}

/** @param {BriefStep} step */
const countsOf = (step) => JSON.stringify([step.loop, step.attempt_count, step.status]);

/**
 * A loop, or a step that failed before its first attempt, has no spans of its own.
 * @param {BriefStep} step
 * @returns {Bar[]}
 */
function spansOf(step) {
  if (step.spans.length || !step.started_at || step.reused || step.status === "skipped") return step.spans;
  return [
    {
      kind: step.status === "waiting" ? "items" : "work",
      status: step.status,
      started_at: step.started_at,
      ended_at: step.ended_at,
    },
  ];
}

/** @param {number | null} seconds @param {number | null} usd */
function figures(seconds, usd) {
  return h("span.figures", {}, h("span.faint", {}, format.cost(usd)), format.duration(seconds));
}
