// A workflow's steps and edges. It is laid out once, and painted again as things change.

import { h, style, svg } from "./dom.js";
import { redraw } from "./drawing.js";
import { layOut, NODE } from "./layout.js";
import { iconButton } from "./widgets.js";

/** @import { Child } from "types/dom" */
/** @import { EdgeReport } from "types/reports" */
/** @import { Tone } from "./widgets.js" */

/** @typedef {{ state: string, tone: Tone, title?: string | null, draw: () => Child }} NodeLook */

const READABLE = 0.72;

export class Graph {
  /** @type {Map<string, HTMLElement>} */
  #nodes = new Map();
  /** @type {Map<EdgeReport, SVGElement>} */
  #edges = new Map();
  #zoom = 1;

  /** @param {string[]} ids @param {EdgeReport[]} edges @param {(id: string) => unknown} pick */
  constructor(ids, edges, pick) {
    this.layout = layOut(ids, edges);
    const { spots, paths, ordering, width, height } = this.layout;
    for (const [edge, d] of paths)
      this.#edges.set(edge, svg(ordering.has(edge) ? "path.edge" : "path.edge.arch", { d }));
    for (const [id, { x, y }] of spots) {
      const box = { left: `${x}px`, top: `${y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` };
      this.#nodes.set(
        id,
        h("button.node", { type: "button", "data-step": id, style: box, onclick: () => pick(id) }),
      );
    }
    const lines = svg("svg", { width, height, "aria-hidden": true }, [...this.#edges.values()]);
    this.canvas = h(".canvas", { style: { width: `${width}px`, height: `${height}px` } }, lines, [
      ...this.#nodes.values(),
    ]);
    this.element = h(".graph", { role: "group", "aria-label": "Graph" }, this.canvas);
    this.tools = [
      iconButton("minus", "Zoom out", () => this.#zoomTo(this.#zoom / 1.25)),
      iconButton("plus", "Zoom in", () => this.#zoomTo(this.#zoom * 1.25)),
      iconButton("expand", "Fit the graph", () => this.fit(0)),
    ];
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
    const spot = id && this.layout.spots.get(id);
    if (!spot) return;
    const box = this.element;
    const [x, y, width, height] = [spot.x, spot.y, NODE.width, NODE.height].map((each) => each * this.#zoom);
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
    if (!edge || matchMedia("(prefers-reduced-motion: reduce)").matches) return;
    const parcel = h(
      "span.parcel",
      { style: { "offset-path": `path("${this.layout.paths.get(edge)}")` } },
      text,
    );
    const frames = { offsetDistance: ["0%", "100%"], opacity: [0, 1, 1, 1, 1, 0] };
    this.canvas.append(parcel);
    parcel.animate(frames, { duration: milliseconds, easing: "ease-in-out" }).onfinish = () =>
      parcel.remove();
  }
}
