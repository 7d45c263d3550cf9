// Places a graph's steps in columns, left to right. An edge that skips columns gets a lane through them.

import { known } from "./known.js";

/** @import { EdgeReport } from "types/reports" */

/**
 * The place of a step, or of a lane in one column. `wish` is the level that it wants to be at.
 * @typedef {{ x: number, y: number, width: number, height: number, column: number, above: Spot[], wish: number }} Spot
 */

export const NODE = { width: 148, height: 50 };

const GAP = { x: 44, y: 20 };
const LANE = 4;
const MARGIN = { x: 20, y: 30 };

// Past this, lanes would cost more than they help, and an edge is drawn straight.
const LONGEST_LANE = 30;

/**
 * `ids` are in file order. Gives each one's corner, an SVG path for each edge, and the size of it all.
 * @param {string[]} ids
 * @param {EdgeReport[]} edges
 * @param {Map<string, typeof NODE>} sizes Of those that are larger than a step.
 */
export function layOut(ids, edges, sizes) {
  /** @type {Map<string, Spot>} */
  const spots = new Map(
    ids.map((id) => [id, { x: 0, y: 0, wish: 0, ...(sizes.get(id) ?? NODE), column: 0, above: [] }]),
  );
  /** @param {string} id */
  const spotOf = (id) => known(spots.get(id));
  const ordering = essential(
    ids,
    edges.filter((edge) => edge.kind !== "reads"),
  );
  const into = Map.groupBy(ordering, (edge) => edge.to);
  /** @type {Spot[][]} */
  const columns = [];
  /** @type {Map<EdgeReport, Spot[]>} */
  const lanes = new Map();
  /** @param {Spot} spot */
  const put = (spot) => {
    columns[spot.column] ??= [];
    columns[spot.column].push(spot);
  };
  for (const [id, spot] of spots) {
    const incoming = into.get(id) ?? [];
    spot.column = incoming.reduce((most, edge) => Math.max(most, spotOf(edge.from).column + 1), 0);
    put(spot);
  }
  for (const edge of ordering) {
    const [from, to] = [spotOf(edge.from), spotOf(edge.to)];
    /** @type {Spot[]} */
    const lane = [];
    for (
      let column = from.column + 1;
      column < to.column && to.column - from.column <= LONGEST_LANE;
      column++
    ) {
      lane.push({ x: 0, y: 0, wish: 0, width: 0, height: LANE, column, above: [lane.at(-1) ?? from] });
      put(known(lane.at(-1)));
    }
    to.above.push(lane.at(-1) ?? from);
    lanes.set(edge, lane);
  }
  columns.forEach(stack);
  const size = shift(columns);
  const paths = new Map(
    edges.map((edge) => [edge, route(spotOf(edge.from), lanes.get(edge), spotOf(edge.to), columns)]),
  );
  return { spots, paths, ordering: new Set(ordering), ...size };
}

/**
 * Leaves out each edge that a longer way already implies. A step's ancestors are the bits of one integer.
 * @param {string[]} ids
 * @param {EdgeReport[]} edges
 */
function essential(ids, edges) {
  const into = Map.groupBy(edges, (edge) => edge.to);
  const bits = new Map(ids.map((id, at) => [id, 1n << BigInt(at)]));
  /** @type {Map<string, bigint>} */
  const ancestors = new Map();
  return ids.flatMap((id) => {
    const incoming = into.get(id) ?? [];
    const further = incoming.reduce((all, edge) => all | (ancestors.get(edge.from) ?? 0n), 0n);
    ancestors.set(
      id,
      incoming.reduce((all, edge) => all | known(bits.get(edge.from)), further),
    );
    return incoming.filter((edge) => !(further & known(bits.get(edge.from))));
  });
}

/** @param {Spot} spot */
const middle = (spot) => spot.y + spot.height / 2;
/** @param {number[]} numbers */
const mean = (numbers) => numbers.reduce((sum, each) => sum + each, 0) / (numbers.length || 1);

/**
 * Each spot wants to be level with what leads to it. They are stacked in that order, around that level.
 * @param {Spot[]} column
 */
function stack(column) {
  for (const spot of column)
    spot.wish = mean(spot.above.filter((each) => each.column < spot.column).map(middle));
  column.sort((a, b) => a.wish - b.wish);
  let bottom = -Infinity;
  for (const spot of column) {
    spot.y = Math.max(spot.wish - spot.height / 2, bottom + GAP.y);
    bottom = spot.y + spot.height;
  }
  const drift = mean(column.map((spot) => middle(spot) - spot.wish));
  for (const spot of column) spot.y -= drift;
}

/** @param {Spot[]} column */
const widthOf = (column) => column.reduce((most, spot) => Math.max(most, spot.width), NODE.width);

/** @param {Spot[][]} columns */
function shift(columns) {
  const top = columns.flat().reduce((least, spot) => Math.min(least, spot.y), Infinity);
  const size = { width: 0, height: 0 };
  let left = MARGIN.x;
  for (const column of columns) {
    for (const spot of column) {
      spot.x = left;
      spot.y = Math.round(spot.y - top + MARGIN.y);
      size.height = Math.max(size.height, spot.y + spot.height + MARGIN.y);
    }
    size.width = left + widthOf(column) + MARGIN.x;
    left += widthOf(column) + GAP.x;
  }
  return size;
}

/**
 * An edge that adds nothing to the order has no lane, and arches over the steps between.
 * @param {Spot} from
 * @param {Spot[] | undefined} lane
 * @param {Spot} to
 * @param {Spot[][]} columns
 */
function route(from, lane, to, columns) {
  if (!lane) {
    const between = columns.slice(from.column + 1, Math.min(to.column, from.column + LONGEST_LANE));
    const top = Math.min(from.y, to.y, ...between.map((column) => column[0].y)) - 18;
    const [start, end] = [from.x + from.width / 2, to.x + to.width / 2];
    return `M${start} ${from.y}Q${start} ${top} ${start + 50} ${top}H${end - 50}Q${end} ${top} ${end} ${to.y}`;
  }
  let [x, y] = [from.x + widthOf(columns[from.column]), middle(from)];
  let path = `M${from.x + from.width} ${y}H${x}`;
  for (const spot of [...lane, to]) {
    const bend = (x + spot.x) / 2;
    path += `C${bend} ${y} ${bend} ${middle(spot)} ${spot.x} ${middle(spot)}`;
    [x, y] = [spot.x + widthOf(columns[spot.column]), middle(spot)];
    if (spot !== to) path += `H${x}`;
  }
  return path;
}
