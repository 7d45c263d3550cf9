// The card of a step that waits for an event, with a form to send it.

import { may, post, Refusal } from "../api.js";
import { h } from "../dom.js";
import { typedValue, valueFields } from "../forms.js";

/** @import { Card, Means, Request } from "./requests.js" */

/** @param {Request} wait @param {Means} means @returns {Card} */
export function eventCard(wait, { offer, settled, card }) {
  // A key that is partly hidden has no such action.
  const action = may("operator") && wait.actions.find(({ kind }) => kind === "emit");
  const send = async () => {
    if (!action) return;
    const body = { key: action.key, project: action.project, run: wait.run, typed: typedValue(card) };
    /** @type {import("types/reports").EmitReport} */
    const { first } = await post("/events", body);
    if (!first) throw new Refusal(409, { message: "An earlier event has this key, and that one counts." });
    await settled("Sent");
  };
  return {
    title: "It waits for an event",
    body: [
      h("p.prose", {}, "Its key is ", h("code", {}, wait.event), ". Only the first event of a key counts."),
      action &&
        valueFields("Data", wait.schema ?? { description: "JSON, or else text. Null if left empty." }),
    ],
    buttons: action && offer({ kind: "emit" }, "Send the event", send),
  };
}
