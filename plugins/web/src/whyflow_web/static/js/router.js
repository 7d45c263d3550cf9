// Which page is shown, and the things that end when it is left.

import { isOutage, messageOf, Refusal, withQuery } from "./api.js";
import { fill, focus, h, targetOf } from "./dom.js";
import { known } from "./known.js";
import { empty } from "./widgets.js";

/** @import { Query } from "./api.js" */

/**
 * A pattern of addresses, and what draws their page. That may give a function to call once it is in view.
 * @typedef {[RegExp, (page: Page, ...parts: string[]) => Promise<(() => void) | undefined>]} Route
 */

/** @type {Route[]} */
let routes;
/** @type {HTMLElement} */
let main;
/** @type {() => void} */
let onShown;
/** @type {Page | undefined} */
let current;

/**
 * What a page keeps for when Back leads to it again, by the `visit` in its entry of the history.
 * @type {Map<string, Record<string, unknown>>}
 */
const visits = new Map();
const KEPT_VISITS = 20;

// In milliseconds: how long a refresh may take before the frame says that the server is away.
const PATIENCE = 5000;

const queryNow = () => Object.fromEntries(new URLSearchParams(location.search));

export class Page {
  #ending = new AbortController();
  /** @type {(() => void) | undefined} Called when Back or Forward has changed `query`. */
  onquery;

  constructor() {
    this.root = h(".page");
    /** @type {Record<string, string | undefined>} */
    this.query = queryNow();
    this.signal = this.#ending.signal;
    /** @type {string} */
    this.visit = history.state?.visit ?? String(Math.random());
    this.kept = visits.get(this.visit) ?? {};
  }

  /**
   * An object that is the same again when Back leads here.
   * @template {object} Memory
   * @param {string} name
   * @param {Memory} fresh
   */
  memory(name, fresh) {
    this.kept[name] ??= fresh;
    return /** @type {Memory} */ (this.kept[name]);
  }

  leave() {
    this.#ending.abort();
  }

  /** @param {string} text */
  set title(text) {
    if (!this.signal.aborted) document.title = `${text} · whyflow`;
  }

  /**
   * Keeps state in the address, so that a link or a reload restores it. Null removes a key.
   * @param {Query} changes
   * @param {boolean} [covering] It opens something over the page, which Back should close.
   */
  remember(changes, covering = false) {
    for (const [name, value] of Object.entries(changes))
      this.query[name] = value || value === 0 ? String(value) : undefined;
    if (this.signal.aborted) return;
    const address = withQuery(location.pathname, this.query);
    if (covering && !history.state?.covering) history.pushState({ visit: this.visit, covering }, "", address);
    else history.replaceState(history.state, "", address);
  }

  /**
   * Calls `refresh` again and again while the page is in view. `seconds` may be a function.
   * @param {() => Promise<unknown>} refresh
   * @param {number | (() => number)} seconds
   */
  poll(refresh, seconds) {
    let took = 0;
    const wait = () => {
      // A slow answer is asked for less often, so that watching a large run doesn't starve its worker.
      setTimeout(turn, Math.max(1000 * (typeof seconds === "function" ? seconds() : seconds), 3 * took));
    };
    const turn = async () => {
      if (this.signal.aborted) return;
      const began = performance.now();
      const doubt = setTimeout(() => document.body.classList.add("offline"), PATIENCE);
      try {
        if (!document.hidden) await refresh();
        document.body.classList.remove("offline");
      } catch (error) {
        if (!(error instanceof Refusal)) reportError(error);
        else if (error.status === 404 && !this.signal.aborted) show();
        else document.body.classList.add("offline");
      }
      clearTimeout(doubt);
      took = Math.min(PATIENCE, performance.now() - began);
      wait();
    };
    wait();
  }

  /**
   * Single-key shortcuts. They rest during typing and in a dialog or menu. Giving false passes a key on.
   * @param {Record<string, () => unknown>} handlers
   */
  keys(handlers) {
    /** @param {KeyboardEvent} event */
    const listener = (event) => {
      const taken = event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey;
      if (taken || !handlers[event.key] || wantsKey(event) || document.querySelector("dialog, .menu")) return;
      if (handlers[event.key]() !== false) event.preventDefault();
    };
    document.addEventListener("keydown", listener, { signal: this.signal });
  }
}

/** @param {KeyboardEvent} event */
function wantsKey(event) {
  const [target, key] = [targetOf(event), event.key];
  if (target.matches("textarea, select, input:not([type=checkbox], [type=range])")) return true;
  // Someone who has just been refused may still be typing.
  if (target.closest(".request:has(.problem)")) return true;
  if (target.matches("[type=range]") && key.startsWith("Arrow")) return true;
  return [" ", "Enter"].includes(key) && target.matches("a, button, input, summary");
}

function keepScroll() {
  if (current?.root.isConnected) current.memory("scroll", { top: 0 }).top = scrollY;
}

function traverse() {
  if (!current || history.state?.visit !== current.visit) {
    keepScroll();
    return show();
  }
  const before = withQuery("", current.query);
  current.query = queryNow();
  // What covered the page has been closed by its own button, so Back has nothing to undo here.
  if (before === withQuery("", current.query) && !history.state.covering) history.back();
  else current.onquery?.();
}

/** @param {string} address */
export function go(address) {
  keepScroll();
  history.pushState(null, "", address);
  return show();
}

/** The old page stays until the new one is ready, so that moving around doesn't flicker. */
export async function show() {
  current?.leave();
  for (const open of document.querySelectorAll("dialog, .menu")) open.remove();
  const page = new Page();
  current = page;
  history.replaceState(
    { ...history.state, visit: page.visit },
    "",
    `${location.origin}${location.pathname.replace(/(.)\/+$/, "$1")}${location.search}`,
  );
  visits.set(page.visit, page.kept);
  for (const old of [...visits.keys()].slice(0, -KEPT_VISITS)) visits.delete(old);
  const [pattern, draw] = known(routes.find(([each]) => each.test(location.pathname)));
  main.setAttribute("aria-busy", "true");
  /** @type {(() => void) | undefined} */
  let shown;
  try {
    shown = await draw(
      page,
      ...known(location.pathname.match(pattern))
        .slice(1)
        .map((part) => part && decodeURIComponent(part)),
    );
  } catch (error) {
    if (page.signal.aborted) return;
    showFault(page, error);
  }
  if (page !== current) return;
  const fromTab = document.activeElement?.matches("[role=tab]");
  fill(main, page.root).removeAttribute("aria-busy");
  if (fromTab) focus(main.querySelector("[role=tab][aria-selected=true]"));
  scrollTo(0, page.memory("scroll", { top: 0 }).top);
  shown?.();
  onShown();
}

/** @param {Page} page @param {unknown} error */
function showFault(page, error) {
  const refusal = error instanceof Refusal ? error : null;
  if (!refusal) reportError(error);
  const title = refusal?.status === 404 ? "Not found" : "This page can't be shown";
  page.title = title;
  const back = h("a.button", { href: "/" }, "Back to the overview");
  if (isOutage(error)) page.poll(show, 2);
  fill(page.root, empty(title, h("p", {}, messageOf(error), " ", refusal?.hint), back));
}

/** @param {HTMLElement} element @param {Route[]} table @param {() => void} afterEach */
export function start(element, table, afterEach) {
  [main, routes, onShown] = [element, table, afterEach];
  history.scrollRestoration = "manual";
  addEventListener("popstate", traverse);
  document.addEventListener("click", (event) => {
    const link = targetOf(event).closest("a[href^='/']:not([download])");
    if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(known(link.getAttribute("href")));
  });
  return show();
}
