// What a person is asked, with the form to settle it: approvals, questions, writes in doubt and held runs.

import { caller, isOutage, lacks, may, path, post, Refusal } from "../api.js";
import { confirm } from "../dialogs.js";
import { h } from "../dom.js";
import { capital, itemOf, placeOf, words } from "../format.js";
import { typedValue, valueFields } from "../forms.js";
import { icon } from "../icons.js";
import { later } from "../loading.js";
import * as read from "../read.js";
import { valueBox } from "../values.js";
import { ago, badge, button, problem, runAddress, withheld } from "../widgets.js";
import { eventCard } from "./event_card.js";
import { askToCancel } from "./header.js";
import { owedCard } from "./undo.js";

/** @import { BriefRun } from "types/api" */
/** @import { Child } from "types/dom" */
/** @import { Action, WaitReport } from "types/reports" */
/** @import { ButtonLook } from "../widgets.js" */

/**
 * A wait, a write left in doubt or a held run.
 * @typedef {Pick<WaitReport, "kind" | "run" | "workflow" | "actions"> & Partial<Omit<WaitReport, "text">>
 *   & { text: string | null, hint?: string | null }} Request
 */

/**
 * A request on a page. `gone` says that it is no longer open, and `done` what was decided from its card, and
 * in which of its waits.
 * @typedef {{ wait: Request, gone: boolean, done: { text: string, since?: string | null } | null, refusal: unknown }} Entry
 */

/** @typedef {{ within?: string, refresh: () => Promise<unknown>, again: () => void }} Context `within` is the run in view. */

/**
 * What a card is made with.
 * @typedef {object} Means
 * @property {(action: string, body: object, done: string | null, expected?: object) => Promise<void>} send
 * @property {(wanted: Partial<Action>, label: string, run: () => unknown, look?: ButtonLook) => Child} offer
 *   Gives a button, if the request has such an action.
 * @property {(done: string | null) => Promise<void>} settled Says on the card what was done.
 * @property {Context["refresh"]} refresh
 * @property {HTMLElement} card
 */

/** @typedef {{ title: string, body: Child, buttons: Child, comment?: boolean }} Card */

/** @type {Record<string, (wait: Request, means: Means) => Card>} */
const CARDS = { approval, question, in_doubt: doubt, held, interrupted, event: eventCard, undo: owedCard };

/** @type {ButtonLook} */
const AGREE = { kind: "primary", symbol: "check" };

/** @param {Request} wait @param {Partial<Action>} wanted */
const has = (wait, { kind, choice, stopped }) =>
  wait.actions.some(
    (action) =>
      action.kind === kind && action.choice === choice && Boolean(action.stopped) === Boolean(stopped),
  );

/** An approver is given only the requests that are its to decide. */
const mayDecide = () => may("operator") || caller().role === "approver";

/**
 * A name that is masked may be the caller's, so then the server decides.
 * @param {Request} wait
 */
function cannotDecide({ approvers, starters }) {
  if (!mayDecide()) return lacks("operator");
  const { name } = caller();
  if (approvers?.length && !approvers.some((each) => each === name || each.includes("*")))
    return `Only ${approvers.join(" or ")} may decide this.`;
  return starters?.includes(name) && "You started this run, so someone else must decide.";
}

/** @param {string} choice @returns {Partial<Action>} */
const resolving = (choice) => ({ kind: "resolve", choice });

/**
 * A run's requests, in the form that the inbox gets them in.
 * @param {BriefRun} run
 * @returns {Request[]}
 */
export function requestsOf(run) {
  const own = { run: run.id, workflow: run.workflow };
  if (run.held) {
    const { at: since, hint } = run.held;
    return [{ ...own, kind: "held", since, text: run.why, hint, actions: run.actions }];
  }
  // Nobody has to act on an event or on a write that is looked for, but they can. A loop's events may come
  // by the thousand, so each has its card in the panel of its item.
  const waits = run.waiting.filter(
    (wait) => wait.needs_person || (wait.kind === "event" && wait.item === null) || wait.reason === "verify",
  );
  const { undo } = run;
  const owed = undo?.owed ? [{ ...own, ...undo.writes[0], ...undo, kind: "undo" }] : [];
  const left = run.in_doubt.filter(({ doubt }) => doubt && !waits.some((wait) => wait.doubt === doubt));
  return [...waits, ...left.map((doubt) => ({ ...own, ...doubt, kind: "in_doubt" })), ...owed];
}

/**
 * What became of a request that is no longer open, and through whom.
 * @param {Entry} entry
 */
function outcome({ wait, done }) {
  const usual = h("span.muted", {}, done?.text ?? "It no longer waits for anyone.");
  const load = async () => {
    const { run, request, step } = wait;
    if (request) {
      const { status, by, at } = await read.request(run, request);
      return status === "open"
        ? usual
        : [badge(status, `${capital(status)}${by ? ` by ${by}` : ""}`), ago(at)];
    }
    const decisions = step && wait.doubt ? (await read.step(run, step, itemOf(wait))).decisions : [];
    const last = decisions.findLast((each) => each.kind === "in_doubt" && each.at >= (wait.since ?? ""));
    return last ? [badge("done", `Settled as ${words(last.verdict)} by ${last.by}`), ago(last.at)] : usual;
  };
  return later("outcome", () => load().catch(() => usual));
}

/**
 * A run that is resumed while its cause remains is soon held again.
 * @param {Entry} entry
 */
const isHeldAgain = ({ wait, gone, done }) => !gone && !wait.request && !!done && done.since !== wait.since;

/** @param {Entry} entry @param {HTMLElement} card @param {Context} context @returns {Means} */
function meansOf(entry, card, { refresh, again }) {
  const { wait } = entry;
  /** @type {Means["settled"]} */
  const settled = async (done) => {
    // Until a worker has taken the decision in, the request is still listed.
    entry.done = done ? { text: `${done} by ${caller().name}`, since: wait.since } : null;
    again();
    await refresh().catch(() => {});
  };
  /** @type {Means["send"]} */
  const send = async (action, body, done, expected) => {
    await post(path`/runs/${wait.run}/${action}`, body, expected);
    await settled(done);
  };
  /** @param {() => unknown} run */
  const tried = async (run) => {
    try {
      entry.refusal = null;
      await run();
    } catch (error) {
      entry.refusal = error;
    }
    again();
  };
  /** @type {Means["offer"]} */
  const offer = (wanted, label, run, look) =>
    has(wait, wanted) &&
    button(label, () => tried(run), { ...look, impossible: cannotDecide(wait) || look?.impossible });
  return { send, settled, offer, refresh, card };
}

/** @param {Entry} entry @param {HTMLElement} card @param {Context} context */
export function requestCard(entry, card, context) {
  const { wait, gone, done, refusal } = entry;
  const kind = wait.reason === "key" ? blocked : (CARDS[wait.kind] ?? other);
  const { title, body, buttons, comment } = kind(wait, meansOf(entry, card, context));
  const over = gone || (!!done && !isHeldAgain(entry));
  const { within } = context;
  const where = [wait.run !== within && wait.workflow, wait.step && placeOf(wait)]
    .filter(Boolean)
    .join(" › ");
  /** @type {Child[]} */
  const about = [
    may("viewer")
      ? h("a", { href: runAddress(wait.run, { step: wait.step, item: itemOf(wait) }) }, where || wait.run)
      : where,
    wait.since && ago(wait.since),
    !over && wait.expires_at && ["expires ", ago(wait.expires_at)],
    !!wait.approvers?.length && `for ${wait.approvers.join(" or ")}`,
    !!wait.starters?.length && `not for ${wait.starters.join(" or ")}`,
  ];
  card.setAttribute("aria-label", title);
  card.dataset.tone = over ? "quiet" : "warn";
  const note = {
    "aria-label": "Comment",
    placeholder: over ? null : "Comment (optional)",
    readonly: over,
  };
  return [
    h(
      "header",
      {},
      icon(wait.request ? "person" : wait.kind === "event" ? "clock" : "alert"),
      h("h2", {}, title),
      h(
        ".about",
        {},
        about.filter(Boolean).map((each) => h("span", {}, each)),
      ),
    ),
    h(".stack", {}, mayDecide() ? body : withheld("The particulars")),
    h(
      "footer",
      {},
      over
        ? h(".outcome", { role: "status" }, gone ? outcome(entry) : badge("done", done?.text))
        : h(".tools", {}, buttons),
      comment && mayDecide() && h("input.grows", note),
    ),
    // Below the buttons, so that they stay where they are.
    // Once the card tells what became of it, there is nothing to try again.
    !!refusal && !(gone && isOutage(refusal)) && problem(refusal),
    isHeldAgain(entry) && h(".problem", { role: "alert" }, "It was resumed, and is held again."),
  ];
}

/** @param {Element} card */
const commentIn = (card) =>
  /** @type {HTMLInputElement} */ (card.querySelector("footer input")).value || null;

/** @param {Request} wait */
const details = (wait) => wait.details !== null && valueBox("Details", wait.details);

/** @param {Request} wait */
function votes({ quorum, votes }) {
  if (!quorum || quorum === 1 || !votes) return null;
  const lines = votes.map(({ by, at, comment }) =>
    h("li", {}, h("strong", {}, by), " approved ", ago(at), comment && `: ${comment}`),
  );
  return h("div", {}, h("h3", {}, `${votes.length} of ${quorum} approvals`), h("ul", {}, lines));
}

/** @param {Request} wait @param {Means} means @returns {Card} */
function approval(wait, { send, offer, card }) {
  const voted = wait.votes?.some((vote) => vote.by === caller().name);
  const completes = (wait.votes?.length ?? 0) + 1 >= (wait.quorum ?? 1);
  /** @param {string} action @param {string | null} done */
  const decide = (action, done) => () =>
    send(action, { request: wait.request, comment: commentIn(card) }, done);
  return {
    title: wait.title ?? "An approval is needed",
    body: [details(wait), votes(wait)],
    buttons: [
      offer({ kind: "approve" }, "Approve", decide("approve", completes ? "Approved" : null), {
        ...AGREE,
        impossible: voted ? "You have approved. It waits for someone else." : null,
      }),
      offer({ kind: "reject" }, "Reject", decide("reject", "Rejected")),
    ],
    comment: true,
  };
}

/** @param {Request} wait @param {Means} means @returns {Card} */
function question(wait, { send, offer, card }) {
  const { request } = wait;
  const answer = () => {
    const typed = typedValue(card);
    if (typed === undefined) throw new Refusal(422, { message: "Type an answer first." });
    return send("answer", { request, typed }, "Answered");
  };
  const decline = () => {
    const reason = h("input", { "aria-label": "Comment", placeholder: "Comment (optional)" });
    confirm(
      "Decline to answer?",
      [`${wait.step} gets no answer, and is not asked again.`, reason],
      "Decline",
      () => send("reject", { request, comment: reason.value || null }, "Declined"),
    );
  };
  return {
    title: wait.title ?? "An answer is needed",
    body: [details(wait), valueFields("Answer", wait.schema)],
    buttons: [
      offer({ kind: "answer" }, "Send the answer", answer, { kind: "primary" }),
      offer({ kind: "reject" }, "Decline…", decline),
    ],
  };
}

/** @param {Request} wait @param {Means} means @returns {Card} */
function doubt(wait, { send, offer, card }) {
  const ended = !has(wait, resolving("resend"));
  const output = valueFields("Output", {
    description: "What later steps get as this step's output. Null if left empty.",
  });
  /** @param {string} choice @param {string} done @param {object} [more] */
  const settle = (choice, done, more) => send("resolve", { doubt: wait.doubt, choice, ...more }, done);
  const resend = () => {
    const lines = [`The same write goes to ${wait.connector} again.`, wait.resend_note];
    confirm("Send it again?", lines, "Send it again", () => settle("resend", "Sent again"));
  };
  const fail = () => {
    const lines = [
      ended
        ? "The ledger will say that it failed."
        : `${wait.step} fails, and the ledger will say that its write was not made.`,
      "A retry would send it again, without asking.",
    ];
    confirm("Record that it did not arrive?", lines, "It did not arrive", () =>
      settle("fail", "Marked as failed"),
    );
  };
  if (wait.reason === "repeat")
    return {
      title: `Repeat an earlier write to ${wait.connector}?`,
      body: [
        h("p.prose", {}, wait.text),
        valueBox("What would be sent", wait.input),
        wait.other_run && h("p", {}, h("a", { href: runAddress(wait.other_run) }, "Open the earlier run")),
      ],
      buttons: [
        offer(resolving("done"), "Keep the earlier write", () => settle("done", "Kept"), AGREE),
        offer(resolving("resend"), "Send it again…", resend),
        offer(resolving("fail"), "Fail the step", () => settle("fail", "Marked as failed")),
      ],
    };
  return {
    title: `Did the write to ${wait.connector} arrive?`,
    body: [
      h(
        "p.prose",
        {},
        wait.cause ?? wait.text,
        wait.reason === "verify"
          ? [
              " Its verify is still looking for it",
              wait.until && [", next ", ago(wait.until)],
              ". If you know, say so.",
            ]
          : " Check on the other side, then say what you found. It is never sent again by itself.",
      ),
      valueBox("What was sent", wait.input),
      wait.key && h("p.muted", {}, "Its key is ", h("code", {}, wait.key)),
      !ended && h("details", {}, h("summary", {}, "If it arrived, give its result"), output),
    ],
    buttons: [
      offer(
        resolving("done"),
        "It arrived",
        () => settle("done", "Marked as done", { typed: typedValue(card) }),
        AGREE,
      ),
      offer(resolving("resend"), "Send it again…", resend),
      offer(resolving("fail"), ended ? "It did not arrive…" : "Fail the step…", fail),
    ],
  };
}

/** @param {Request} wait @returns {Card} */
function other(wait) {
  return {
    title: "This run needs a person",
    body: h("p.prose", {}, wait.text),
    buttons: h("a.button", { href: runAddress(wait.run) }, "Open the run"),
  };
}

/** @param {Request} wait @returns {Card} */
function blocked(wait) {
  return {
    title: "Another write with its business key is in doubt",
    body: h("p.prose", {}, wait.text),
    buttons: wait.other_run && h("a.button.primary", { href: runAddress(wait.other_run) }, "Open that run"),
  };
}

/** @param {Request} wait @param {Means} means @returns {Card} */
function held(wait, { send, offer, refresh }) {
  /** @type {Partial<Action>} */
  const vouching = { kind: "cancel", stopped: true };
  // The run's own hint for this names an option of the command line.
  const hint = has(wait, vouching) ? "Once it has stopped, say so here." : wait.hint;
  const vouch = () =>
    confirm(
      "Has its work stopped?",
      ["The run ends, and the next one may start beside whatever is still running."],
      "It has stopped",
      () => post(path`/runs/${wait.run}/cancel`, { stopped: true }, { status: "held" }).then(refresh),
    );
  return {
    title: "This run is held",
    body: [h("p.prose", {}, wait.text), h("p.prose.muted", {}, hint)],
    buttons: [
      offer({ kind: "resume" }, "Resume", () => send("resume", {}, "Resumed", { status: "held" }), {
        kind: "primary",
      }),
      offer(vouching, "It has stopped…", vouch),
      offer({ kind: "cancel" }, "Cancel…", () => askToCancel(wait.run, refresh)),
    ],
  };
}

/** @param {Request} wait @param {Means} means @returns {Card} */
function interrupted(wait, { send, offer }) {
  const hint = "Resumed here, it goes on in the daemon's environment, not that of its terminal.";
  return {
    title: "This run waits to be resumed",
    body: [h("p.prose", {}, wait.text), h("p.prose.muted", {}, hint)],
    buttons: [offer({ kind: "resume" }, "Resume", () => send("resume", {}, "Resumed", { ended_at: null }))],
  };
}
