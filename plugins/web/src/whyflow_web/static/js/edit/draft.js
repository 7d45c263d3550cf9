// An edit that is under way. The browser keeps it, so that it outlasts a reload or a closed tab.

import { caller } from "../api.js";

/**
 * @typedef {object} Draft
 * @property {number} base The version that it changes.
 * @property {number | null} live The one that was live when it began.
 * @property {string} text
 * @property {string} note
 * @property {{ version: number, text: string } | null} saved What was last saved of it.
 */

/** @param {string} workflow */
const keyOf = (workflow) => JSON.stringify(["draft", caller().name, workflow]);

/** @param {string} workflow @returns {Draft | null} */
export const keptDraft = (workflow) => JSON.parse(localStorage.getItem(keyOf(workflow)) ?? "null");

/**
 * Null forgets it. Gives false if the browser has no room.
 * @param {string} workflow
 * @param {Draft | null} draft
 */
export function keepDraft(workflow, draft) {
  try {
    if (draft) localStorage.setItem(keyOf(workflow), JSON.stringify(draft));
    else localStorage.removeItem(keyOf(workflow));
    return true;
  } catch {
    return false;
  }
}
