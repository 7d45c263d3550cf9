// A workflow's steps and edges. It is laid out when a group is folded or unfolded, and painted as things change.

import { fill, h, style, svg } from "./dom.js";
import { redraw } from "./drawing.js";
import { icon } from "./icons.js";
import { layOutNested, Nesting } from "./nesting.js";
import { iconButton } from "./widgets.js";

/** @import { Child } from "types/dom" */
/** @import { EdgeReport } from "types/reports" */
/** @import { Tone } from "./widgets.js" */

/** @typedef {{ state: string, tone: Tone, title?: string | null, draw: () => Child }} NodeLook */

const READABLE = 0.72;

/** @param {import("./nesting.js").Box} box */
const placed = ({ x, y, width, height }) => ({
  left: `${x}px`,
  top: `${y}px`,
  width: `${width}px`,
  height: `${height}px`,
});

export class Graph {
  /** @type {Map<string, HTMLElement>} */
  #nodes = new Map();
  /** @type {Map<EdgeReport, SVGElement>} */
  #edges = new Map();
  /** @type {Map<string, HTMLElement>} */
  #folds = new Map();
  #behind = h("div");
  #zoom = 1;

  /**
   * @param {string[] | Nesting} steps
   * @param {EdgeReport[]} edges
   * @param {(id: string) => unknown} pick
   */
  constructor(steps, edges, pick) {
    const nesting = steps instanceof Nesting ? steps : new Nesting(steps.map((id) => ({ id })));
    this.canvas = h(".canvas", {}, this.#behind);
    for (const edge of edges) this.#edges.set(edge, svg("path.edge", {}));
    for (const id of nesting.ids) {
      const node = h("button.node", { type: "button", "data-step": id, onclick: () => pick(id) });
      this.#nodes.set(id, node);
      this.canvas.append(node);
      if (!nesting.isGroup(id)) continue;
      const fold = { type: "button", "aria-label": `Steps of ${id}`, onclick: () => nesting.toggle(id) };
      this.#folds.set(id, this.canvas.appendChild(h("button.unfold", fold, icon("right"))));
      node.classList.add("group");
    }
    this.layout = layOutNested(nesting, edges);
    this.#place();
    nesting.watchers.push(() => {
      this.layout = layOutNested(nesting, edges);
      this.#place();
    });
    this.element = h(".graph", { role: "group", "aria-label": "Graph" }, this.canvas);
    this.tools = [
      iconButton("minus", "Zoom out", () => this.#zoomTo(this.#zoom / 1.25)),
      iconButton("plus", "Zoom in", () => this.#zoomTo(this.#zoom * 1.25)),
      iconButton("expand", "Fit the graph", () => this.fit(0)),
    ];
  }

  #place() {
    const { nodes, frames, lines, width, height } = this.layout;
    style(this.canvas, { width: `${width}px`, height: `${height}px` });
    for (const [id, node] of this.#nodes) {
      const [box, fold] = [nodes.get(id), this.#folds.get(id)];
      node.hidden = !box;
      if (box) style(node, placed(box));
      if (!fold) continue;
      fold.hidden = !box;
      fold.ariaExpanded = String(frames.has(id));
      if (box) style(fold, { left: `${box.x}px`, top: `${box.y}px` });
    }
    const paths = [...this.#edges].map(([edge, path]) => {
      const line = lines.get(edge);
      if (!line) return null;
      path.setAttribute("d", line.d);
      path.setAttribute("transform", `translate(${line.x} ${line.y})`);
      path.classList.toggle("arch", !line.orders);
      return path;
    });
    fill(
      this.#behind,
      [...frames.values()].map((box) => h(".frame", { style: placed(box) })),
      svg("svg", { width, height, "aria-hidden": true }, paths),
    );
  }

  /** @param {number} zoom */
  #zoomTo(zoom) {
    this.#zoom = Math.min(1.6, Math.max(0.1, zoom));
    style(this.canvas, { zoom: this.#zoom });
  }

  /** Shrinks it to the room that it has. If that would take it below `least`, it scrolls at full size. */
  fit(least = READABLE) {
    const share = (this.element.clientWidth - 2) / this.layout.width;
    this.#zoomTo(share < least ? 1 : Math.min(1, share));
  }

  /**
   * @param {(id: string) => NodeLook} node
   * @param {(edge: EdgeReport) => string} edge
   * @param {string | null} [chosen]
   */
  paint(node, edge, chosen) {
    for (const [id, element] of this.#nodes) {
      const { draw, ...look } = node(id);
      Object.assign(element.dataset, { state: look.state, tone: look.tone });
      element.title = look.title ?? id;
      element.setAttribute("aria-pressed", String(id === chosen));
      redraw(element, look, draw);
    }
    for (const [each, element] of this.#edges) {
      element.dataset.state = each.data && each.to === chosen ? "read" : edge(each);
    }
  }

  /** @param {string} id */
  focus(id) {
    this.#nodes.get(id)?.focus({ preventScroll: true });
  }

  /**
   * Scrolls the graph, and never the page, so that a step is in view.
   * @param {string | null | undefined} id
   */
  reveal(id) {
    const spot = id && this.layout.nodes.get(id);
    if (!spot) return;
    const box = this.element;
    const [x, y, width, height] = [spot.x, spot.y, Math.min(spot.width, box.clientWidth), spot.height].map(
      (each) => each * this.#zoom,
    );
    if (x < box.scrollLeft || x + width > box.scrollLeft + box.clientWidth)
      box.scrollLeft = x - (box.clientWidth - width) / 2;
    if (y < box.scrollTop || y + height > box.scrollTop + box.clientHeight)
      box.scrollTop = y - (box.clientHeight - height) / 2;
  }

  /**
   * Moves a label along the edge between two steps.
   * @param {string} from
   * @param {string} to
   * @param {string} text
   * @param {number} milliseconds
   */
  send(from, to, text, milliseconds) {
    const edge = [...this.#edges.keys()].find((each) => each.from === from && each.to === to);
    const line = edge && this.layout.lines.get(edge);
    if (!line || matchMedia("(prefers-reduced-motion: reduce)").matches) return;
    const parcel = h(
      "span.parcel",
      { style: { "offset-path": `path("${line.d}")`, translate: `${line.x}px ${line.y}px` } },
      text,
    );
    const frames = { offsetDistance: ["0%", "100%"], opacity: [0, 1, 1, 1, 1, 0] };
    this.canvas.append(parcel);
    parcel.animate(frames, { duration: milliseconds, easing: "ease-in-out" }).onfinish = () =>
      parcel.remove();
  }
}
