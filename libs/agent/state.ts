import { FRESH_SHELL, type Permission, type ShellState } from '#policy';
import type { Actor, ApprovalStatus, CallOutcome, Spend, TurnLimits } from '#protocol';
import type { AssistantPart, CallResult, ContentPart, FailureCause, Message, Opaque } from './model.ts';
import { NO_JOBS, type JobsState } from './jobs.ts';

/** A message that no turn has taken up yet. */
export interface Input {
  id: string;
  parts: ContentPart[];
  actor: Actor;
  steer: boolean;
  readOnly: boolean;
  /** Set for the goal of a run. */
  limits: TurnLimits | null;
  /** An interrupt came after it, before any turn had begun. */
  interrupted: boolean;
}

export interface Refused {
  outcome: CallOutcome;
  text: string;
  rule?: string | null;
}

export interface Call {
  id: string;
  name: string;
  input: Record<string, unknown>;
  /** Set if the call was turned down as soon as it was made. */
  refused: Refused | null;
  approval: { id: string; status: ApprovalStatus; questions: string[]; by: Actor | null; reason: string | null } | null;
  starts: number;
  result: CallResult | null;
}

export interface Failure {
  cause: FailureCause;
  message: string;
  retryAfterMs?: number;
}

/** How requests differ for the rest of a turn, after the provider turned one down. */
export interface Remedies {
  /** The most tokens of history to send, after an overflow. */
  ceiling: number | null;
  overflows: number;
  unsigned: boolean;
  /** Left out on trial. If the request then succeeds, it is left out for good. */
  withheld: 'nothing' | 'images' | 'recent';
}

export interface Turn {
  id: string;
  readOnly: boolean;
  /** Set in a run. */
  limits: TurnLimits | null;
  requesters: Actor[];
  /** The index in the history of the turn's first message. */
  firstMessage: number;
  steps: number;
  spend: Spend;
  /** Time that counts toward the timeout, up to `runningSince`. */
  activeMs: number;
  runningSince: number | null;
  /** The calls that clients were last told the turn waits on. */
  waitingOn: string[];
  retryAt: number | null;
  /** When the call at the head of `calls` could first have run. */
  progressAt: number;
  warnedOfWriters: boolean;
  interrupted: boolean;
  request: { id: string; model: string; purpose: 'step' | 'compaction' } | null;
  /** The parts of the reply whose events are being read. */
  reply: AssistantPart[];
  lastText: string | null;
  /** The calls of the last reply, until all have their results. */
  calls: Call[];
  /** The last request's failure, until something is done about it. */
  failure: Failure | null;
  failures: number;
  cutOffs: number;
  remedies: Remedies;
  compacted: boolean;
  finished: 'completed' | 'refused' | null;
}

/** What a session's log adds up to. */
export interface State {
  seq: number;
  history: readonly Message[];
  /** How many messages of the history the provider has accepted. */
  accepted: number;
  /** The provider's count of those, prompt and tools included. */
  acceptedTokens: number | null;
  queued: Input[];
  turn: Turn | null;
  /** What a turn that no message starts takes over from the one before. */
  last: Pick<Turn, 'readOnly' | 'requesters'>;
  /** Whether a budget stopped the last turn, and has been changed since. */
  budget: 'open' | 'reached' | 'changed';
  jobs: JobsState;
  shell: ShellState;
  /** The codes of the notices given so far. */
  notices: string[];
}

export type InTurn = State & { turn: Turn };

export const EMPTY_STATE: State = {
  seq: 0,
  history: [],
  accepted: 0,
  acceptedTokens: null,
  queued: [],
  turn: null,
  last: { readOnly: false, requesters: [] },
  budget: 'open',
  jobs: NO_JOBS,
  shell: FRESH_SHELL,
  notices: [],
};

/** The private part of each event that has one. It is a stored format: fields may be added, never changed. */
export interface Private {
  'user.message': { limits?: TurnLimits };
  'agent.message': { opaque?: Opaque };
  'agent.thinking': { opaque?: Opaque };
  'agent.tool_use': { opaque?: Opaque; refused?: Refused; shell: ShellState; permission: Permission };
  'agent.tool_result': { shell?: ShellState; jobSeen?: string };
  /** For a background job, whose lines are no events. */
  'job.ended': { lastLines?: string[] };
  'approval.requested': { questions: string[]; shell: ShellState; permission: Permission };
  'span.model_request_end':
    | { kind: 'replied'; origin: string; stop: 'end' | 'cut_off' | 'refusal'; tokens: number | null }
    | { kind: 'summarised'; summary: string; keptFrom: number }
    | { kind: 'failed'; failure: Failure }
    | { kind: 'abandoned' };
  notice: { remedies?: Remedies };
  /**
   * A shortcut only, since the events before it add up to the same. If State ever changes shape, raise the version and
   * read such sessions from their first event.
   */
  'agent.thread_context_compacted': { version: 1; state: State };
}
