// Small pieces that every page uses.

import { caller, messageOf, NOT_OFFERED, path, Refusal, withQuery } from "./api.js";
import { childrenOf, fill, h, moveFocus } from "./dom.js";
import * as format from "./format.js";
import { icon } from "./icons.js";

/** @import { Attributes, Child } from "types/dom" */
/** @import { Obstacle, Query } from "./api.js" */
/** @import { IconName } from "./icons.js" */

/** @typedef {"good" | "bad" | "busy" | "warn" | "quiet" | "accent"} Tone */
/** @typedef {[value: string | number, label: string]} Choice */
/** @typedef {[name: string, label: string, count?: number]} Tab */

/**
 * How a button looks. One that is impossible says why.
 * @typedef {{ symbol?: IconName, kind?: string | null, impossible?: Obstacle } & Attributes} ButtonLook
 */

/** @type {Choice[]} */
export const TIMES = [
  ["", "Any time"],
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
];

// Each status has a shape as well as a colour.
/** @type {Record<string, [Tone, IconName]>} */
const LOOKS = {
  succeeded: ["good", "ok"],
  done: ["good", "ok"],
  approved: ["good", "ok"],
  answered: ["good", "ok"],
  failed: ["bad", "cross"],
  rejected: ["bad", "barred"],
  expired: ["bad", "clock"],
  not_sent: ["bad", "barred"],
  running: ["busy", "spin"],
  in_flight: ["busy", "spin"],
  waiting: ["warn", "pause"],
  interrupted: ["warn", "alert"],
  held: ["warn", "alert"],
  in_doubt: ["warn", "alert"],
  withheld: ["warn", "alert"],
  queued: ["quiet", "clock"],
  cancelled: ["quiet", "barred"],
  stopped: ["quiet", "barred"],
  skipped: ["quiet", "skip"],
  deduplicated: ["quiet", "skip"],
  undone: ["accent", "retry"],
};

/** @param {string} status @returns {[Tone, IconName]} */
const look = (status) => LOOKS[status] ?? ["quiet", "ring"];
/** @param {string} status */
export const tone = (status) => look(status)[0];

/** @param {string} status */
export function statusIcon(status) {
  const [tone, shape] = look(status);
  return h(
    "span.status-icon",
    { "data-tone": tone, role: "img", "aria-label": format.words(status) },
    icon(shape),
  );
}

/** @param {string} status @param {string} [text] */
export function badge(status, text = format.capital(format.words(status))) {
  const [tone, shape] = look(status);
  return h("span.badge", { "data-tone": tone }, icon(shape), text);
}

/** @param {string} text @param {Tone} [tone] @param {string | null} [title] */
export const tag = (text, tone = "quiet", title = null) => h("span.tag", { "data-tone": tone, title }, text);

/** @param {boolean | null} result */
export function verdict(result) {
  if (result === null) return tag("not checked");
  return result ? tag("yes", "good") : tag("no", "warn");
}

/** @param {string} id @param {Query} [query] */
export const runAddress = (id, query) => withQuery(path`/runs/${id}`, query);
/** @param {string} id @param {Query} [query] */
export const runLink = (id, query) => h("a.mono", { href: runAddress(id, query) }, id);

/**
 * A time such as "3m ago", which the page keeps up to date.
 * @param {string | null | undefined} time
 */
export function ago(time) {
  return time && h("time.ago", { datetime: time, title: format.fullTime(time) }, format.relative(time));
}

/**
 * Marks a control for as long as its action takes, and ignores clicks meanwhile.
 * @param {Element} control
 * @param {() => unknown} action
 */
function whileBusy(control, action) {
  if (control.hasAttribute("aria-busy")) return;
  const result = action();
  if (!(result instanceof Promise)) return;
  control.setAttribute("aria-busy", "true");
  result.catch(toastError).finally(() => control.removeAttribute("aria-busy"));
}

/**
 * @param {string | null} text
 * @param {(event: Event & { currentTarget: Element }) => unknown} onclick
 * @param {ButtonLook} [look]
 */
export function button(text, onclick, { symbol, kind, impossible, ...attributes } = {}) {
  if (impossible === NOT_OFFERED) return null;
  /** @param {Event & { currentTarget: Element }} event */
  const click = (event) =>
    impossible ? toast(impossible) : whileBusy(event.currentTarget, () => onclick(event));
  return h(
    `button.button${kind ? `.${kind}` : ""}`,
    { type: "button", onclick: click, title: impossible, "aria-disabled": impossible && true, ...attributes },
    symbol && icon(symbol),
    text,
  );
}

/** @param {IconName} symbol @param {string} label @param {() => unknown} onclick */
export function iconButton(symbol, label, onclick) {
  return h(
    "button.icon-button",
    { type: "button", title: label, "aria-label": label, onclick },
    icon(symbol),
  );
}

/** @param {string} text */
export function toast(text) {
  const note = h(".toast", { role: "status", popover: "manual" }, text);
  document.querySelector(".toast")?.remove();
  document.body.append(note);
  note.showPopover();
  setTimeout(() => note.remove(), 3500);
}

/** @param {unknown} error */
export const toastError = (error) => toast(format.localTimes(messageOf(error)));

/** @param {string} text */
export async function copy(text) {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // The clipboard's own interface exists only over HTTPS and on localhost.
    /** @param {ClipboardEvent} event */
    const give = (event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", give, { once: true });
    document.execCommand("copy");
  }
  toast("Copied");
}

/** @param {string} text */
export function command(text) {
  return h(
    ".command",
    {},
    h("code", {}, text),
    iconButton("copy", "Copy the command", () => copy(text)),
  );
}

/** @param {string} title @param {...Child} more */
export const empty = (title, ...more) => h(".empty", {}, h("strong", {}, title), more);

export function withheld(what = "Values") {
  return h("p.withheld", {}, icon("lock"), `${what} are hidden from the role ${caller().role}.`);
}

/** @param {unknown} error */
export function problem(error) {
  const refusal = error instanceof Refusal ? error : null;
  if (!refusal) reportError(error);
  const lines = refusal?.problems.length ? refusal.problems : [messageOf(error), refusal?.hint];
  return h(
    ".problem",
    { role: "alert" },
    lines.map((line) => line && h("p", {}, format.localTimes(line))),
  );
}

/**
 * A click handler that runs `action` once at a time, and shows a refusal in `notice`, which is never redrawn.
 * @param {Element} notice
 * @param {() => unknown} action
 * @returns {(event?: Event) => Promise<void>}
 */
export function attempt(notice, action) {
  let busy = false;
  return async (event) => {
    event?.preventDefault();
    if (busy) return;
    busy = true;
    fill(notice);
    try {
      await action();
    } catch (error) {
      fill(notice, problem(error));
    }
    busy = false;
  };
}

/** @param {Child} title @param {...Child} content */
export function section(title, ...content) {
  return h(
    "section.section",
    { "data-key": typeof title === "string" ? title : null },
    h("h3", {}, title),
    content,
  );
}

/** @param {Child} title @param {Child} tools @param {...Child} content */
export function card(title, tools, ...content) {
  return h(
    "section.card",
    { "data-key": typeof title === "string" ? title : null },
    h("header", {}, h("h2", {}, title), h(".tools", {}, tools)),
    content,
  );
}

/**
 * Labelled values. Those that are empty are left out.
 * @param {[string, Child | 0][]} pairs
 */
export function facts(pairs) {
  const given = pairs.map(([name, value]) =>
    value ? h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, value)) : null,
  );
  return h("dl.facts", {}, given);
}

/** @param {Child[]} headings @param {Child} rows */
export function table(headings, rows) {
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      headings.map((text) => h("th", { scope: "col" }, text)),
    ),
  );
  return h(".scrolls", {}, h("table", {}, head, h("tbody", {}, rows)));
}

/** @param {...Child} cells */
export const row = (...cells) =>
  h(
    "tr",
    {},
    cells.map((cell) => h("td", {}, cell)),
  );

/**
 * Arrow keys move between them.
 * @param {Tab[]} choices
 * @param {string} chosen
 * @param {(name: string) => unknown} choose
 */
export function tabs(choices, chosen, choose) {
  /** @param {Tab} tab */
  const tab = ([name, label, amount]) => {
    const attributes = { role: "tab", "aria-selected": name === chosen, onclick: () => choose(name) };
    return h("button", attributes, label, amount ? h("span.count", {}, format.number(amount)) : null);
  };
  const list = h(
    ".tabs",
    { role: "tablist", onkeydown: (event) => moveFocus(event, "ArrowLeft", "ArrowRight") },
    choices.map(tab),
  );
  requestAnimationFrame(() => {
    const open = childrenOf(list).find((each) => each.matches("[aria-selected=true]"));
    if (open) list.scrollLeft = open.offsetLeft - 120;
  });
  return list;
}

/**
 * @param {string} label
 * @param {Choice[]} choices
 * @param {string | number | null | undefined} chosen
 * @param {(value: string) => unknown} [choose]
 */
export function select(label, choices, chosen, choose) {
  const options = choices.map(([value, text]) =>
    h("option", { value, selected: `${value}` === `${chosen ?? ""}` }, text),
  );
  return h(
    "select",
    { "aria-label": label, onchange: (event) => choose?.(event.currentTarget.value) },
    options,
  );
}

/** @param {string} label @param {boolean} checked @param {(checked: boolean) => unknown} choose */
export function checkbox(label, checked, choose) {
  const box = h("input", {
    type: "checkbox",
    checked,
    onchange: (event) => choose(event.currentTarget.checked),
  });
  return h("label.check", {}, box, label);
}

/** @param {string} label @param {Element} control */
export const field = (label, control) =>
  h("label.field", { "data-key": label }, h("span", {}, label), control);

/** @param {string} label @param {string | undefined} value @param {(text: string) => unknown} choose */
export function searchBox(label, value, choose) {
  return h("input", {
    type: "search",
    "aria-label": label,
    placeholder: label,
    value,
    onchange: (event) => choose(event.currentTarget.value.trim()),
  });
}
