// What the pages read from the API, and the type of each answer.

import { get, path } from "./api.js";

/** @import * as api from "types/api" */
/** @import * as reports from "types/reports" */
/** @import { Query } from "./api.js" */
/** @import { Item } from "./format.js" */

/** @type {(query: Query) => Promise<reports.RunPage>} */
export const runs = (query) => get("/runs", query);

/** @type {(query: Query) => Promise<reports.Counts>} */
export const counts = (query) => get("/counts", query);

/** @type {() => Promise<reports.PendingReport[]>} */
export const pending = () => get("/pending");

/** @type {() => Promise<reports.UndeliveredReport[]>} */
export const undelivered = () => get("/undelivered");

/** @type {(name: string) => Promise<reports.TroubleReport[]>} */
export const troubles = (name) => get(path`/workflows/${name}/troubles`);

/** @type {(id: string) => Promise<api.BriefRun>} */
export const run = (id) => get(path`/runs/${id}`, { brief: true });

/** @type {(run: string, step: string, item: Item) => Promise<reports.StepReport>} */
export const step = (run, step, item) => get(path`/runs/${run}/steps/${step}`, { item, brief: true });

/** @type {(run: string, step: string, query: Query) => Promise<reports.ItemPage>} */
export const items = (run, step, query) => get(path`/runs/${run}/steps/${step}/items`, query);

/** @type {(run: string, step: string, item: Item) => Promise<{ messages: api.Message[] }>} */
export const conversation = (run, step, item) => get(path`/runs/${run}/steps/${step}/conversation`, { item });

/** @type {(run: string, start: number) => Promise<reports.EventReport[]>} */
export const timeline = (run, start) => get(path`/runs/${run}/timeline`, { start });

/** @type {(run: string, query?: Query) => Promise<reports.LogReport[]>} */
export const logs = (run, query) => get(path`/runs/${run}/logs`, query);

/** @type {(run: string, query: Query) => Promise<reports.EffectPage>} */
export const effects = (run, query) => get(path`/runs/${run}/effects`, query);

/** @type {(run: string, other?: string) => Promise<reports.ComparisonReport>} */
export const comparison = (run, other) => get(path`/runs/${run}/compare`, { other });

/** @type {(query: Query) => Promise<{ calls: api.ListedCall[], next: string | null }>} */
export const calls = (query) => get("/calls", query);

/** @type {(id: string) => Promise<api.WholeCall>} */
export const call = (id) => get(path`/calls/${id}`);

/** @type {() => Promise<reports.WorkflowReport[]>} */
export const workflows = () => get("/workflows");

/** @type {(name: string) => Promise<reports.WorkflowReport>} */
export const workflow = (name) => get(path`/workflows/${name}`);

/** @type {(workflow: string) => Promise<reports.VersionEntry[]>} */
export const versions = (workflow) => get(path`/workflows/${workflow}/versions`);

/** @type {(workflow: string, number: number | string) => Promise<reports.VersionReport>} */
export const version = (workflow, number) => get(path`/workflows/${workflow}/versions/${number}`);

/** @type {(workflow: string, a: number | string, b: number) => Promise<reports.DiffReport>} */
export const changes = (workflow, a, b) => get(path`/workflows/${workflow}/diff`, { a, b });

/** @type {(workflow: string) => Promise<reports.TriggerReport[]>} */
export const triggers = (workflow) => get(path`/workflows/${workflow}/triggers`);

/** @type {(run: string) => Promise<import("types/reports").ArtifactReport[]>} */
export const artifacts = (run) => get(path`/runs/${run}/artifacts`);

/** @type {(run: string, request: string) => Promise<reports.RequestOutcome>} */
export const request = (run, request) => get(path`/runs/${run}/requests/${request}`);

/** @type {() => Promise<reports.WorkflowActivity[]>} */
export const activity = () => get("/activity");

/** @type {() => Promise<reports.Services>} */
export const services = () => get("/services");

/** @type {(query: Query) => Promise<reports.FailureGroup[]>} */
export const causes = (query) => get("/causes", query);

/** @type {(query: Query) => Promise<reports.AuditPage>} */
export const audit = (query) => get("/audit", query);

/** @type {(run: string, version: string | number) => Promise<reports.InputDefinition[]>} */
export const inputs = (run, version) => get(path`/runs/${run}/rerun-inputs`, { version });

/** @type {(run: string) => Promise<reports.VersionReport>} */
export const versionOf = (run) => get(path`/runs/${run}/version`);

/** @type {(run: string, step: string, query: Query) => Promise<reports.SourceReport>} */
export const source = (run, step, query) => get(path`/runs/${run}/steps/${step}/source`, query);

/** @type {() => Promise<reports.AccountList>} */
export const accounts = () => get("/accounts");
