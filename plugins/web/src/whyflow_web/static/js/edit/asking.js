// A question that is put to the server again as its subject changes.

import { ask, isOutage } from "../api.js";

// In milliseconds.
const [PAUSE, ASK_AGAIN] = [200, 2000];

/**
 * It waits for a pause in the typing, has one request under way at most, and outlasts an outage.
 * @template Answer
 */
export class Question {
  /** @type {Answer | null} The last, which may be out of date. */
  answer = null;
  /** @type {unknown} */
  fault = null;
  #answered = "";
  #timer = 0;
  #asking = false;

  /** @param {string} address @param {() => object} body @param {() => void} told @param {AbortSignal} signal */
  constructor(address, body, told, signal) {
    this.address = address;
    this.body = body;
    this.told = told;
    this.signal = signal;
  }

  /** Whether the answer or the fault is about things as they are now. */
  get isCurrent() {
    return this.#answered === JSON.stringify(this.body());
  }

  soon(milliseconds = PAUSE) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.now(), milliseconds);
  }

  async now() {
    if (this.#asking || this.signal.aborted || this.isCurrent) return;
    const body = this.body();
    this.#asking = true;
    try {
      [this.answer, this.fault] = [await ask(this.address, body), null];
    } catch (fault) {
      this.fault = fault;
    }
    this.#asking = false;
    this.#answered = isOutage(this.fault) ? "" : JSON.stringify(body);
    this.soon(isOutage(this.fault) ? ASK_AGAIN : PAUSE);
    this.told();
  }
}
