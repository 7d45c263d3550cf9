// Made by generate.py from whyflow.reports. Don't edit it.

export type Json = unknown;

export interface AccountReport {
  project: string | null;
  enabled: boolean;
  secrets: Array<string>;
  connections: Array<string>;
  hosts: Array<string>;
  by: string;
  at: string;
}

export interface AccountList {
  accounts: Array<AccountReport>;
}

export interface Action {
  kind: "why" | "show" | "effects" | "calls" | "approve" | "reject" | "answer" | "resolve" | "resume" | "cancel" | "retry" | "rerun" | "delete" | "run" | "publish" | "enable" | "serve" | "runs" | "plugins" | "amend" | "emit" | "undo" | "enable_account";
  run?: string;
  step?: string | null;
  item?: number | string | null;
  doubt?: string | null;
  cause?: string;
  choice?: string;
  from_step?: string | null;
  version?: string | null;
  stopped?: boolean;
  pending?: boolean;
  workflow?: string;
  path?: string | null;
  labels?: Array<string>;
  key?: string | null;
  project?: string | null;
  options?: Record<string, Array<Json>>;
}

export interface ArgumentFault {
  parameter: string | null;
  expected: string | null;
  given: Json;
}

export interface ArtifactReport {
  step: string;
  item: number | null;
  item_path: Array<number>;
  name: string | null;
  size: number | null;
  type: string | null;
  hash: string | null;
}

export interface AttemptReport {
  started_at: string | null;
  ended_at: string | null;
  active_seconds: number;
  cost_usd: number | null;
  number: number;
  round: number;
  status: string;
  wall_seconds: number;
  tokens: Record<string, number>;
  failure: BriefFailure | null;
}

export interface AuditEntry {
  id: string;
  at: string;
  by: string;
  action: string;
  workflow: string | null;
  run: string | null;
  project: string | null;
  text: string | null;
  detail: Record<string, Json> | null;
}

export interface AuditPage {
  entries: Array<AuditEntry>;
  next: string | null;
}

export interface BackfillReport {
  workflow: string;
  project: string | null;
  parallel: number;
  runs: Array<BackfillRun>;
}

export interface BackfillPlan {
  workflow: string;
  version: number;
  project: string | null;
  parallel: number;
  times: Array<BackfillTime>;
  needs_consent: boolean;
  consent: string | null;
  reasons: Array<string>;
  lines: Array<string>;
  line_parts: Array<LineReport>;
  concerns: Array<string> | null;
}

export interface BackfillRun {
  run: string | null;
  scheduled_for: string;
  date: string;
  status: string;
  new: boolean;
}

export interface BackfillTime {
  scheduled_for: string;
  date: string;
  state: "new" | "failed" | "pruned" | "succeeded" | "undone" | "under_way" | "declined";
  earlier: string | null;
  starts: boolean;
}

export interface BacktestReport {
  workflow: string;
  played: number;
  same: number;
  differences: Array<BacktestDifference>;
  unseen: Array<string>;
}

export interface BacktestDifference {
  kind: "new" | "runs" | "skips" | "changed" | "fails" | "mended" | "refused" | "status" | "output" | "unknown";
  step: string | null;
  runs: Array<string>;
  text: string | null;
  detail: string | null;
  unknown: Array<string>;
  concerns: Array<string> | null;
}

export interface BranchReport {
  step: string;
  way: string;
  text: string | null;
}

export interface BriefFailure {
  code: string;
  step: string | null;
  item: number | null;
  item_path: Array<number>;
  field: string;
  line: number | null;
  title: string;
  cause: string | null;
  gist?: string | null;
  fix: string | null;
  detail: string | null;
  concerns: Array<string> | null;
}

export interface CallReport {
  id: string;
  group: string | null;
  attempt: number;
  run: string;
  workflow: string;
  version: number;
  project: string | null;
  mode: string;
  by: string | null;
  on_behalf_of: string | null;
  trigger: string;
  parent: string | null;
  step: string;
  item: number | null;
  item_path: Array<number>;
  step_type: string;
  connection: string | null;
  tool: string | null;
  method: string | null;
  url: string | null;
  sent: boolean;
  status: number | null;
  failure: string | null;
  reason: string | null;
  at: string;
  seconds: number;
  text: string | null;
  cursor?: string;
  arguments?: Json;
  request?: Json;
  media_type?: string | null;
  response?: Json;
  faults?: Array<ArgumentFault>;
  why_not_sent?: string | null;
  curl?: string | null;
  attempts?: Array<CallReport>;
}

export interface CallPage {
  calls: Array<CallReport>;
  next: string | null;
}

export interface CaseReport {
  name: string;
  passed: boolean;
  run: string | null;
  status: string | null;
  mismatches: Array<string>;
  untaken: Array<BranchReport>;
}

export interface CauseReport {
  step: string;
  status: string;
  reason: string | null;
  text: string | null;
  condition: ConditionReport | null;
  concerns: Array<string> | null;
}

export interface CauseOutcome {
  cause: string;
  trial: string | null;
  retries: Array<Retried>;
  left_out: Array<LeftOut>;
  untried: Array<string>;
  consent: string | null;
  stopped: "trial_failed" | "trial_unfinished" | "interrupted" | null;
}

export interface CausePlan {
  cause: string;
  workflow: string;
  runs: Array<string>;
  retrying: Array<string>;
  left_out: Array<LeftOut>;
  writes: Array<PlannedWriteReport>;
  write_count: number;
  needs_consent: boolean;
  consent: string | null;
  reasons: Array<string>;
  lines: Array<string>;
  line_parts: Array<LineReport>;
  concerns: Array<string> | null;
}

export interface ChangedStep {
  id: string;
  fields: Array<string>;
}

export interface ChangedText {
  path: string | null;
  change: string;
  diff: string | null;
}

export interface ChangesReport {
  same: boolean;
  added: Array<string>;
  removed: Array<string>;
  changed: Array<ChangedStep>;
  reordered: boolean;
  keys: Array<string>;
  files: Array<ChangedText>;
  children: Array<ChangedText>;
  diff: string | null;
  sentences: Array<string>;
}

export interface ChildReport {
  run: string;
  workflow: string;
  step: string;
  item: number | null;
  item_path: Array<number>;
  status: string | null;
  reused: boolean;
  cost_usd: number | null;
}

export interface ComparedEffect {
  entry: string | null;
  step: string;
  item: number | null;
  item_path: Array<number>;
  connector: string;
  a: string | null;
  b: string | null;
  same_input: boolean;
  hidden: boolean;
}

export interface ComparedOutcome {
  status: string;
  why: string | null;
  concerns: Array<string> | null;
  active_seconds: number;
  cost_usd: number | null;
  failure: BriefFailure | null;
}

export interface ComparedStep {
  id: string;
  a: string | null;
  b: string | null;
  same_data: boolean;
  hidden: boolean;
  differences: Array<DifferenceReport>;
}

export interface ComparisonReport {
  runs: Array<string>;
  workflows: Array<string>;
  versions: Array<number>;
  modes: Array<string>;
  version_changes: ChangesReport | null;
  inputs: Array<DifferenceReport>;
  diverged_at: Parting | null;
  outcomes: Array<ComparedOutcome>;
  outputs: Array<DifferenceReport>;
  effects: Array<ComparedEffect>;
  steps: Array<ComparedStep>;
  edges: Array<EdgeReport>;
  more: boolean;
  unfinished: boolean;
  hidden: Array<string>;
  headline: string;
  sentences: Array<string>;
  concerns: Array<string> | null;
}

export interface ConditionReport {
  source: string | null;
  result: boolean;
  parts: Array<ConditionPart>;
}

export interface ConditionPart {
  source: string | null;
  result: boolean | null;
  text: string | null;
}

export interface ConversationReport {
  run: string;
  step: string | null;
  item: number | null;
  item_path: Array<number>;
  cost_usd: number | null;
  tokens: Record<string, number> | null;
  messages: Array<Record<string, Json>>;
}

export interface Counts {
  status: Record<string, number>;
  mode: Record<string, number>;
  workflow: Record<string, number>;
}

export interface CursorReport {
  expression: string | null;
  step: string | null;
  in_step: boolean;
  item_path: Array<number>;
  evaluation: Evaluation | null;
  problems: Array<string>;
}

export interface DataChanges {
  added: Array<ValueAt>;
  removed: Array<ValueAt>;
  changed: Array<ValueChange>;
  more: boolean;
}

export interface DecisionReport {
  kind: string;
  request: string | null;
  item: number | null;
  item_path: Array<number>;
  title: string | null;
  details: Json;
  verdict: string;
  by: string | null;
  at: string;
  comment: string | null;
  value: Json;
}

export interface DefinitionReport {
  name: string;
  description: string;
  project: string | null;
  file: string | null;
  timeout: number | null;
  concurrency: number | null;
  concurrency_key: string | null;
  runs_on: Array<string>;
  inputs: Array<InputDefinition>;
  steps: Array<StepDefinition>;
  edges: Array<EdgeReport>;
  triggers: Array<WrittenTrigger>;
  connections: Array<WrittenConnection>;
  secrets: Array<string>;
  tests: Array<string>;
  files: Array<string>;
  children: Array<string>;
}

export interface DeletedRuns {
  deleted: Array<string>;
}

export interface DeletedWorkflow {
  workflow: string;
  deleted_at: string;
}

export interface Delivery {
  started: boolean;
  run: string | null;
  reason: string | null;
}

export interface DiffReport {
  same: boolean;
  added: Array<string>;
  removed: Array<string>;
  changed: Array<ChangedStep>;
  reordered: boolean;
  keys: Array<string>;
  files: Array<ChangedText>;
  children: Array<ChangedText>;
  diff: string | null;
  sentences: Array<string>;
  workflow: string;
  versions: Array<number>;
}

export interface DifferenceReport {
  path: string | null;
  a: Json;
  b: Json;
  change: string;
}

export interface DoubtReport {
  actions: Array<Action>;
  commands: Array<string>;
  run: string;
  entry: string | null;
  step: string;
  item: number | null;
  item_path: Array<number>;
  connector: string;
  key: string | null;
  business_key: boolean;
  input: Json;
  text: string | null;
  doubt: string | null;
  resend_note: string | null;
  concerns: Array<string> | null;
  since: string;
}

export interface EdgeReport {
  from: string;
  to: string;
  kind: string;
  data: boolean;
}

export interface EditReport {
  workflow: string;
  version: number;
  problems: Array<EditProblem>;
  definition: DefinitionReport | null;
  changes: ChangesReport | null;
  path: string | null;
  patch: string | null;
  unsavable: string | null;
}

export interface EditProblem {
  code: string;
  message: string | null;
  hint: string | null;
  file: string | null;
  line: number | null;
  column: number | null;
  width: number;
}

export interface EffectReport {
  actions: Array<Action>;
  commands: Array<string>;
  run: string;
  entry: string | null;
  step: string;
  item: number | null;
  item_path: Array<number>;
  connector: string;
  key: string | null;
  business_key: boolean;
  input: Json;
  text: string | null;
  doubt: string | null;
  resend_note: string | null;
  concerns: Array<string> | null;
  workflow: string;
  operation: string | null;
  repeatable: boolean;
  state: string;
  output: Json;
  at: string;
  ended_at: string | null;
  sends: number;
  made_by: string | null;
  reconciled: boolean;
  resolution: Settlement | null;
  failure: BriefFailure | null;
  partial: boolean;
}

export interface EffectPage {
  effects: Array<EffectReport>;
  total: number;
}

export interface EmitReport {
  actions: Array<Action>;
  commands: Array<string>;
  key: string | null;
  project: string | null;
  first: boolean;
  at: string;
  by: string | null;
  kept_until: string;
  runs: Array<string>;
}

export interface Evaluation {
  expression: string | null;
  value: Json;
  reads: Array<ValueAt>;
  condition: ConditionReport | null;
}

export interface EventReport {
  index: number;
  at: string;
  type: string;
  step: string | null;
  item: number | null;
  item_path: Array<number>;
  item_with_rounds?: string;
  text: string;
  concerns: Array<string> | null;
  status: string | null;
  run_status: string | null;
  level: string;
  condition: boolean | null;
}

export interface Excerpt {
  line: number;
  column: number;
  field: string;
  text: string | null;
  start: number;
  width: number;
}

export interface FailureReport {
  code: string;
  step: string | null;
  item: number | null;
  item_path: Array<number>;
  field: string;
  line: number | null;
  title: string;
  cause: string | null;
  gist?: string | null;
  fix: string | null;
  detail: string | null;
  concerns: Array<string> | null;
  actions: Array<Action>;
  commands: Array<string>;
  file: string | null;
  path: string | null;
  column: number | null;
  excerpts: Array<Excerpt>;
  source: string | null;
  advice: string | null;
  lead: string;
  command: string | null;
  child: string | null;
}

export interface FailureGroup {
  actions: Array<Action>;
  commands: Array<string>;
  id: string;
  workflow: string;
  project: string | null;
  step: string | null;
  count: number;
  first_at: string;
  last_at: string;
  first_version: number;
  last_version: number;
  failure: BriefFailure;
  runs: Array<string>;
  retrying: Array<string>;
}

export interface FiredBy {
  run: string | null;
  event: Json;
  cut: boolean;
  concerns: Array<string> | null;
}

export interface FiringReport {
  at: string;
  workflow: string;
  version: number;
  project: string | null;
  trigger: string;
  kind: string;
  scheduled_for: string | null;
  started: boolean;
  run: string | null;
  reason: string | null;
  text: string | null;
  concerns: Array<string> | null;
}

export interface HeldReport {
  at: string;
  reason: string | null;
  hint: string | null;
  stopping: boolean;
  concerns: Array<string> | null;
}

export interface Hop {
  depth: number;
  kind: "passed" | "computed" | "file" | "input" | "person" | "step" | "mock" | "secret" | "engine" | "unknown";
  run: string;
  workflow: string;
  step: string | null;
  item: number | null;
  item_path: Array<number>;
  file: string | null;
  line: number | null;
  path: string | null;
  value: Json;
  present: boolean | null;
  text: string | null;
  concerns: Array<string> | null;
}

export interface InnerStepReport {
  started_at: string | null;
  ended_at: string | null;
  active_seconds: number;
  cost_usd: number | null;
  index: number;
  item_path: Array<number>;
  item_with_rounds?: string;
  label: string | null;
  status: string;
  reused: boolean;
  simulated: boolean;
  output: Json;
  failure: BriefFailure | null;
  attempts: number;
  id: string;
  type: string;
  round: number | null;
}

export interface InputDefinition {
  name: string;
  schema: Record<string, Json> | null;
  required: boolean;
  secret: boolean;
  default: Json;
  description: string;
}

export interface ItemReport {
  started_at: string | null;
  ended_at: string | null;
  active_seconds: number;
  cost_usd: number | null;
  index: number;
  item_path: Array<number>;
  item_with_rounds?: string;
  label: string | null;
  status: string;
  reused: boolean;
  simulated: boolean;
  output: Json;
  failure: BriefFailure | null;
  attempts: number;
}

export interface ItemPage {
  items: Array<ItemReport>;
  total: number;
}

export interface KeptItems {
  reused: number;
  total: number;
}

export interface LastRun {
  id: string;
  status: string;
  mode: string;
  created_at: string;
}

export interface LeftOut {
  run: string;
  code: string;
  text: string | null;
  concerns: Array<string> | null;
}

export interface LineReport {
  kind: "title" | "note" | "reason" | "failure" | "met" | "unmet" | "untried";
  label: string;
  text: string | null;
}

export interface LogReport {
  index: number | null;
  at: string | null;
  step: string | null;
  item: number | null;
  item_path: Array<number>;
  attempt: number | null;
  stream: string | null;
  text: string | null;
  cut: number | null;
}

export interface LoopReport {
  total: number;
  done: number;
  failed: number;
  running: number;
  waiting: number;
  succeeded: number;
  skipped: number;
  stopped: number;
  reused: number;
}

export interface Me {
  name: string;
  role: string;
  projects: Array<string> | null;
}

export interface NoteReport {
  at: string;
  item: number | null;
  item_path: Array<number>;
  attempt: number;
  kind: string | null;
  data: Json;
}

export interface OriginReport {
  kind: string;
  run: string | null;
  from_step: string | null;
}

export interface Parting {
  sentence: number;
  step: string;
  kind: string;
  why: string | null;
  concerns: Array<string> | null;
  conditions: Array<ConditionReport> | null;
}

export interface PendingReport {
  actions: Array<Action>;
  commands: Array<string>;
  kind: string;
  reason: string | null;
  run: string;
  workflow: string;
  step: string | null;
  item: number | null;
  item_path: Array<number>;
  needs_person: boolean;
  since: string | null;
  until: string | null;
  text: string;
  concerns: Array<string> | null;
  child: string | null;
  connection?: string | null;
  other_run: string | null;
  request: string | null;
  title: string | null;
  details: Json;
  schema: Json;
  approvers: Array<string> | null;
  notified: Array<string> | null;
  starters: Array<string> | null;
  quorum: number | null;
  votes: Array<VoteReport> | null;
  event: string | null;
  expires_at: string | null;
  entry: string | null;
  connector: string | null;
  key: string | null;
  input: Json;
  cause: string | null;
  doubt: string | null;
  resend_note: string | null;
  version: number;
  project: string | null;
  mode: string;
  run_status: string;
  business_key: boolean | null;
}

export interface PlanReport {
  kind: string;
  run: string;
  workflow: string;
  version: number | null;
  file_changed: boolean;
  mode: string;
  from_step: string | null;
  reused: Array<string>;
  runs: Array<string>;
  supplied: Array<string>;
  resends: Array<string>;
  items: Record<string, KeptItems>;
  checkpoints: Record<string, number>;
  writes: Array<PlannedWriteReport>;
  write_count: number;
  failed_writes: Array<PlannedWriteReport>;
  undoing: Array<PlannedWriteReport>;
  needs_consent: boolean;
  consent: string | null;
  reasons: Array<string>;
  notes: Array<string>;
  lines: Array<string>;
  line_parts: Array<LineReport>;
  concerns: Array<string> | null;
}

export interface PlannedUndo {
  run: string;
  step: string;
  item: number | null;
  item_path: Array<number>;
  name: string | null;
  fate: string;
  users: Array<string>;
  text: string | null;
  concerns: Array<string> | null;
}

export interface PlannedWriteReport {
  step: string;
  item: number | null;
  item_path: Array<number>;
  run: string;
  state: string;
  entry: string | null;
  connector: string | null;
  note: string | null;
  text: string | null;
}

export interface PollReport {
  number: number;
  started_at: string;
  ended_at: string;
  seconds: number;
  output: Json;
  failure: BriefFailure | null;
  condition: ConditionReport | null;
  collected: number | null;
  next_at: string | null;
}

export interface Publication {
  version: number;
  previous: number | null;
  at: string;
  by: string | null;
  note: string;
}

export interface ReadReport {
  path: string | null;
  name: string | null;
  step: string | null;
  value: Json;
}

export interface Receipt {
  first: boolean;
}

export interface RecentRun {
  id: string;
  status: string;
  created_at: string;
  ended_at: string | null;
  active_seconds: number;
  cost_usd: number | null;
}

export interface RequestOutcome {
  status: string;
  by: string | null;
  at: string | null;
}

export interface RestartReport {
  at: string;
  reason: string;
}

export interface Retried {
  run: string;
  origin: string | null;
  status: string;
}

export interface RunReport {
  actions: Array<Action>;
  commands: Array<string>;
  started_at: string | null;
  ended_at: string | null;
  active_seconds: number;
  cost_usd: number | null;
  id: string;
  workflow: string;
  version: number;
  mode: string;
  status: string;
  headline: string;
  why: string | null;
  concerns: Array<string> | null;
  needs_person: boolean;
  project: string | null;
  by: string | null;
  on_behalf_of: string | null;
  case: string | null;
  trigger: StartedBy;
  origin: OriginReport | null;
  parent: string | null;
  parent_step: string | null;
  parent_item: number | null;
  parent_item_path: Array<number> | null;
  root_id: string | null;
  job: string | null;
  children: Array<string>;
  child_runs: Array<ChildReport>;
  inputs: Json;
  output: Json;
  created_at: string;
  updated_at: string;
  scheduled_for: string | null;
  date: string;
  backfill: boolean;
  expires_at: string | null;
  wall_seconds: number | null;
  restarts: Array<RestartReport>;
  progress: StepCount | null;
  handled_failures: Array<string>;
  failure: FailureReport | null;
  waiting: Array<WaitReport>;
  in_doubt: Array<DoubtReport>;
  undo: UndoReport | null;
  held: HeldReport | null;
  stop: StopReport | null;
  partial: boolean;
  queue_position: number | null;
  worker_alive: boolean | null;
  driver: string | null;
  retries: Array<string>;
  version_note: string | null;
  version_author: string | null;
  published_at: string | null;
  live_version: number | null;
  workflow_deleted_at: string | null;
  file: string | null;
  description: string;
  fired_by: FiredBy | null;
  tokens: Record<string, number>;
  events: number;
  steps: Array<StepReport>;
  output_reads: Array<ReadReport>;
  output_near_misses: Array<string>;
  edges: Array<EdgeReport>;
  failure_path: Array<string>;
  effects?: Array<EffectReport>;
  calls?: Array<CallReport>;
  counts?: RunCounts;
}

export interface RunCounts {
  effects: number;
  calls: number;
  children: number;
}

export interface RunPage {
  runs: Array<Summary>;
  next: string | null;
}

export interface Services {
  workers: number;
  scheduler: boolean;
}

export interface Settlement {
  choice: string;
  by: string | null;
  at: string;
}

export interface SkipReport {
  reason: string;
  step: string | null;
  cause: CauseReport;
}

export interface SourceReport {
  run: string;
  step: string;
  item: number | null;
  item_path: Array<number>;
  path: string | null;
  hops: Array<Hop>;
  partial: boolean;
}

export interface SpanReport {
  kind: string;
  reason: string | null;
  attempt: number;
  status: string;
  started_at: string;
  ended_at: string | null;
}

export interface StartedBy {
  kind: string;
  id?: string | null;
  run?: string | null;
}

export interface StepReport {
  id: string;
  name: string | null;
  type: string;
  group: string | null;
  line: number | null;
  final: boolean;
  gate: boolean;
  waits_for: Array<string>;
  started_at: string | null;
  ended_at: string | null;
  active_seconds: number;
  cost_usd: number | null;
  item: number | null;
  item_path: Array<number>;
  effect: string | null;
  status: string;
  reused: boolean;
  reused_from: string | null;
  supplied_by: string | null;
  simulated: boolean;
  handled: boolean;
  why: string;
  concerns: Array<string> | null;
  ran_because: string | null;
  skip: SkipReport | null;
  condition: ConditionReport | null;
  near_misses: Array<string>;
  failure: FailureReport | null;
  value: Json;
  reads: Array<ReadReport>;
  received: Json;
  output: Json;
  artifacts: Array<ArtifactReport>;
  changes: DataChanges | null;
  attempts: Array<AttemptReport>;
  attempt_count?: number;
  round_count?: number;
  loop_depth: number;
  polls: Array<PollReport>;
  loop: LoopReport | null;
  items: Array<ItemReport>;
  steps: Array<InnerStepReport>;
  wall_seconds: number | null;
  spans: Array<SpanReport>;
  waiting: Array<WaitReport>;
  decisions: Array<DecisionReport>;
  children: Array<ChildReport>;
  effects: Array<EffectReport>;
  calls: Array<CallReport>;
  notes: Array<NoteReport>;
  has_logs: boolean;
  has_conversation: boolean;
  tokens: Record<string, number>;
  partial: boolean;
}

export interface StepCount {
  done: number;
  total: number;
}

export interface StepDefinition {
  id: string;
  name: string | null;
  type: string;
  group: string | null;
  line: number | null;
  final: boolean;
  gate: boolean;
  waits_for: Array<string>;
  if: string | null;
  reads: Array<string>;
  else_of: string | null;
  for_each: Json;
  parallel: number;
  repeat: Record<string, Json> | null;
}

export interface StopReport {
  at: string;
  kind: string;
  by: string | null;
  step: string | null;
}

export interface Summary {
  actions: Array<Action>;
  commands: Array<string>;
  started_at: string | null;
  ended_at: string | null;
  active_seconds: number;
  cost_usd: number | null;
  id: string;
  workflow: string;
  version: number;
  mode: string;
  status: string;
  headline: string;
  why: string | null;
  concerns: Array<string> | null;
  needs_person: boolean;
  project: string | null;
  by: string | null;
  on_behalf_of: string | null;
  case: string | null;
  trigger: StartedBy;
  origin: OriginReport | null;
  parent: string | null;
  parent_step: string | null;
  parent_item: number | null;
  parent_item_path: Array<number> | null;
  root_id: string | null;
  job: string | null;
  children: Array<string>;
  child_runs: Array<ChildReport>;
  inputs: Json;
  output: Json;
  created_at: string;
  updated_at: string;
  scheduled_for: string | null;
  date: string;
  backfill: boolean;
  expires_at: string | null;
  wall_seconds: number | null;
  restarts: Array<RestartReport>;
  progress: StepCount | null;
  handled_failures: Array<string>;
  failure: FailureReport | null;
  waiting: Array<WaitReport>;
  in_doubt: Array<DoubtReport>;
  undo: UndoReport | null;
  held: HeldReport | null;
  stop: StopReport | null;
  partial: boolean;
  queue_position: number | null;
  worker_alive: boolean | null;
  driver: string | null;
  retries: Array<string>;
  version_note: string | null;
  version_author: string | null;
  published_at: string | null;
  live_version: number | null;
  workflow_deleted_at: string | null;
}

export interface TriggerReport {
  if: string | null;
  kind: string;
  config: Json;
  key: string | null;
  inputs: Json;
  workflow: string;
  version: number;
  project: string | null;
  id: string;
  enabled: boolean;
  since: string;
  problem: string | null;
  next: Array<string>;
  firings: Array<FiringReport>;
}

export interface TroubleReport {
  kind: string;
  title: string;
  text: string | null;
  run: string | null;
  concerns: Array<string> | null;
}

export interface UndeliveredReport {
  connection: string;
  about: string | null;
  workflow: string | null;
  project: string | null;
  run: string | null;
  since: string;
  tries: number;
  next_try: string;
  error: string | null;
}

export interface UndoReport {
  actions: Array<Action>;
  commands: Array<string>;
  status: string;
  whole: boolean;
  after_end: boolean;
  undone: number;
  left: number;
  owed: number;
  since: string | null;
  writes: Array<UndoneWrite>;
  text: string;
  concerns: Array<string> | null;
}

export interface UndoPlan {
  run: string;
  workflow: string;
  writes: Array<PlannedUndo>;
  undo_count: number;
  needs_consent: boolean;
  consent: string | null;
  reasons: Array<string>;
  lines: Array<string>;
  line_parts: Array<LineReport>;
  concerns: Array<string> | null;
}

export interface UndoneWrite {
  step: string;
  item: number | null;
  item_path: Array<number>;
  entry: string | null;
  other_run: string | null;
  undo: string | null;
  state: string;
  text: string | null;
  concerns: Array<string> | null;
}

export interface ValueAt {
  path: string | null;
  value: Json;
}

export interface ValueChange {
  path: string | null;
  before: Json;
  after: Json;
}

export interface VersionReport {
  workflow: string;
  version: number;
  live: boolean;
  note: string | null;
  author: string | null;
  created_at: string;
  published_at: string | null;
  publications: Array<Publication>;
  path: string | null;
  commit: string | null;
  dirty: boolean;
  target: string | null;
  edit_of: number | null;
  project: string | null;
  text: string | null;
  files: Record<string, string> | null;
  definition: DefinitionReport;
  inputs_schema: Json;
}

export interface VersionEntry {
  workflow: string;
  version: number;
  live: boolean;
  note: string | null;
  author: string | null;
  created_at: string;
  published_at: string | null;
  publications: Array<Publication>;
  path: string | null;
  commit: string | null;
  dirty: boolean;
  target: string | null;
  edit_of: number | null;
  project: string | null;
}

export interface VoteReport {
  by: string | null;
  at: string;
  comment: string | null;
}

export interface WaitReport {
  actions: Array<Action>;
  commands: Array<string>;
  kind: string;
  reason: string | null;
  run: string;
  workflow: string;
  step: string | null;
  item: number | null;
  item_path: Array<number>;
  needs_person: boolean;
  since: string | null;
  until: string | null;
  text: string;
  concerns: Array<string> | null;
  child: string | null;
  connection?: string | null;
  other_run: string | null;
  request: string | null;
  title: string | null;
  details: Json;
  schema: Json;
  approvers: Array<string> | null;
  notified: Array<string> | null;
  starters: Array<string> | null;
  quorum: number | null;
  votes: Array<VoteReport> | null;
  event: string | null;
  expires_at: string | null;
  entry: string | null;
  connector: string | null;
  key: string | null;
  input: Json;
  cause: string | null;
  doubt: string | null;
  resend_note: string | null;
}

export interface WhyReport {
  actions: Array<Action>;
  commands: Array<string>;
  run: string;
  step: string | null;
  item: number | null;
  item_path: Array<number>;
  status: string;
  headline: string;
  lines: Array<string>;
  line_parts: Array<LineReport>;
  concerns: Array<string> | null;
  condition: ConditionReport | null;
  chain: Array<CauseReport>;
  failure: FailureReport | null;
  waiting: Array<WaitReport>;
}

export interface WorkflowReport {
  name: string;
  description: string;
  project: string | null;
  latest: number;
  live: number | null;
  published_at: string | null;
  enabled: boolean;
  deleted_at: string | null;
  path: string | null;
  triggers: Array<string>;
  last_run: LastRun | null;
}

export interface WorkflowActivity {
  workflow: string;
  live: number | null;
  needs_scheduler: boolean;
  recent: Array<RecentRun>;
  troubles: Array<TroubleReport>;
}

export interface WrittenConnection {
  name: string;
  type: string;
}

export interface WrittenTrigger {
  if: string | null;
  kind: string;
  config: Json;
  key: string | null;
  inputs: Json;
}
