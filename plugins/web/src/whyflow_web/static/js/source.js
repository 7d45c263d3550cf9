// Workflow files, excerpts of them, and diffs.

import { h } from "./dom.js";
import { known } from "./known.js";
import { tag } from "./widgets.js";

/** @import { Child } from "types/dom" */
/** @import { ChangesReport, Excerpt } from "types/reports" */

const LINE = /^(\s*(?:- )?)([\w.-]+(?=:(?: |$)))?(.*)$/s;

/**
 * Light colouring by the look of one line. It isn't a YAML parser, and only ever changes colours.
 * @param {string} line
 */
export function coloured(line) {
  if (/^\s*#/.test(line)) return h("span.yaml-comment", {}, line);
  const [, indent, key, rest] = known(line.match(LINE));
  const parts = rest.length > 2000 ? [rest] : rest.split(/(\$\{\{.*?\}\})/);
  return [
    indent,
    key && h("span.yaml-key", {}, key),
    parts.map((part, at) => (at % 2 ? h("span.yaml-template", {}, part) : part)),
  ];
}

/** @param {number | ""} number @param {Child} content @param {string} [mark] */
const numbered = (number, content, mark) =>
  h(".line", { "data-mark": mark }, h("span.line-number", { "data-number": number }), h("code", {}, content));

/** @param {string} text */
const lines = (text) => text.replace(/\r?\n$/, "").split(/\r?\n/);

/**
 * `marks` maps line numbers to "chosen" or "failed".
 * @param {string} text
 * @param {Record<string, string>} [marks]
 */
export function source(text, marks = {}) {
  return h(
    ".code",
    { tabindex: 0 },
    lines(text).map((line, at) => numbered(at + 1, coloured(line), marks[at + 1])),
  );
}

/** @param {Excerpt[]} found */
export function excerpts(found) {
  const shown = found.map((each) => ({ ...each, text: each.text ?? "" }));
  const indent = Math.min(...shown.map(({ text }) => text.length - text.trimStart().length));
  const rows = shown.map(({ line, text, start, width }) => {
    // The offsets count characters, where a string's own count halves of surrogate pairs.
    /** @param {number} from @param {number} [to] */
    const cut = (from, to) => [...text].slice(from, to).join("");
    const parts = width
      ? [cut(indent, start), h("mark", {}, cut(start, start + width)), cut(start + width)]
      : cut(indent);
    return numbered(line, parts);
  });
  return h(".code.excerpt", {}, rows);
}

/** @param {string} text */
function diff(text) {
  let number = 0;
  const rows = lines(text)
    .slice(2)
    .map((line) => {
      const hunk = line.match(/^@@ -\S+ \+(\d+)/);
      if (hunk) {
        number = Number(hunk[1]);
        return numbered("", line, "hunk");
      }
      const mark = { "+": "added", "-": "removed" }[line[0]];
      return numbered(mark === "removed" ? "" : number++, line, mark);
    });
  return h(".code", { tabindex: 0 }, rows);
}

/**
 * What one version changes in another: in sentences, and then line by line.
 * @param {ChangesReport} changes
 * @param {{ sentences?: boolean }} [options]
 */
export function versionChanges(changes, { sentences = true } = {}) {
  if (changes.same) return h("p.pad.muted", {}, "They are the same.");
  return [
    sentences &&
      h(
        "ul.sentences.pad",
        {},
        changes.sentences.map((sentence) => h("li", {}, sentence)),
      ),
    changes.diff && diff(changes.diff),
    [...changes.files, ...changes.children].map((file) => [
      h("h3.pad.mono", {}, file.path, " ", tag(file.change)),
      file.diff && diff(file.diff),
    ]),
  ];
}

/**
 * What a project's version was published from.
 * @param {import("types/reports").VersionEntry} version
 */
export const originTags = ({ commit, dirty, target }) =>
  h(
    "span.origin",
    {},
    commit && h("code", { title: `Commit ${commit}` }, commit.slice(0, 10)),
    dirty && tag("uncommitted edits", "warn"),
    target && tag(`target ${target}`),
  );
