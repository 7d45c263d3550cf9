// Talking to the server, and who we are to it.

import { known } from "./known.js";

/** @import { Action } from "types/reports" */

/** @typedef {"approver" | "viewer" | "operator" | "publisher" | "admin"} Role */
/** @typedef {{ name: string, role: Role, projects: string[] | null }} Caller */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

/** @type {Role[]} */
const ROLES = ["approver", "viewer", "operator", "publisher", "admin"];

/** @type {{ caller: Caller | null }} */
export const session = { caller: null };

/** Who has logged in. Only the login page is drawn without one. */
export const caller = () => known(session.caller);

/** @param {Role} role */
export const may = (role) => ROLES.indexOf(caller().role) >= ROLES.indexOf(role);

/** In place of the reason why something is impossible: the caller's role never could, so it isn't offered. */
export const NOT_OFFERED = true;

/** @typedef {string | typeof NOT_OFFERED | false | null} Obstacle */

/** @param {Role} role @returns {Obstacle} */
export const lacks = (role) => (may(role) ? null : NOT_OFFERED);

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{ message: string, code?: string, hint?: string | null, problems?: string[], actions?: Action[] }} error
   */
  constructor(status, error) {
    super(error.message);
    this.status = status;
    this.code = error.code;
    // Such a hint words its actions for the command line or a program. A page has buttons for them.
    this.hint = error.actions?.length ? null : error.hint;
    this.problems = error.problems ?? [];
    this.actions = error.actions ?? [];
  }
}

/**
 * Whether the server gave no answer of its own. An action may or may not have been carried out.
 * @param {unknown} error
 */
export const isOutage = (error) => error instanceof Refusal && (error.status === 0 || error.status >= 500);

/**
 * Whether the action that met this error may yet turn out to have been done.
 * @param {unknown} error
 */
export const isUnsettled = (error) =>
  isOutage(error) || (error instanceof Refusal && ["in_progress", "answer_lost"].includes(error.code ?? ""));

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * A path whose interpolated parts are percent-encoded.
 * @param {TemplateStringsArray} parts
 * @param {...(string | number)} values
 */
export function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** @param {string} address @param {Query} [query] */
export function withQuery(address, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  return given.length
    ? `${address}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`
    : address;
}

/**
 * Like JSON.parse, but a number that a double would round, such as a long id, keeps its digits.
 * @param {string} text
 * @returns {unknown}
 */
export function parseJson(text) {
  if (!JSON.rawJSON || !/[\d.]{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source = "" }) =>
    typeof value === "number" && isRounded(value, source) ? JSON.rawJSON(source) : value,
  );
}

/**
 * @param {number} value
 * @param {string} source
 */
function isRounded(value, source) {
  if (/^-?\d+$/.test(source)) return !Number.isSafeInteger(value);
  const [read, written] = [String(value), source].map((text) =>
    text.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, ""),
  );
  return read !== written;
}

/**
 * The caller says what the answer is: nothing checks that at run time.
 * @template [Answer=unknown]
 * @param {string} method
 * @param {string} address
 * @param {object} [body]
 * @param {Record<string, string>} [more] Headers.
 * @returns {Promise<Answer>}
 */
export async function request(method, address, body, more = {}) {
  const isForm = body instanceof FormData;
  /** @type {Record<string, string>} */
  const headers = method === "GET" ? {} : { ...more, "X-Requested-With": "whyflow" };
  if (method !== "GET" && !isForm) headers["Content-Type"] = "application/json";
  /** @type {Response} */
  let response;
  let text = "";
  try {
    // A read that hangs would keep its page from asking again.
    const signal = method === "GET" ? AbortSignal.timeout(60_000) : null;
    response = await fetch(address, {
      method,
      headers,
      signal,
      body: isForm ? body : body && JSON.stringify(body),
    });
    text = await response.text();
  } catch {
    throw new Refusal(0, { code: "offline", message: "The server can't be reached." });
  }
  if (response.ok) return /** @type {Answer} */ (parseJson(text));
  if (response.status === 401 && session.caller) location.reload();
  const ours = response.headers.get("Content-Type") === "application/json";
  const error = ours ? JSON.parse(text).error : { message: `The server answered ${response.status}.` };
  throw new Refusal(response.status, error);
}

/**
 * @template Answer
 * @param {string} address
 * @param {Query} [query]
 * @returns {Promise<Answer>}
 */
export const get = (address, query) => request("GET", withQuery(`/api/v1${address}`, query));

/**
 * For a question that needs a body, such as a plan.
 * @template Answer
 * @param {string} address
 * @param {object} body
 * @returns {Promise<Answer>}
 */
export const ask = (address, body) => request("POST", `/api/v1${address}`, body);

/**
 * The key of each action whose answer was lost. Sent again with it, the action is done once.
 * @type {Map<string, string>}
 */
const unanswered = new Map();

/** @param {object} expected */
const expecting = (expected) => ({ "Whyflow-Expect": JSON.stringify(expected) });

/** @param {object} [body] */
function contentOf(body) {
  if (!(body instanceof FormData)) return body;
  return [...body].map(([name, each]) => [
    name,
    each instanceof File ? [each.name, each.size, each.lastModified] : each,
  ]);
}

/**
 * @template Answer
 * @param {string} method
 * @param {string} address
 * @param {object} [body]
 * @param {object} [expected] Fields of the run or workflow as the page shows them. If one has changed, it is refused.
 * @returns {Promise<Answer>}
 */
async function act(method, address, body, expected) {
  const action = JSON.stringify([method, address, contentOf(body)]);
  const key = unanswered.get(action) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  unanswered.set(action, key);
  const headers = { "Idempotency-Key": key, ...(expected && expecting(expected)) };
  try {
    const answer = await request(method, `/api/v1${address}`, body, headers);
    unanswered.delete(action);
    return /** @type {Answer} */ (answer);
  } catch (error) {
    if (error instanceof Refusal && isOutage(error)) error.hint = "Try again: it won't be done twice.";
    if (!isUnsettled(error)) unanswered.delete(action);
    throw error;
  }
}

/**
 * @template [Answer=unknown]
 * @param {string} address
 * @param {object} [body]
 * @param {object} [expected]
 * @returns {Promise<Answer>}
 */
export const post = (address, body = {}, expected = undefined) => act("POST", address, body, expected);

/**
 * For an action that only sets a state, and so is harmless twice. It takes no key: that of a lost answer would
 * make the same action do nothing later, when the state has been set back and it is meant anew.
 * @param {string} address
 * @param {object} body
 * @param {object} expected
 */
export const setState = (address, body, expected) =>
  request("POST", `/api/v1${address}`, body, expecting(expected));

/** @param {string} address @param {object} [expected] */
export const remove = (address, expected) => act("DELETE", address, undefined, expected);
