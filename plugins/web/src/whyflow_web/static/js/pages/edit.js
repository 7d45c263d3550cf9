// Mending a workflow: its text, tried on a run that failed, up to the retry of that run.

import { caller, may, withQuery } from "../api.js";
import { add, h } from "../dom.js";
import { once, redraw } from "../drawing.js";
import { graphCard, problemList, valueCard, verdict } from "../edit/beside.js";
import { Edit } from "../edit/edit.js";
import { finishingCard } from "../edit/finishing.js";
import { known } from "../known.js";
import * as read from "../read.js";
import * as ui from "../widgets.js";

/** @import { BriefRun } from "types/api" */
/** @import { Child } from "types/dom" */
/** @import { DefinitionReport, VersionReport } from "types/reports" */
/** @import { Page } from "../router.js" */

/** @param {Page} page @param {string} name */
export async function editPage(page, name) {
  page.title = `Edit ${name}`;
  if (!may("admin")) {
    add(
      page.root,
      ui.empty("Editing is uploading code", h("p", {}, `Takes the role admin; you are ${caller().role}.`)),
    );
    return;
  }
  const edit = await Edit.open(name, page.query.run, page.signal);
  const asked = page.query.run ? edit.run : null;
  const [ran, parent] = await Promise.all([
    asked && read.versionOf(asked.id),
    // It may be of a project that the caller can't see.
    asked?.parent ? read.versionOf(asked.parent).catch(() => null) : null,
    edit.check.now(),
  ]);
  const includer = ran && Object.values(parent?.files ?? {}).includes(known(ran.text)) ? parent : null;
  edit.told = () =>
    redraw(page.root, undefined, () => [
      header(edit),
      h(".stack", {}, h(".stack", {}, notes(edit, asked, includer)), body(edit), finishingCard(edit)),
    ]);
  edit.told();
  page.poll(() => edit.refresh(), 3);
  return () => {
    const failing = asked && ran && failingPlace(edit, asked, ran);
    if (failing?.isSame) edit.area.markFailed(failing.line);
    edit.area.goTo(failing ?? { line: 1, column: 1 });
    edit.value?.now();
  };
}

/**
 * In another text than the run's, the equal line that is nearest to where its step now stands, or else that step.
 * @param {Edit} edit
 * @param {BriefRun} run
 * @param {VersionReport} ran
 */
function failingPlace(edit, { failure }, ran) {
  if (!failure?.line) return null;
  /** @param {DefinitionReport} definition */
  const lineOfStep = ({ steps }) => steps.find(({ id }) => id === failure.step)?.line ?? 0;
  const [then, now] = [lineOfStep(ran.definition), lineOfStep(edit.definition)];
  const expected = failure.line + (then && now && now - then);
  const written = known(ran.text).split("\n")[failure.line - 1];
  const [line] = edit.area.text
    .split("\n")
    .flatMap((text, at) => (text === written ? [at + 1] : []))
    .sort((a, b) => Math.abs(a - expected) - Math.abs(b - expected));
  return { line: line ?? expected, column: failure.column ?? 1, isSame: !!line };
}

/** @param {Edit} edit */
function header(edit) {
  const { workflow, draft, address, isChanged } = edit;
  return [
    h(
      "nav.crumbs",
      {},
      h("a", { href: "/workflows" }, "Workflows"),
      h("a", { href: address }, workflow.name),
    ),
    h(
      ".title",
      {},
      h("h1", {}, `Edit ${workflow.name}`),
      ui.tag(`from v${draft.base}${draft.base === workflow.live ? ", the live version" : ""}`, "accent"),
      h(
        ".tools",
        {},
        ui.button("Start again", () => edit.startAgain(), {
          impossible: !isChanged && !edit.isOvertaken && "Nothing has changed.",
        }),
      ),
    ),
  ];
}

/** @param {Edit} edit @param {BriefRun | null} run @param {VersionReport | null} includer */
function notes(edit, run, includer) {
  const { draft, workflow, address, published } = edit;
  /** @param {string} key @param {ui.Tone} tone @param {...Child} content */
  const note = (key, tone, ...content) =>
    h(".note", { "data-key": key, "data-tone": tone }, h("p.prose", {}, content));
  /** @param {number} from @param {number} version */
  const changes = (from, version) =>
    h("a", { href: withQuery(address, { view: "diff", version, from }) }, `What v${version} changes`);
  const unsavable = edit.check.answer?.unsavable;
  return [
    run?.failure &&
      note("failure", "bad", ui.runLink(run.id), " failed: ", run.failure.gist ?? run.failure.title),
    run &&
      run.version !== draft.base &&
      published !== draft.base &&
      note(
        "other",
        "warn",
        `The run had v${run.version}, and this edit starts from v${draft.base}. `,
        changes(run.version, draft.base),
      ),
    includer &&
      note(
        "included",
        "warn",
        `${includer.workflow} v${includer.version} holds its own copy of this file. An edit here changes neither that copy nor a retry of the parent run.`,
      ),
    unsavable && note("unsavable", "accent", `${unsavable} Nothing is saved here: you get a patch.`),
    !edit.isKept &&
      note("unkept", "warn", "The browser has no room to keep this edit, so a reload would lose it."),
    edit.isOvertaken &&
      note(
        "overtaken",
        "warn",
        workflow.live
          ? [
              `v${workflow.live} has gone live since this edit began. `,
              changes(draft.base, workflow.live),
              ". ",
            ]
          : "No version is live any more. ",
        "Start again from it, or ",
        h(
          "button.link",
          { onclick: () => edit.goOnFromLive().catch(ui.toastError) },
          "keep this text in its place",
        ),
        ".",
      ),
  ];
}

/** @param {Edit} edit */
function body(edit) {
  return h(
    ".editor-columns",
    {},
    h(
      "section.card.editor-card",
      { "data-unchecked": !edit.check.isCurrent },
      h("header", {}, h("h2.mono", {}, edit.check.answer?.path), h(".tools", {}, verdict(edit))),
      once("text", () => edit.area.element),
      problemList(edit),
    ),
    h(".editor-side", {}, valueCard(edit), graphCard(edit)),
  );
}
