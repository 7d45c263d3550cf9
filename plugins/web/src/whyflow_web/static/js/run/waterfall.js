// A bar for each step, on the run's clock. Loops unfold to their items.

import { get, path } from "../api.js";
import { h, redraw, redrawEach, style } from "../dom.js";
import * as format from "../format.js";
import { icon } from "../icons.js";
import { button, statusIcon, tag, toast, tone } from "../widgets.js";
import { timeScale } from "./scale.js";

const PAGE = 50;
const percent = (share) => `${(share * 100).toFixed(2)}%`;

export class Waterfall {
  #loops = new Map();

  constructor(inspector, pick) {
    Object.assign(this, { inspector, pick });
    [this.axis, this.rows, this.marks, this.future] = [h(".track.axis"), h("div"), h(".track"), h(".future")];
    this.body = h(
      ".fall-body",
      {},
      h(".fall-rows", {}, this.rows, h(".fall-row.overlay", {}, h(".layers", {}, this.marks, this.future))),
    );
    const head = h(".fall-row.head", {}, h("h2", {}, "Waterfall"), this.axis, h("span.figures", {}, "Time"));
    this.element = h("section.card.waterfall", { "aria-label": "Waterfall" }, head, this.body);
  }

  /** `moment` is the time that playback stands at, or null at the end. */
  draw(moment) {
    const { run, overview } = this.inspector;
    this.moment = moment;
    this.#measure(run, overview.playback.shorten);
    const rows = run.steps.flatMap((step) => [{ key: step.id, step }, ...this.#itemRows(step)]);
    const chosen = ({ step, item, more }) =>
      !more && step.id === this.inspector.step && (item?.index ?? null) === this.inspector.item;
    const outline = [this.start, this.end, this.scale.cuts];
    redrawEach(this.rows, rows, {
      key: (row) => row.key,
      state: (row) => [row.more ?? row.item ?? row.step, outline, this.#loops.has(row.key), chosen(row)],
      shell: () => h(".fall-row"),
      draw: (row, element) => {
        element.setAttribute("aria-current", chosen(row));
        return row.more ? this.#moreButton(row) : row.item ? this.#itemCells(row) : this.#stepCells(row.step);
      },
    });
    redraw(this.axis, [outline, run.started_at], () => run.started_at && this.#ticks());
    redraw(this.marks, [outline, run.restarts], () => this.#marks(run));
    this.future.hidden = moment === null;
    if (moment !== null) style(this.future, { left: percent(this.scale.at(moment)) });
  }

  reveal(step) {
    const row = [...this.rows.children].find((each) => each.dataset.key === step);
    const { scrollTop, clientHeight } = this.body;
    if (row && (row.offsetTop < scrollTop || row.offsetTop + row.offsetHeight > scrollTop + clientHeight)) {
      this.body.scrollTop = row.offsetTop - clientHeight / 2;
    }
  }

  #measure(run, shorten) {
    this.start = Date.parse(run.started_at ?? run.created_at);
    this.end = this.start + Math.max(1, 1000 * (run.wall_seconds ?? 0));
    const working = run.steps.flatMap((step) => spansOf(step).filter((span) => span.kind === "work"));
    this.scale = timeScale(
      this.start,
      this.end,
      working.map((span) => this.#times(span)),
      shorten,
    );
  }

  #times({ started_at: from, ended_at: to }) {
    return [Date.parse(from), to ? Date.parse(to) : this.end];
  }

  #stretch(from, to) {
    const left = this.scale.at(from);
    return { left: percent(left), width: percent(this.scale.at(to) - left) };
  }

  #bar(span, status) {
    const [from, to] = this.#times(span);
    const what =
      span.kind === "work"
        ? span.attempt && `attempt ${span.attempt}`
        : `waiting: ${format.words(span.reason ?? span.kind)}`;
    const title = [what, format.duration((to - from) / 1000)].filter(Boolean).join(", ");
    return h("span.bar", {
      "data-kind": span.kind,
      "data-tone": span.kind === "work" ? tone(status) : "warn",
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

  #marks(run) {
    const cut = ({ from, to }) =>
      h(
        "span.cut",
        { style: this.#stretch(from, to) },
        this.scale.cuts.length < 4 && `${format.duration((to - from) / 1000)} idle`,
      );
    const restart = ({ at }) =>
      h("span.restart", { style: { left: percent(this.scale.at(Date.parse(at))) } }, "restart");
    return [this.scale.cuts.map(cut), run.restarts.map(restart)];
  }

  #stepCells(step) {
    const spans = spansOf(step);
    const retried = new Set(spans.filter((span) => span.reason === "retry").map((span) => span.attempt));
    const outcome = (span) =>
      retried.has(span.attempt)
        ? "failed"
        : span.ended_at && step.status === "waiting"
          ? "succeeded"
          : step.status;
    const idle = !spans.length && h("span.idle", {}, step.reused ? "reused" : format.words(step.status));
    const unfolded = this.#loops.has(step.id);
    const fold = {
      "aria-label": `Items of ${step.id}`,
      "aria-expanded": unfolded,
      onclick: () => this.#fold(step),
    };
    const polled = spans.some((span) => span.reason === "poll");
    return [
      h(
        ".label",
        {},
        h(
          "button.pick",
          { onclick: () => this.pick(step.id, null), title: step.name },
          statusIcon(step.status),
          h("span", {}, step.id),
        ),
        step.attempt_count > 1 &&
          tag(
            `×${step.attempt_count}`,
            polled ? "quiet" : "warn",
            format.count(step.attempt_count, "attempt"),
          ),
        step.loop?.total > 0 && h("button.unfold", fold, format.number(step.loop.total), icon("right")),
      ),
      h(
        ".track",
        {},
        spans.map((span) => this.#bar(span, outcome(span))),
        idle,
      ),
      figures(spans.length ? step.wall_seconds : null, step.cost_usd),
    ];
  }

  #itemCells({ step, item }) {
    const pick = h(
      "button.pick",
      { onclick: () => this.pick(step.id, item.index) },
      statusIcon(item.status),
      h("span", {}, h("span.faint", {}, `${item.index} `), item.label),
    );
    return [
      h(
        ".label.nested",
        {},
        pick,
        item.attempts > 1 && tag(`×${item.attempts}`, "warn", format.count(item.attempts, "attempt")),
      ),
      h(".track", {}, item.started_at && !item.reused && this.#bar({ ...item, kind: "work" }, item.status)),
      figures(item.active_seconds, item.cost_usd),
    ];
  }

  #moreButton({ step, more }) {
    const load = () => this.#load(step, this.#loops.get(step.id).items.length);
    return h(".label.nested", {}, button(`${format.number(more)} more`, load, { kind: "small" }));
  }

  #itemRows(step) {
    const loop = this.#loops.get(step.id);
    if (!loop) return [];
    if (loop.counts !== JSON.stringify(step.loop))
      this.#load(step, 0, Math.min(1000, Math.max(PAGE, loop.items.length)));
    const rows = loop.items.map((item) => ({ key: `${step.id} ${item.index}`, step, item }));
    const more = loop.total - loop.items.length;
    return more > 0 ? [...rows, { key: `${step.id} more`, step, more }] : rows;
  }

  #fold(step) {
    if (!this.#loops.delete(step.id)) this.#loops.set(step.id, { items: [], total: 0 });
    this.draw(this.moment);
  }

  async #load(step, offset, limit = PAGE) {
    const loop = this.#loops.get(step.id);
    loop.counts = JSON.stringify(this.inspector.steps.get(step.id).loop);
    try {
      const { items, total } = await get(this.inspector.address + path`/steps/${step.id}/items`, {
        offset,
        limit,
      });
      Object.assign(loop, { items: [...loop.items.slice(0, offset), ...items], total });
      this.draw(this.moment);
    } catch (error) {
      toast(error.message);
    }
  }
}

/** A loop, or a step that failed before its first attempt, has no spans of its own. */
function spansOf(step) {
  if (step.spans.length || !step.started_at || step.reused || step.status === "skipped") return step.spans;
  return [
    {
      kind: step.status === "waiting" ? "items" : "work",
      started_at: step.started_at,
      ended_at: step.ended_at,
    },
  ];
}

function figures(seconds, usd) {
  return h("span.figures", {}, h("span.faint", {}, format.cost(usd)), format.duration(seconds));
}
