// What the HTTP API makes of the reports, where that is narrower than their own types.

import type { CallReport, RunReport, StepReport } from "types/reports";

/** `Report`, with fields that it may otherwise lack. */
type Having<Report, Field extends keyof Report> = Omit<Report, Field> & {
  [Each in Field]-?: NonNullable<Report[Each]>;
};

type Bulk =
  | "received"
  | "output"
  | "changes"
  | "value"
  | "items"
  | "effects"
  | "calls"
  | "notes"
  | "attempts"
  | "polls"
  | "decisions"
  | "children"
  | "waiting";

/** A step as a brief run has it. */
export type BriefStep = Omit<Having<StepReport, "attempt_count" | "round_count">, Bulk>;

export type BriefRun = Omit<Having<RunReport, "progress" | "counts">, "steps" | "effects" | "calls"> & {
  steps: BriefStep[];
};

export type ListedCall = Having<CallReport, "cursor">;

export type WholeCall = Having<CallReport, "attempts">;

/** A message of a conversation. Its node type decides what it holds, so any part may be absent. */
export type Message = {
  role?: string;
  text?: unknown;
  model?: string;
  tokens?: Record<string, number>;
  cost_usd?: number | null;
  failed?: boolean;
  at?: string;
  tool_call_id?: string;
  tool_calls?: { id?: string; name: string; arguments?: unknown }[];
};
