// Forms built from JSON Schemas. They send what was typed, and the server reads it as the command line does.

import { Refusal } from "./api.js";
import { h } from "./dom.js";
import { part } from "./drawing.js";
import { glimpse, isContainer } from "./format.js";
import { button, iconButton, select } from "./widgets.js";

/** @import { Choice } from "./widgets.js" */

/**
 * The keywords of a JSON Schema that a form heeds.
 * @typedef {Partial<Record<"title" | "description" | "format" | "pattern", string>>
 *   & Partial<Record<"minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum", number>>
 *   & { type?: string | string[], enum?: unknown[], examples?: unknown[], default?: unknown, items?: unknown,
 *     properties?: Record<string, unknown>, required?: string[] }} Schema
 */

/** @typedef {{ name: string, schema: unknown, required: boolean, secret?: boolean, description?: string | null }} Input */

/** @typedef {string | FileList | undefined | Typed[] | { [name: string]: Typed }} Typed Undefined if left empty. */

const HIDDEN = "***";

/**
 * The server has checked it. `true` and `false` are schemas too, without keywords.
 * @param {unknown} given
 * @returns {Schema}
 */
const asSchema = (given) => (isContainer(given) ? given : {});

/** @param {Schema} schema */
const typesOf = (schema) => [schema.type ?? []].flat().filter((type) => type !== "null");

/** @param {unknown} value */
const textOf = (value) =>
  typeof value === "string" ? value : value === null ? "" : JSON.stringify(value, null, 2);

/**
 * A value with parts that its schema doesn't name is shown as JSON, so that none is lost.
 * @param {Schema} schema
 * @param {unknown} value
 */
function shapeOf(schema, value) {
  if (schema.format === "file" || asSchema(schema.items).format === "file") return "files";
  const { properties, items } = schema;
  const [type, absent] = [typesOf(schema).join(), value === undefined || value === null];
  if (schema.enum) return "text";
  if (type === "object" && properties)
    return absent || (isContainer(value) && Object.keys(value).every((key) => key in properties))
      ? "object"
      : "text";
  return type === "array" && isContainer(items) && (absent || Array.isArray(value)) ? "list" : "text";
}

/** @param {Schema} schema @returns {Input[]} */
const propertiesOf = ({ properties = {}, required = [] }) =>
  Object.entries(properties).map(([name, schema]) => ({ name, schema, required: required.includes(name) }));

/** @param {Schema} schema @param {boolean} required */
function traitsOf(schema, required) {
  /** @type {[string, number | undefined][]} */
  const bounds = [
    ["at least", schema.minimum],
    ["over", schema.exclusiveMinimum],
    ["at most", schema.maximum],
    ["under", schema.exclusiveMaximum],
  ];
  const range = bounds.map(([words, bound]) => bound !== undefined && `${words} ${JSON.stringify(bound)}`);
  const kind = schema.format ?? typesOf(schema).join(" or ");
  const pattern = schema.pattern && `matching ${schema.pattern}`;
  return [kind, ...range, pattern, !required && "optional"].filter(Boolean).join(", ");
}

/**
 * A moment as a picker has it: in the reader's time zone, without naming it.
 * @param {string} text
 */
function localTime(text) {
  const time = new Date(text);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

/** @param {string} label @param {Schema} schema @param {unknown} value @param {boolean} [secret] */
function control(label, schema, value, secret) {
  const text = secret ? "" : (textOf(value) ?? "");
  const choices = schema.enum ?? (typesOf(schema).join() === "boolean" ? [true, false] : null);
  if (choices) {
    /** @type {Choice[]} */
    const options = choices.filter(textOf).map((each) => [textOf(each), textOf(each)]);
    return select(label, [["", "Choose…"], ...options], text);
  }
  const [example] = schema.examples ?? [];
  const usual = schema.default ?? undefined;
  const hint = usual === undefined || usual === "" ? textOf(example) : `Default: ${glimpse(usual)}`;
  const common = { "aria-label": label, placeholder: secret && value !== undefined ? "As before" : hint };
  // A password field would turn the line breaks of a key into spaces.
  if (secret) return h("textarea.secret", { ...common, rows: 1, autocomplete: "off", spellcheck: "false" });
  const isTime = !text || !Number.isNaN(Date.parse(text));
  if (schema.format === "date" && isTime) return h("input", { ...common, type: "date", value: text });
  if (schema.format === "date-time" && isTime)
    return h("input", { ...common, type: "datetime-local", step: 1, value: text && localTime(text) });
  if (/^(number|integer)$/.test(typesOf(schema).join())) return h("input", { ...common, value: text });
  const isJson = isContainer(value) || /array|object/.test(typesOf(schema).join());
  return h(
    "textarea",
    { ...common, rows: 1, "data-json": isJson, spellcheck: isJson ? "false" : null },
    text,
  );
}

/** @param {string} label @param {Schema} schema @param {unknown} value */
function listRows(label, schema, value) {
  const given = Array.isArray(value) ? value : [];
  return part("rows", { rows: [...given.keys()], next: given.length }, (memory, again, element) => {
    /** @param {number[]} rows */
    const change = (rows) => {
      memory.rows = rows;
      again();
      element.dispatchEvent(new Event("change", { bubbles: true }));
    };
    /** @param {number} id @param {number} at */
    const row = (id, at) =>
      h(
        ".list-row",
        { "data-key": id },
        holder({ name: "item", schema: schema.items, required: true }, `${label} ${id + 1}`, given[id]),
        iconButton("close", `Remove ${label} ${id + 1}`, () => change(memory.rows.toSpliced(at, 1))),
      );
    const more = () => change([...memory.rows, memory.next++]);
    return [
      h("input", { type: "hidden", "data-changed": memory.rows.join() !== [...given.keys()].join() }),
      memory.rows.map(row),
      button(`Add to ${label}`, more, { kind: "small", symbol: "plus" }),
    ];
  });
}

/**
 * The controls of one value, marked with the shape that `typedIn` reads them by.
 * @param {Input} input
 * @param {string} label
 * @param {unknown} value
 * @returns {HTMLElement}
 */
function holder({ name, schema: given, secret, required }, label, value) {
  const schema = asSchema(given);
  const shape = secret && shapeOf(schema, value) !== "files" ? "text" : shapeOf(schema, value);
  const draw = {
    text: () => control(label, schema, value, secret),
    // A rerun has the files of its origin.
    files: () =>
      h("input", {
        type: "file",
        "aria-label": label,
        multiple: schema.format !== "file",
        disabled: isContainer(value),
      }),
    object: () => fields(propertiesOf(schema), isContainer(value) ? value : {}),
    list: () => listRows(label, schema, value),
  };
  const marks = {
    "data-shape": shape,
    "data-name": name,
    "data-required": required,
    "data-given": value !== undefined,
  };
  return h("div", marks, draw[shape]());
}

/**
 * A field for each input. Drawn again for other inputs, it keeps what was typed for those that stay.
 * @param {Input[]} inputs
 * @param {Record<string, unknown>} [values]
 */
export function fields(inputs, values = {}) {
  /** @param {Input} input */
  const field = (input) => {
    const schema = asSchema(input.schema);
    const [label, help] = [schema.title ?? input.name, input.description || schema.description];
    const value = Object.hasOwn(values, input.name)
      ? values[input.name]
      : input.secret
        ? undefined
        : schema.default;
    // A refusal calls it by its name.
    const traits = [label !== input.name && input.name, traitsOf(schema, input.required)];
    return h(
      ".field",
      { "data-key": input.name, "data-hides": !input.secret && textOf(value)?.includes(HIDDEN) },
      h("span", {}, label, h("small", {}, traits.filter(Boolean).join(", "))),
      holder(input, label, value),
      help && h("small", {}, help),
    );
  };
  return h(".fields", {}, inputs.map(field));
}

/**
 * A form for one value: a field for each property of an object, or else a single field. `typedValue` reads it.
 * @param {string} name
 * @param {unknown} given
 */
export function valueFields(name, given) {
  const schema = asSchema(given);
  const input = { name, schema, required: true };
  return shapeOf(schema, schema.default) === "object" ? holder(input, name, schema.default) : fields([input]);
}

/** @param {Element} around The holders that are next below it. */
const holdersIn = (around) =>
  [...around.querySelectorAll("[data-shape]")].filter((each) => {
    const above = each.parentElement?.closest("[data-shape]");
    return !above || above === around || !around.contains(above);
  });

/** @param {Element} holder @returns {Typed} */
function typedIn(holder) {
  const shape = holder.getAttribute("data-shape");
  if (shape === "list") {
    const items = holdersIn(holder)
      .map(typedIn)
      .filter((each) => each !== undefined);
    return items.length || isChanged(holder) || holder.matches("[data-required]") ? items : undefined;
  }
  if (shape === "object") {
    const typed = typedOf(holdersIn(holder));
    return Object.keys(typed).length || holder.matches("[data-required]") ? typed : undefined;
  }
  const { files, type, value } = /** @type {HTMLInputElement} */ (holder.firstElementChild);
  if (shape === "files") return files?.length ? files : undefined;
  return value && type === "datetime-local" ? new Date(value).toISOString() : value || undefined;
}

/** @param {Element} holder */
const nameOf = (holder) => holder.getAttribute("data-name") ?? "";

/** @param {Element[]} holders @returns {Record<string, Typed>} */
const typedOf = (holders) =>
  Object.fromEntries(
    holders.map((each) => [nameOf(each), typedIn(each)]).filter(([, typed]) => typed !== undefined),
  );

/** @param {Element} holder */
function isChanged(holder) {
  return [...holder.querySelectorAll("input, textarea, option")].some((each) => {
    if (each instanceof HTMLOptionElement) return each.selected !== each.defaultSelected && each.selected;
    const { value, defaultValue } = /** @type {HTMLInputElement} */ (each);
    // A picker leaves out seconds that are zero, and a text area has only one kind of line break.
    const drawn = defaultValue.replace(/\r\n?/g, "\n");
    return each.matches("[data-changed]") || (value !== drawn && `${value}:00` !== drawn);
  });
}

/** @param {Element} around */
export const typedValue = (around) => holdersIn(around).map(typedIn)[0];

/**
 * What was changed in the fields within an element, and which were emptied. A value that was left alone is
 * not sent, so that it stays exact, and a hidden one never comes back as its stand-in.
 * @param {Element} around
 */
export function typedFields(around) {
  const changed = holdersIn(around).filter(
    (each) => isChanged(each) || each.matches("[data-required]:not([data-given])"),
  );
  const typed = typedOf(changed);
  const spoilt = changed.find(
    (each) => each.parentElement?.matches("[data-hides]") && JSON.stringify(typedIn(each))?.includes(HIDDEN),
  );
  if (spoilt) {
    const message = `${nameOf(spoilt)} has hidden parts. Type them in place of ***, or leave it as it was.`;
    throw new Refusal(400, { message });
  }
  return { typed, reset: changed.map(nameOf).filter((name) => !Object.hasOwn(typed, name)) };
}

/**
 * What was typed as a multipart body, or null if it holds no file.
 * @param {Record<string, Typed>} typed
 */
export function withFiles(typed) {
  const [body, others] = [new FormData(), { ...typed }];
  for (const [name, files] of Object.entries(typed)) {
    if (!(files instanceof FileList)) continue;
    for (const file of files) body.append(name, file);
    delete others[name];
  }
  if (Object.keys(others).length === Object.keys(typed).length) return null;
  body.append("typed", JSON.stringify(others));
  return body;
}
