// Artifacts, as downloads.

import { path, withQuery } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { inPages } from "../loading.js";

/** @import { ArtifactReport } from "types/reports" */

const UNITS = ["KiB", "MiB", "GiB"];

/** @param {number} bytes */
function size(bytes) {
  const power = Math.min(UNITS.length, Math.floor(Math.log2(bytes || 1) / 10));
  return power
    ? `${Number((bytes / 1024 ** power).toFixed(1))} ${UNITS[power - 1]}`
    : format.count(bytes, "byte");
}

/**
 * @param {string} run
 * @param {ArtifactReport[]} artifacts
 * @param {format.Item} [round] The item of them all, if that names a round, which their reports don't.
 */
export function artifactList(run, artifacts, round = null) {
  /** @param {ArtifactReport} artifact */
  const entry = ({ step, item_path, name, size: bytes, type }) => {
    const item = round ?? format.itemOf({ item_path });
    const href = withQuery(path`/api/v1/runs/${run}/artifacts/${step}/${name ?? ""}`, { item });
    return h(
      ".artifact",
      {},
      h("a.mono", { href, download: "" }, name),
      h("span.muted", {}, [format.place(step, item), size(bytes ?? 0), type].join(" · ")),
    );
  };
  return inPages(artifacts, (shown) => h(".entries", {}, shown.map(entry)));
}
