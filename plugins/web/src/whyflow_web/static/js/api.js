// Talking to the server, and who we are to it.

const ROLES = ["viewer", "operator", "publisher", "admin"];

export const session = { caller: null };

export const may = (role) => ROLES.indexOf(session.caller.role) >= ROLES.indexOf(role);

/** Why the caller can't do what takes this role, or null if they can. */
export const lacks = (role) => (may(role) ? null : `Takes the role ${role}; you are ${session.caller.role}.`);

export class Refusal extends Error {
  constructor(status, error) {
    super(error.message);
    Object.assign(this, { status, code: error.code, hint: error.hint, problems: error.problems ?? [] });
  }
}

/** A path whose interpolated parts are percent-encoded. */
export function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export function withQuery(address, query = {}) {
  const given = Object.entries(query).filter(([, value]) => ![null, undefined, "", false].includes(value));
  return given.length ? `${address}?${new URLSearchParams(given)}` : address;
}

/** Like JSON.parse, but an integer too long for a double, such as an id, keeps its digits. */
export function parseJson(text) {
  if (!JSON.rawJSON || !/[^\d.]\d{16}|^\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source)
      ? JSON.rawJSON(source)
      : value,
  );
}

export async function request(method, address, body) {
  const headers =
    method === "GET" ? {} : { "X-Requested-With": "whyflow", "Content-Type": "application/json" };
  let response, text;
  try {
    response = await fetch(address, { method, headers, body: body && JSON.stringify(body) });
    text = await response.text();
  } catch {
    throw new Refusal(0, { code: "offline", message: "The server can't be reached." });
  }
  if (response.ok) return parseJson(text);
  if (response.status === 401 && session.caller) location.reload();
  const ours = response.headers.get("Content-Type") === "application/json";
  const error = ours ? JSON.parse(text).error : { message: `The server answered ${response.status}.` };
  throw new Refusal(response.status, error);
}

export const get = (address, query) => request("GET", withQuery(`/api/v1${address}`, query));
export const post = (address, body = {}) => request("POST", `/api/v1${address}`, body);
export const remove = (address) => request("DELETE", `/api/v1${address}`);
