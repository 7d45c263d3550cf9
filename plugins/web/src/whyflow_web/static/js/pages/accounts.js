// Execution accounts: what the runs of each confined project may use.

import { caller, path, post, setState } from "../api.js";
import { confirm, dialog } from "../dialogs.js";
import { h, targetOf } from "../dom.js";
import { redraw } from "../drawing.js";
import * as read from "../read.js";
import * as ui from "../widgets.js";

/** @import { AccountReport } from "types/reports" */
/** @import { Page } from "../router.js" */

/** @typedef {() => Promise<void>} Refresh */

const GRANTS = /** @type {const} */ ([
  ["secrets", "Secrets", "SHOP_*"],
  ["connections", "Shared connections", "warehouse"],
  ["hosts", "Private addresses", "billing.internal:443"],
]);

/** A project's own admin has no say in what confines it. */
const governs = () => caller().projects === null;

/** @param {Page} page @returns {Promise<undefined>} */
export async function accountsPage(page) {
  async function refresh() {
    const { accounts } = await read.accounts();
    const create =
      governs() && ui.button("New account…", () => openGrants(null, refresh), { kind: "primary" });
    redraw(page.root, accounts, () => [
      h(".title", {}, h("h1", {}, "Accounts"), h(".tools", {}, create)),
      h("p.lead", {}, "A project without an account has all the rights of the user who runs whyflow."),
      accounts.length
        ? h(
            ".stack.accounts",
            {},
            accounts.map((account) => accountCard(account, refresh)),
          )
        : ui.empty("No accounts"),
    ]);
  }

  page.title = "Accounts";
  page.root.classList.add("narrow");
  await refresh();
  page.poll(refresh, 5);
}

/** @param {AccountReport} account @param {Refresh} refresh */
function accountCard(account, refresh) {
  const { project, enabled } = account;
  const verb = enabled ? "Disable" : "Enable";
  const effect = enabled
    ? "It starts nothing more. Steps under way finish, and then its unfinished runs are held."
    : "It starts runs again, and those that were held go on. No firing is caught up.";
  const askToSwitch = () =>
    confirm(`${verb} ${project}?`, [effect], `${verb} the account`, () =>
      setState(path`/accounts/${project ?? ""}/${verb.toLowerCase()}`, {}, { enabled }).then(refresh),
    );
  return ui.card(
    project,
    enabled ? ui.tag("enabled", "good") : ui.tag("disabled", "warn"),
    h(
      ".pad.stack",
      {},
      ui.facts([
        ...GRANTS.map(([name, label]) => grantFact(label, account[name])),
        ["Changed", [ui.ago(account.at), `by ${account.by}`]],
      ]),
      governs() &&
        h(
          ".tools",
          {},
          ui.button("Change…", () => openGrants(account, refresh), { kind: "small" }),
          ui.button(`${verb}…`, askToSwitch, { kind: "small" }),
        ),
    ),
  );
}

/** @param {string} label @param {string[]} granted @returns {[string, import("types/dom").Child]} */
const grantFact = (label, granted) => [
  label,
  granted.length
    ? h(
        "ul",
        {},
        granted.map((each) => h("li.mono", {}, each)),
      )
    : "None",
];

/** @param {AccountReport | null} account @param {Refresh} refresh */
function openGrants(account, refresh) {
  const [project, notice] = [h("input", { value: account?.project, readonly: Boolean(account) }), h("div")];
  const boxes = GRANTS.map(([name, label, placeholder]) => {
    return { name, label, box: h("textarea", { rows: 2, placeholder }, account?.[name].join("\n")) };
  });
  const save = ui.attempt(notice, async () => {
    const grants = Object.fromEntries(boxes.map(({ name, box }) => [name, box.value.match(/\S+/g) ?? []]));
    if (account) await setState(path`/accounts/${project.value}/grants`, grants, { at: account.at });
    else await post("/accounts", { project: project.value.trim(), ...grants });
    element.close();
    await refresh();
  });
  const element = dialog(account ? `Change ${account.project}` : "New account", [
    ui.field("Project", project),
    h("p.muted", {}, "Its runs may use only what is granted here, one on each line, and public addresses."),
    boxes.map(({ label, box }) => ui.field(label, box)),
    h(
      "footer",
      {},
      ui.button("Go back", (event) => targetOf(event).closest("dialog")?.close()),
      ui.button(account ? "Save the grants" : "Create the account", save, { kind: "primary" }),
    ),
    notice,
  ]);
}
