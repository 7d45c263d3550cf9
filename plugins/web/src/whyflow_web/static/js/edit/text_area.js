// A plain editor: a textarea with unseen letters, over a coloured copy of its lines that wraps in the same places.

import { childrenOf, h } from "../dom.js";
import { coloured } from "../source.js";

/** @typedef {{ line: number, column: number }} Place From 1, in characters rather than halves of surrogate pairs. */
/** @typedef {Place & { width: number }} Stretch */

const INDENT = "  ";

export class TextArea {
  /** @type {string[]} */
  #lines = [];
  #copy = h(".editor-lines", { "aria-hidden": true });
  #leaving = false;

  /** @param {string} text @param {{ changed: () => void, moved: () => void }} told */
  constructor(text, { changed, moved }) {
    this.input = h("textarea", {
      "aria-label": "Workflow",
      "aria-description": "Tab indents. To leave, press Escape and then Tab.",
      spellcheck: "false",
      autocapitalize: "off",
      autocomplete: "off",
      autocorrect: "off",
      onkeydown: (event) => this.#key(event),
      oninput: () => {
        this.#colour();
        changed();
      },
    });
    this.input.addEventListener("selectionchange", moved);
    this.input.value = text;
    this.#colour();
    this.element = h(".editor", {}, h(".editor-sheet", {}, this.#copy, this.input));
  }

  get text() {
    return this.input.value;
  }

  /** As if it were typed, so that Undo brings the old one back. */
  set text(text) {
    this.input.focus({ preventScroll: true });
    this.input.select();
    this.#type(text);
  }

  /** @returns {Place} */
  get cursor() {
    const before = this.text.slice(0, this.input.selectionStart).split("\n");
    return { line: before.length, column: [...(before.at(-1) ?? "")].length + 1 };
  }

  /** @param {Place} place */
  goTo({ line, column }) {
    const at = Math.min(line, this.#lines.length) - 1;
    const start = [...this.#lines.slice(0, at), [...this.#lines[at]].slice(0, column - 1).join("")];
    const offset = start.join("\n").length;
    this.input.focus({ preventScroll: true });
    this.input.setSelectionRange(offset, offset);
    this.element.scrollTop = childrenOf(this.#copy)[at].offsetTop - this.element.clientHeight / 2;
    const { top, bottom } = this.element.getBoundingClientRect();
    if (top < 0 || bottom > innerHeight) this.element.scrollIntoView({ block: "nearest" });
  }

  /** The mark stays with its line until that is changed. @param {number} line */
  markFailed(line) {
    this.#copy.children[line - 1]?.setAttribute("data-mark", "failed");
  }

  /** @param {Stretch[]} stretches */
  underline(stretches) {
    for (const old of this.#copy.querySelectorAll(".editor-fault")) old.remove();
    for (const { line, column, width } of stretches) {
      const at = Math.min(line, this.#lines.length) - 1;
      const letters = [...this.#lines[at]];
      /** @param {number} from @param {number} [to] */
      const cut = (from, to) => letters.slice(from, to).join("");
      const [start, end] = [column - 1, column - 1 + width];
      const fault = h("span.editor-fault", {}, cut(0, start), h("u", {}, cut(start, end) || " "), cut(end));
      this.#copy.children[at].append(fault);
    }
  }

  /** Only the lines that have changed are drawn again, so a key costs little in a long file. */
  #colour() {
    const [old, lines, rows] = [this.#lines, this.text.split("\n"), childrenOf(this.#copy)];
    const most = Math.min(old.length, lines.length);
    let [head, tail] = [0, 0];
    while (head < most && old[head] === lines[head]) head++;
    while (head + tail < most && old.at(-1 - tail) === lines.at(-1 - tail)) tail++;
    for (const row of rows.slice(head, old.length - tail)) row.remove();
    for (const line of lines.slice(head, lines.length - tail))
      this.#copy.insertBefore(h("div", {}, h("span", {}, coloured(line))), rows[old.length - tail] ?? null);
    this.#lines = lines;
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const leaving = this.#leaving;
    this.#leaving = event.key === "Escape" || (leaving && event.key === "Shift");
    if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter") this.#newLine();
    else if (event.key === "Tab" && !leaving) this.#indent(event.shiftKey);
    else return;
    event.preventDefault();
  }

  /** @param {number} offset */
  #lineStart(offset) {
    return this.text.slice(0, offset).lastIndexOf("\n") + 1;
  }

  #newLine() {
    const { selectionStart } = this.input;
    const before = this.text.slice(this.#lineStart(selectionStart), selectionStart);
    const lead = before.match(/^ *(- +(?=[\w.-]+:( |$)))?/)?.[0] ?? "";
    this.#type(`\n${" ".repeat(lead.length)}${/:( +[|>][+-]?)?$/.test(before) ? INDENT : ""}`);
  }

  /** @param {boolean} back */
  #indent(back) {
    const { selectionStart: from, selectionEnd: to } = this.input;
    if (from === to && !back) return this.#type(INDENT);
    const start = this.#lineStart(from);
    const lineEnd = this.text.indexOf("\n", from === to ? to : to - 1);
    const old = this.text.slice(start, lineEnd < 0 ? undefined : lineEnd);
    const shifted = back ? old.replace(/^ {1,2}/gm, "") : old.replace(/^(?=.)/gm, INDENT);
    if (shifted === old) return;
    this.input.setSelectionRange(start, start + old.length);
    this.#type(shifted);
    const cursor = Math.max(start, from + shifted.length - old.length);
    this.input.setSelectionRange(from === to ? cursor : start, from === to ? cursor : start + shifted.length);
  }

  /** No newer call changes a textarea and keeps its history for Undo. @param {string} text */
  #type(text) {
    document.execCommand(text ? "insertText" : "delete", false, text);
  }
}
