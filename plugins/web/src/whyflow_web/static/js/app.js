// The frame around every page.

import { guardClicks } from "./aim.js";
import { caller, isOutage, may, request, session } from "./api.js";
import { dialog, menu } from "./dialogs.js";
import { add, fill, h } from "./dom.js";
import { redraw } from "./drawing.js";
import { number, relative } from "./format.js";
import { icon, LOGO } from "./icons.js";
import { accountsPage } from "./pages/accounts.js";
import { auditPage } from "./pages/audit.js";
import { callPage } from "./pages/call.js";
import { callsPage } from "./pages/calls.js";
import { comparePage } from "./pages/compare.js";
import { editPage } from "./pages/edit.js";
import { inboxPage } from "./pages/inbox.js";
import { loginPage } from "./pages/login.js";
import { overviewPage } from "./pages/overview.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { workflowPage } from "./pages/workflow.js";
import { workflowsPage } from "./pages/workflows.js";
import * as read from "./read.js";
import { go, Page, start } from "./router.js";
import { undeliveredNote } from "./troubles.js";
import { empty, iconButton, problem, row, table } from "./widgets.js";

/** @import { Route } from "./router.js" */

/** @type {Route[]} */
const ROUTES = [
  [/^\/runs\/([^/]+)$/, runPage],
  [/^\/compare\/([^/]+)(?:\/([^/]+))?$/, comparePage],
  [/^\/calls$/, callsPage],
  [/^\/calls\/([^/]+)$/, callPage],
  [/^\/workflows$/, workflowsPage],
  [/^\/workflows\/([^/]+)$/, workflowPage],
  [/^\/workflows\/([^/]+)\/edit$/, editPage],
  [/^\/inbox$/, inboxPage],
  [/^\/accounts$/, accountsPage],
  [/^\/audit$/, auditPage],
  [/^\/runs$/, runsPage],
  [/^\/$/, overviewPage],
  [/^/, missingPage],
];

/** @type {[string[], string][]} */
const KEYS = [
  [["1", "2", "…"], "The pages, in the order of the bar"],
  [["j", "k"], "The next or previous run, call or step"],
  [["Enter"], "Open it"],
  [["x"], "Tick a run, to compare two"],
  [["c"], "Compare the two that are ticked"],
  [["Space"], "Play or pause a run"],
  [["←", "→"], "The previous or next event. In a value: fold or unfold"],
  [["Esc"], "Close the step, a dialog or a menu"],
];

const waiting = h("span.count.urgent");
const undelivered = h(".banner");
const links = [
  h("a", { href: "/" }, "Overview"),
  h("a", { href: "/runs" }, "Runs"),
  h("a", { href: "/inbox" }, "Inbox", waiting),
  h("a", { href: "/workflows" }, "Workflows"),
  h("a", { href: "/calls" }, "Calls"),
  h("a", { href: "/audit" }, "Audit"),
  h("a", { href: "/accounts" }, "Accounts"),
];
const ADMINS_PAGES = ["/audit", "/accounts"];

/** An approver has only the inbox. */
const ownLinks = () =>
  links.filter(
    ({ pathname }) => pathname === "/inbox" || may(ADMINS_PAGES.includes(pathname) ? "admin" : "viewer"),
  );

/** @param {Page} page @returns {Promise<undefined>} */
async function missingPage(page) {
  page.title = "Not found";
  const back = h("a.button", { href: "/" }, "Back to the overview");
  add(page.root, empty("Not found", h("p", {}, "There is no page at this address."), back));
}

async function logOut() {
  try {
    await request("DELETE", "/session");
    location.assign("/");
  } catch (error) {
    dialog("You are still logged in", problem(error));
  }
}

function topBar() {
  const { name, role, projects } = caller();
  const account = menu(() => [
    { label: `${name}, ${role}`, impossible: projects ? `Projects: ${projects.join(", ")}` : "All projects" },
    { label: "Switch between light and dark", run: switchTheme },
    { label: "Keyboard shortcuts", run: showKeys },
    { label: "Log out", run: logOut },
  ]);
  return h(
    "header.top",
    {},
    h(
      "a.brand",
      { href: "/", "aria-label": "whyflow" },
      h("img", { src: LOGO, alt: "" }),
      h("span", {}, "whyflow"),
    ),
    h("nav", { "aria-label": "Pages" }, ownLinks()),
    h("span.reconnecting", { role: "status" }, "Reconnecting…"),
    iconButton("theme", "Switch between light and dark", switchTheme),
    h(
      "button.account",
      { onclick: account, "aria-label": "Account", "aria-haspopup": "menu" },
      icon("person"),
      h("span", {}, name),
    ),
  );
}

/** Choosing the system's own theme goes back to following the system. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (localStorage.theme || system) === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = localStorage.theme = theme === system ? "" : theme;
}

function showKeys() {
  const rows = KEYS.map(([keys, does]) =>
    row(
      keys.map((key) => h("kbd", {}, key)),
      does,
    ),
  );
  dialog("Keyboard shortcuts", table(["Keys", "What they do"], rows));
}

function markPlace() {
  const here =
    ownLinks().findLast((link) => location.pathname.replace("/compare", "/runs").startsWith(link.pathname)) ??
    ownLinks()[0];
  for (const link of links) link.setAttribute("aria-current", link === here ? "page" : "false");
  here.parentElement?.scrollTo({ left: here.offsetLeft - innerWidth / 3 });
}

async function countWaiting() {
  const { length } = await read.pending();
  waiting.textContent = length ? number(length) : "";
}

async function showUndelivered() {
  const messages = may("viewer") ? await read.undelivered() : [];
  redraw(undelivered, messages, () => undeliveredNote(messages));
}

function keepTime() {
  for (const time of document.querySelectorAll("time"))
    if (time.matches(".ago")) time.textContent = relative(time.dateTime);
}

async function open() {
  session.caller = await request("GET", "/session");
  if (!session.caller) return fill(document.body, loginPage());
  const main = h("main");
  const frame = new Page();
  fill(document.body, topBar(), undelivered, main);
  frame.keys({
    "?": showKeys,
    ...Object.fromEntries(ownLinks().map((link, at) => [at + 1, () => go(link.pathname)])),
  });
  frame.poll(countWaiting, 5);
  frame.poll(showUndelivered, 10);
  guardClicks();
  setInterval(keepTime, 5000);
  await start(main, may("viewer") ? ROUTES : [[/^/, inboxPage]], markPlace);
  // What fails here is asked for again by its poll.
  await Promise.allSettled([countWaiting(), showUndelivered()]);
}

function keepOpening() {
  open().catch((error) => {
    fill(document.body, problem(error));
    if (isOutage(error)) setTimeout(keepOpening, 2000);
  });
}

keepOpening();
