// What a run or a step left behind: writes, calls, logs and conversations.

import { may, parseJson } from "../api.js";
import { h } from "../dom.js";
import { part } from "../drawing.js";
import * as format from "../format.js";
import { known } from "../known.js";
import { callAddress, callName, callOutcome, callTarget } from "../pages/calls.js";
import { tree, valueBox } from "../values.js";
import { badge, facts, runLink, tag, withheld } from "../widgets.js";

/** @import { Child } from "types/dom" */
/** @import { Message } from "types/api" */
/** @import { CallReport, EffectReport, LogReport } from "types/reports" */

// Colour and cursor codes mean something only to a terminal.
const ESCAPE = "\x1b";
const TERMINAL_CODES = new RegExp(`${ESCAPE}\\[[0-?]*[ -/]*[@-~]`, "g");

/**
 * Its content is built when it is first opened.
 * @param {string} key
 * @param {Child} summary
 * @param {() => Child} content
 * @param {boolean} [open]
 */
export function folded(key, summary, content, open = false) {
  return part(key, { opened: open }, (memory, again) => {
    const ontoggle = () => {
      memory.opened = true;
      again();
    };
    return h(
      "details.entry",
      { open, ontoggle },
      h("summary", {}, summary),
      memory.opened && h(".stack", {}, content()),
    );
  });
}

/** @param {EffectReport} effect */
export function effectEntry(effect) {
  const summary = [
    badge(effect.state),
    h("strong", {}, format.placeOf(effect)),
    h(
      "span.grows.muted",
      {},
      `to ${effect.connector} `,
      effect.input !== null && h("span.mono.faint", {}, format.glimpse(effect.input, 200)),
    ),
    effect.sends > 1 && tag(`sent ${effect.sends} times`, "warn"),
    h("time.faint.mono", {}, format.clock(effect.at)),
  ];
  return folded(`${format.placeOf(effect)} ${effect.at}`, summary, () => [
    h("p.prose", {}, effect.text),
    facts([
      [effect.business_key ? "Business key" : "Key", effect.key && h("code", {}, effect.key)],
      ["Made by", effect.made_by && runLink(effect.made_by)],
      ["Settled", effect.resolution && `${effect.resolution.choice}, by ${effect.resolution.by}`],
    ]),
    h(
      ".columns",
      {},
      effect.input !== null && valueBox("Sent", effect.input),
      effect.output !== null && valueBox("Result", effect.output),
    ),
    may("operator") ? effect.operation && !may("admin") && withheld("Call bodies") : withheld(),
  ]);
}

/** @param {CallReport} call */
export function callEntry(call) {
  return h(
    "a.entry",
    { href: callAddress(call) },
    callOutcome(call),
    h("strong", {}, callName(call)),
    h(call.sent ? "span.grows.muted.mono" : "span.grows.muted", {}, callTarget(call)),
    call.sent && h("span.faint", {}, format.duration(call.seconds)),
  );
}

/**
 * A heading stands wherever the step, item or attempt changes, unless there is only one.
 * @param {LogReport[]} chunks
 * @param {boolean} live Whether more may come.
 */
export function logView(chunks, live) {
  /** @param {LogReport} chunk */
  const whose = (chunk) =>
    `${format.placeOf(chunk)}${(chunk.attempt ?? 1) > 1 ? `, attempt ${chunk.attempt}` : ""}`;
  const groups = Map.groupBy(chunks, whose);
  /** @param {LogReport} chunk */
  const text = (chunk) => h("span", { "data-stream": chunk.stream }, chunk.text?.replace(TERMINAL_CODES, ""));
  const log = h(
    "pre.log",
    { tabindex: 0, "data-follows": true },
    [...groups].map(([name, own]) =>
      h("span", { "data-key": name }, groups.size > 1 && h("b", {}, name), own.map(text)),
    ),
  );
  requestAnimationFrame(() => live && log.isConnected && log.scrollTo(0, log.scrollHeight));
  return [
    chunks.length > 0 && log,
    live && h("small.faint", {}, "A line is shown once it has ended, so that secrets in it can be hidden."),
  ];
}

/** @param {unknown} text */
function toolResult(text) {
  try {
    return h(".value-body", {}, tree(typeof text === "string" ? parseJson(text) : text));
  } catch {
    return h("p.prose", {}, String(text));
  }
}

/**
 * @param {Message[]} messages
 * @param {CallReport[]} calls The step's own.
 * @param {boolean} continued Whether the run is a retry.
 * @returns {(message: Message) => Child}
 */
export function messageView(messages, calls, continued) {
  const names = new Map(messages.flatMap((each) => each.tool_calls ?? []).map(({ id, name }) => [id, name]));
  /** @param {Message} message @param {string} name @param {number} at */
  const callOf = (message, name, at) => {
    // Calls are logged between the turn that asks for them and the next.
    const next = messages.find(
      (each, place) => each.role === "assistant" && place > messages.indexOf(message),
    );
    const during = calls.filter((call) => call.at >= (message.at ?? "") && (!next?.at || call.at <= next.at));
    const own = during.filter((call) => call.tool && name.endsWith(call.tool.split(".").at(-1) ?? ""));
    const asked = message.tool_calls?.filter((each) => each.name === name) ?? [];
    const groups = [...Map.groupBy(own, (call) => call.group ?? call.id).values()];
    return groups.length === asked.length
      ? groups[asked.indexOf(known(message.tool_calls)[at])][0]
      : undefined;
  };
  return (message) => {
    const { role, text, model } = message;
    const about = [model, format.tokens(message.tokens), format.cost(message.cost_usd ?? 0)]
      .filter(Boolean)
      .join(" · ");
    const asked = (message.tool_calls ?? []).map(({ name, arguments: given }, at) => {
      const call = callOf(message, name, at);
      const title = h("code", {}, name);
      return h(
        ".tool-call",
        {},
        call ? h("a", { href: callAddress(call) }, title) : title,
        tree(given ?? null),
      );
    });
    return h(
      ".message",
      { "data-role": role },
      h(
        "header",
        {},
        h("strong", {}, format.capital(role ?? "note")),
        message.tool_call_id && h("code", {}, names.get(message.tool_call_id)),
        message.failed && tag("failed", "bad"),
        // Only a turn that asked a model names one.
        continued &&
          role === "assistant" &&
          !model &&
          tag("kept", "good", "From the run that this one retries"),
        h("span.faint", {}, about),
      ),
      !!text &&
        (role === "tool"
          ? toolResult(text)
          : h("p.prose", {}, typeof text === "string" ? text : JSON.stringify(text))),
      asked,
    );
  };
}
