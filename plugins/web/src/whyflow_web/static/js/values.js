// A JSON value as a tree, with its structure, copy, download and full screen.

import { dialog } from "./dialogs.js";
import { childrenOf, h, targetOf } from "./dom.js";
import { part } from "./drawing.js";
import { count, isContainer, number } from "./format.js";
import { icon } from "./icons.js";
import { button, copy, iconButton } from "./widgets.js";

/** @typedef {Map<string, string>} Marks Maps paths such as `a.b[0]` to "added", "removed" or "changed". */
/**
 * By path: which rows are open, and how many children each shows. `current` is the row that Tab leads to.
 * @typedef {{ open: Map<string, boolean>, shown: Map<string, number>, current: string | null }} TreeMemory
 */
/** @typedef {TreeMemory & { changes: Marks, types: boolean, room: number, again: () => void, trace?: Trace }} TreeView */
/** @typedef {(path: string) => void} Trace Shows where the value at a path came from. */

const HIDDEN = "***";
const CHUNK = 100;
const LONG_TEXT = 1500;
const OPEN_ROWS = 40;

/**
 * @param {string} title
 * @param {unknown} value
 * @param {{ changes?: Marks, file?: string, full?: boolean, trace?: Trace }} [options]
 * @returns {HTMLElement}
 */
export function valueBox(title, value, { changes, file = title, full = false, trace } = {}) {
  const text = () => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  const enlarge = () =>
    dialog(title, valueBox(title, value, { changes, file, full: true }), { kind: "full" });
  const tools = () => [
    trace && iconButton("previous", "Where it came from", () => trace("")),
    iconButton("copy", "Copy", () => copy(text())),
    iconButton("download", "Download", () =>
      download(`${file}.${typeof value === "string" ? "txt" : "json"}`, text()),
    ),
    !full && iconButton("expand", "Full screen", enlarge),
  ];
  return part(title, { types: false }, (memory, again) => {
    const structure = iconButton("braces", "Structure", () => {
      memory.types = !memory.types;
      again();
    });
    structure.setAttribute("aria-pressed", String(memory.types));
    return h(
      "section.value",
      { "aria-label": title },
      h("header", {}, h("h3", {}, title), h(".tools", {}, isContainer(value) && structure, tools())),
      h(
        ".value-body",
        {},
        memory.types ? tree(structureOf(value), undefined, true) : tree(value, changes, false, trace),
      ),
    );
  });
}

/** @param {string} name @param {string} text */
function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  h("a", { href, download: name.toLowerCase() }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

/**
 * The value with types in place of scalars, and with one merged element for each list.
 * @param {unknown} value
 * @returns {unknown}
 */
function structureOf(value) {
  if (Array.isArray(value)) return value.length ? [value.slice(0, 1000).map(structureOf).reduce(merge)] : [];
  if (isContainer(value))
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, structureOf(each)]));
  return value === HIDDEN ? "hidden" : typeName(value);
}

/** @param {unknown} value */
function typeName(value) {
  if (value === null) return "null";
  if (typeof value === "string") return "text";
  return typeof value === "boolean" ? "boolean" : "number";
}

/** @param {unknown} a @param {unknown} b @returns {unknown} */
function merge(a, b) {
  const kinds = [a, b].map((each) =>
    Array.isArray(each) ? "list" : isContainer(each) ? "object" : String(each),
  );
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length && b.length ? [merge(a[0], b[0])] : [...a, ...b];
  }
  if (isContainer(a) && isContainer(b) && kinds[0] === kinds[1]) {
    const merged = new Map(Object.entries(a));
    for (const [key, each] of Object.entries(b))
      merged.set(key, merged.has(key) ? merge(merged.get(key), each) : each);
    return Object.fromEntries(merged);
  }
  return [...new Set(kinds.flatMap((kind) => kind.split(" | ")))].join(" | ");
}

/**
 * Spells out the marks that reorder text, with which 0084 would read as 4800 to someone who approves it.
 * @param {string} text
 */
const inOrder = (text) =>
  text.replace(
    /[\u202a-\u202e\u2066-\u2069]/g,
    (mark) => `[U+${mark.charCodeAt(0).toString(16).toUpperCase()}]`,
  );

/** @param {unknown} value @param {boolean} [quoted] */
export function scalar(value, quoted = true) {
  if (value === HIDDEN)
    return h("span.masked", { title: "Hidden by a masking rule, or a secret" }, icon("lock"), "hidden");
  if (typeof value !== "string")
    return h(`span.json-${isContainer(value) ? "null" : typeName(value)}`, {}, JSON.stringify(value));
  const kind = quoted || !value ? "span.json-text" : "span.plain-text";
  if (value.length <= LONG_TEXT) return h(kind, {}, inOrder(value));
  return part("text", { all: false }, (memory, again) => {
    /** @param {Event} event */
    const showAll = (event) => {
      event.stopPropagation();
      memory.all = true;
      again();
    };
    const more = button(`Show all ${number(value.length)} characters`, showAll, { kind: "small" });
    return h(kind, {}, memory.all ? inOrder(value) : [inOrder(value.slice(0, LONG_TEXT)), more]);
  });
}

/**
 * Only the rows of open parents are drawn, so a large value costs only what is looked at.
 * @param {unknown} value
 * @param {Marks} [changes]
 * @param {boolean} [types]
 * @param {Trace} [trace]
 */
export function tree(value, changes = new Map(), types = false, trace = undefined) {
  if (!isContainer(value) || !Object.keys(value).length) {
    return h(".tree", { "data-change": changes.get("") }, scalar(value, false));
  }
  /** @type {TreeMemory} */
  const fresh = { open: new Map(), shown: new Map(), current: null };
  return part(types ? "types" : "tree", fresh, (memory, again) => {
    const keys = Object.keys(value);
    const current = memory.current ?? pathTo("", keys[0], Array.isArray(value));
    const view = { ...memory, current, changes, types, again, trace, room: OPEN_ROWS - keys.length };
    /** @param {KeyboardEvent & { currentTarget: Element }} event */
    const onkeydown = (event) => {
      memory.current = moveInTree(event) ?? memory.current;
    };
    return h("ul.tree", { role: "tree", onkeydown }, treeRows(value, "", view));
  });
}

/** @param {Record<string, unknown>} value @param {string} under @param {TreeView} view @returns {HTMLElement[]} */
function treeRows(value, under, view) {
  const [keys, shown, inList] = [Object.keys(value), view.shown.get(under) ?? CHUNK, Array.isArray(value)];
  const rows = keys
    .slice(0, shown)
    .map((key) =>
      treeItem(view.types && inList ? "each" : key, value[key], pathTo(under, key, inList), view),
    );
  if (shown >= keys.length) return rows;
  const onclick = () => {
    view.shown.set(under, shown + CHUNK);
    view.again();
  };
  const more = h(".tree-row.link", { onclick }, `Show more (${number(keys.length - shown)} left)`);
  return [...rows, h("li", { role: "treeitem", tabindex: -1 }, more)];
}

/** @param {string} under @param {string} key @param {boolean} inList */
function pathTo(under, key, inList) {
  if (inList) return `${under}[${key}]`;
  return `${under}${under && "."}${/^[A-Za-z_]\w*$/.test(key) ? key : JSON.stringify(key)}`;
}

/** @param {string} name @param {unknown} value @param {string} path @param {TreeView} view */
function treeItem(name, value, path, view) {
  const tabindex = path === view.current ? 0 : -1;
  const marks = { role: "treeitem", tabindex, "data-key": path, "data-change": view.changes.get(path) };
  const key = h("span.json-key", { title: path }, name);
  const size = isContainer(value) ? Object.keys(value).length : 0;
  if (!isContainer(value) || !size) {
    const shown = view.types && !isContainer(value) ? h("span.json-type", {}, String(value)) : scalar(value);
    // Selecting some of its text is no click on it.
    const onclick = () => getSelection()?.isCollapsed !== false && view.trace?.(path);
    const traced = view.trace && { onclick, title: "Show where it came from" };
    return h("li", marks, h(traced ? ".tree-row.traced" : ".tree-row", traced, key, shown));
  }
  const summary = Array.isArray(value)
    ? `[${view.types ? "list" : count(size, "item")}]`
    : `{${count(size, "field")}}`;
  const holdsChange = [...view.changes.keys()].some(
    (each) => each.startsWith(`${path}.`) || each.startsWith(`${path}[`),
  );
  const open = view.open.get(path) ?? ((size <= view.room && name !== "headers") || holdsChange);
  if (open) view.room -= size;
  view.open.set(path, open);
  const onclick = () => {
    view.open.set(path, !open);
    view.again();
  };
  return h(
    "li",
    { ...marks, "aria-expanded": open },
    h(".tree-row", { onclick }, icon("right"), key, h("span.json-null", {}, summary)),
    open && h("ul", { role: "group" }, treeRows(value, path, view)),
  );
}

/**
 * Gives the path of the row that it moved to.
 * @param {KeyboardEvent & { currentTarget: Element }} event
 */
function moveInTree(event) {
  const item = targetOf(event);
  if (!item.matches("[role=treeitem]")) return;
  /** @type {HTMLElement[]} */
  const items = [...event.currentTarget.querySelectorAll("li")].filter((each) => each.offsetParent);
  const [at, open] = [items.indexOf(item), item.getAttribute("aria-expanded")];
  const toggle = () => childrenOf(item)[0].click();
  /** @type {Record<string, () => unknown>} */
  const moves = {
    ArrowDown: () => items[at + 1],
    ArrowUp: () => items[at - 1],
    Home: () => items[0],
    End: () => items.at(-1),
    ArrowRight: () => (open === "false" ? toggle() : open && items[at + 1]),
    ArrowLeft: () => (open === "true" ? toggle() : item.parentElement?.closest("li")),
    Enter: toggle,
    " ": toggle,
  };
  if (!moves[event.key]) return;
  event.preventDefault();
  const next = moves[event.key]();
  if (!(next instanceof HTMLElement)) return;
  for (const each of items) each.tabIndex = each === next ? 0 : -1;
  next.focus();
  return next.dataset.key;
}
