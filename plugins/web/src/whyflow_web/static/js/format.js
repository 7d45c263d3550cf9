// Numbers, times and names as people read them.

/** @param {number} amount */
export const number = (amount) => amount.toLocaleString("en-US");
/** @param {number} amount @param {string} noun @param {string} [many] */
export const count = (amount, noun, many = `${noun}s`) => `${number(amount)} ${amount === 1 ? noun : many}`;
/** @param {string} name */
export const words = (name) => name.replaceAll("_", " ");
/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * An item as the API takes it: `3`, `3.1` in nested loops, or `3#2` for a round.
 * @typedef {string | null} Item
 */

/** @param {{ item_path?: number[] | null }} report @returns {Item} */
export const itemOf = (report) => report.item_path?.join(".") || null;
/** @param {{ item_path: number[], item_with_rounds?: string }} report */
export const exactItemOf = (report) => report.item_with_rounds ?? itemOf(report);
/** @param {string} step @param {Item} [item] */
export const place = (step, item) => (item ? `${step}[${item}]` : step);
/** @param {{ step?: string | null, item_path?: number[] }} report */
export const placeOf = (report) => place(report.step ?? "", itemOf(report));

/** @type {[number, string, number, string][]} */
const UNITS = [
  [86400, "d", 3600, "h"],
  [3600, "h", 60, "m"],
  [60, "m", 1, "s"],
];

/** @param {number | null | undefined} seconds */
export function duration(seconds) {
  if (seconds === null || seconds === undefined) return "";
  if (seconds < 0.001) return "<1ms";
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)}ms`;
  if (seconds < 9.95) return `${seconds.toFixed(1)}s`;
  const whole = Math.round(seconds);
  for (const [size, unit, part, small] of UNITS) {
    const rest = Math.floor((whole % size) / part);
    if (whole >= size) return `${Math.floor(whole / size)}${unit}${rest ? ` ${rest}${small}` : ""}`;
  }
  return `${whole}s`;
}

/** @param {string} time */
export function relative(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  if (seconds > -2 && seconds < 10) return "just now";
  const rough = duration(Math.max(10, Math.abs(seconds))).split(" ")[0];
  return seconds > 0 ? `${rough} ago` : `in ${rough}`;
}

/** @type {Intl.DateTimeFormatOptions} */
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const clockFormat = new Intl.DateTimeFormat(undefined, { ...CLOCK, fractionalSecondDigits: 3 });
const dateFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const fullFormat = new Intl.DateTimeFormat(undefined, {
  ...CLOCK,
  year: "numeric",
  month: "short",
  day: "numeric",
  timeZoneName: "short",
});

/** @param {string} time */
export const clock = (time) => clockFormat.format(new Date(time));
/** @param {string} time */
export const date = (time) => dateFormat.format(new Date(time));
/** @param {string} time */
export const fullTime = (time) => fullFormat.format(new Date(time));

/**
 * A sentence of the server's, with its times in the reader's zone.
 * @param {string} text
 */
export const localTimes = (text) =>
  text.replace(/(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d) UTC/g, (_, day, time) => fullTime(`${day}T${time}Z`));

/**
 * Nothing for what was free. An unknown price is never shown as zero.
 * @param {number | null | undefined} usd
 */
export function cost(usd) {
  if (usd === null) return "unknown";
  if (!usd) return "";
  return usd < 0.0001 ? "<$0.0001" : `$${usd.toFixed(usd < 0.1 ? 4 : 2)}`;
}

/** @param {Record<string, number> | null | undefined} kinds */
export const tokens = (kinds) =>
  Object.entries(kinds ?? {})
    .filter(([, amount]) => amount)
    .map(([kind, amount]) => `${number(amount)} ${words(kind)}`)
    .join(", ");

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export const isContainer = (value) => value !== null && typeof value === "object" && !JSON.isRawJSON?.(value);

/** @param {unknown} value @param {number} [most] */
export function glimpse(value, most = 80) {
  const text = typeof value === "string" ? value : JSON.stringify(value ?? null);
  return text.length > most ? `${text.slice(0, most)}…` : text;
}
