// One edit of one workflow: its text, what the server says of it, and what can be done with it.

import { ask, path, post, setState } from "../api.js";
import { known } from "../known.js";
import * as read from "../read.js";
import { Question } from "./asking.js";
import { keepDraft, keptDraft } from "./draft.js";
import { TextArea } from "./text_area.js";

/** @import { BriefRun } from "types/api" */
/** @import * as reports from "types/reports" */
/** @import { Draft } from "./draft.js" */

/**
 * What was found for a text, which may have been changed since.
 * @template Found
 * @typedef {{ text: string, found: Found }} Trial
 */

/** @param {reports.WorkflowReport} workflow @param {BriefRun | null} run */
const startingVersion = (workflow, run) => workflow.live ?? run?.version ?? workflow.latest;

/** @param {reports.WorkflowReport} workflow @param {reports.VersionReport} base @returns {Draft} */
const freshDraft = ({ live }, { version, text }) => ({
  base: version,
  live,
  text: known(text),
  note: "",
  saved: null,
});

export class Edit {
  /** @type {Trial<reports.CaseReport[]> | null} */
  tests = null;
  /** @type {Trial<reports.BacktestReport> | null} */
  backtest = null;
  /** @type {number | null} */
  published = null;
  /** @type {string} The item in which expressions are tried, as it was typed. */
  item = "";
  isKept = true;
  #asked = 0;
  #heard = 0;
  /** Called when there is something new to show. */
  told = () => {};

  /** @param {string} name @param {string | undefined} runId @param {AbortSignal} signal */
  static async open(name, runId, signal) {
    const workflow = await read.workflow(name);
    const id = runId ?? workflow.last_run?.id;
    const found = id ? await read.run(id) : null;
    const run = found?.workflow === name ? found : null;
    const kept = keptDraft(name);
    const draft = kept && kept.base <= workflow.latest ? kept : null;
    const base = await read.version(name, draft?.base ?? startingVersion(workflow, run));
    return new Edit(workflow, run, base, draft ?? freshDraft(workflow, base), signal);
  }

  /**
   * @param {reports.WorkflowReport} workflow
   * @param {BriefRun | null} run
   * @param {reports.VersionReport} base
   * @param {Draft} draft
   * @param {AbortSignal} signal
   */
  constructor(workflow, run, base, draft, signal) {
    this.workflow = workflow;
    this.run = run;
    this.base = base;
    this.draft = draft;
    this.address = path`/workflows/${workflow.name}`;
    this.definition = base.definition;
    this.area = new TextArea(draft.text, { changed: () => this.#changed(), moved: () => this.value?.soon() });
    /** @type {Question<reports.EditReport>} */
    this.check = new Question(
      `${this.address}/check`,
      () => this.#body,
      () => this.#checked(),
      signal,
    );
    const cursor = () => ({ text: this.area.text, ...this.area.cursor, item: this.item || null });
    /** @type {Question<reports.CursorReport> | null} */
    this.value = run && new Question(path`/runs/${run.id}/evaluate-at`, cursor, () => this.told(), signal);
  }

  get #body() {
    return { text: this.draft.text, version: this.draft.base };
  }

  get isChanged() {
    return this.draft.text !== this.base.text;
  }

  /** Whether another version has gone live since it began. */
  get isOvertaken() {
    return ![this.draft.live, this.draft.saved?.version].includes(this.workflow.live);
  }

  /** The stored version that has its text, if any. */
  get version() {
    const { saved, text, base } = this.draft;
    return saved?.text === text ? saved.version : this.isChanged ? null : base;
  }

  /** @param {Partial<Draft>} changes */
  update(changes) {
    Object.assign(this.draft, changes);
    this.isKept = keepDraft(this.workflow.name, this.isChanged ? this.draft : null);
    this.check.soon();
    this.told();
  }

  #changed() {
    this.update({ text: this.area.text });
    this.value?.soon();
  }

  #checked() {
    const { answer, isCurrent } = this.check;
    this.definition = answer?.definition ?? this.definition;
    const own = (answer?.problems ?? []).filter(({ file, line }) => !file && line);
    if (isCurrent)
      this.area.underline(
        own.map(({ line, column, width }) => ({ line: known(line), column: column ?? 1, width })),
      );
    this.told();
  }

  async refresh() {
    const { workflow, run } = this;
    const turn = ++this.#asked;
    const found = await Promise.all([read.workflow(workflow.name), run && read.run(run.id)]);
    // One that was asked before a publish may come back after it.
    if (turn < this.#heard) return;
    this.#heard = turn;
    [this.workflow, this.run] = found;
    // Its own version may have been published elsewhere, or the answer to that may have been lost.
    if (this.workflow.live === this.draft.saved?.version) {
      this.published = this.workflow.live;
      this.draft.note = "";
      await this.goOnFromLive();
    }
    this.told();
  }

  /** Keeps the text, which from now on counts as a change of the live version. */
  async goOnFromLive() {
    const { workflow } = this;
    this.base = await read.version(workflow.name, startingVersion(workflow, this.run));
    this.update({ ...freshDraft(workflow, this.base), text: this.area.text, note: this.draft.note });
  }

  async startAgain() {
    await this.goOnFromLive();
    const { cursor } = this.area;
    this.area.text = known(this.base.text);
    this.area.goTo(cursor);
  }

  async test() {
    const body = this.#body;
    this.tests = { text: body.text, found: await post(`${this.address}/test`, body) };
  }

  async playBack() {
    const body = this.#body;
    this.backtest = { text: body.text, found: await ask(`${this.address}/backtest`, body) };
  }

  async save() {
    const body = { ...this.#body, note: this.draft.note };
    /** @type {reports.VersionReport} */
    const { version } = await post(`${this.address}/versions`, body, { live: this.draft.live });
    this.update({ saved: { version, text: body.text } });
  }

  /** @param {number} version */
  async publish(version) {
    const { live, note, text } = this.draft;
    this.update({ saved: this.draft.saved?.version === version ? this.draft.saved : { version, text } });
    await setState(`${this.address}/publish`, { version, note }, { live });
    await this.refresh();
  }
}
