// Steps that stand in groups: which groups are unfolded, and a layout with a frame around each of those.

import { known } from "./known.js";
import { layOut, NODE } from "./layout.js";

/** @import { EdgeReport } from "types/reports" */

/** @typedef {{ x: number, y: number, width: number, height: number }} Box */
/** @typedef {{ x: number, y: number, d: string, orders: boolean }} Line `d` is an SVG path from that corner. */
/** @typedef {{ width: number, height: number, nodes: Map<string, Box>, frames: Map<string, Box>, lines: Map<EdgeReport, Line> }} Layout */

// A workflow with more steps than this begins with its groups folded.
const FEW = 24;

export class Nesting {
  /** @type {Map<string, string | null>} */
  #around;
  /** @type {Set<string>} */
  #folded;
  /** @type {(() => void)[]} */
  watchers = [];

  /** @param {{ id: string, group?: string | null }[]} steps In file order. */
  constructor(steps) {
    this.#around = new Map(steps.map(({ id, group }) => [id, group ?? null]));
    this.ids = [...this.#around.keys()];
    this.inside = Map.groupBy(this.ids, (id) => this.groupOf(id));
    this.#folded = new Set(steps.length > FEW ? steps.map(({ id }) => id) : []);
  }

  /** @param {string} id */
  groupOf = (id) => this.#around.get(id) ?? null;

  /** @param {string} id */
  isGroup = (id) => this.inside.has(id);

  /** @param {string} id */
  isOpen = (id) => this.isGroup(id) && !this.#folded.has(id);

  /** @param {string} id */
  isShown = (id) => this.groupsAround(id).every(this.isOpen);

  /** @param {string} id @returns {string[]} Outermost first. */
  groupsAround(id) {
    const group = this.groupOf(id);
    return group === null ? [] : [...this.groupsAround(group), group];
  }

  /** @param {string} id */
  toggle(id) {
    if (!this.#folded.delete(id)) this.#folded.add(id);
    for (const watcher of this.watchers) watcher();
  }

  /** @param {string} id */
  unfoldTo(id) {
    for (const group of this.groupsAround(id)) if (!this.isOpen(group)) this.toggle(group);
  }
}

/**
 * An edge into a group is drawn to the group, which waits for all that its steps read outside it.
 * @param {Nesting} nesting
 * @param {EdgeReport[]} edges
 * @param {string | null} [group]
 * @returns {Layout}
 */
export function layOutNested(nesting, edges, group = null) {
  const ids = nesting.inside.get(group) ?? [];
  const own = new Set(ids);
  const inner = new Map(ids.filter(nesting.isOpen).map((id) => [id, layOutNested(nesting, edges, id)]));
  const between = edges.filter(({ from, to }) => own.has(from) && own.has(to));
  const sizes = new Map(
    [...inner].map(([id, { width, height }]) => [id, { width, height: height + NODE.height }]),
  );
  const { spots, paths, ordering, width, height } = layOut(ids, between, sizes);
  /** @type {Layout} */
  const layout = { width, height, nodes: new Map(), frames: new Map(), lines: new Map() };
  for (const [edge, d] of paths) layout.lines.set(edge, { x: 0, y: 0, d, orders: ordering.has(edge) });
  for (const [id, { x, y }] of spots) {
    const [within, size] = [inner.get(id), sizes.get(id)];
    layout.nodes.set(id, { x, y, width: size?.width ?? NODE.width, height: NODE.height });
    if (!within) continue;
    layout.frames.set(id, { x, y, ...known(size) });
    /** @template {{ x: number, y: number }} Placed @param {Placed} each */
    const moved = (each) => ({ ...each, x: each.x + x, y: each.y + y + NODE.height });
    for (const [key, box] of within.nodes) layout.nodes.set(key, moved(box));
    for (const [key, box] of within.frames) layout.frames.set(key, moved(box));
    for (const [key, line] of within.lines) layout.lines.set(key, moved(line));
  }
  return layout;
}
