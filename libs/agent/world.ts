import type { Policies, ShellState, StandingGrant } from '#policy';
import type {
  Actor,
  Budget,
  Draft,
  Mode,
  Networking,
  PolicyVersions,
  Push,
  SessionAgent,
  SessionResource,
  Spend,
} from '#protocol';
import type { Compaction } from './compaction.ts';
import type { HarnessChore } from './harness.ts';
import type { Attempt, ModelInfo, ModelRequest } from './model.ts';
import type { SeenFiles } from './seen-files.ts';
import type { Call, Provisions, Told } from './state.ts';
import type { ToolDefinition, ToolResult } from './tool.ts';

export interface Inbox {
  grants: readonly StandingGrant[];
  /** How many more approvals may be pending. */
  room: number;
}

/** All that a decision depends on besides the log, as it is under the session's lock. */
export interface World {
  now: number;
  session: {
    id: string;
    agent: SessionAgent;
    mode: Mode;
    unattended: boolean;
    budget: Budget | null;
    /** For a child: the most that its spend may reach under the budget of the session at the top. */
    ceilingUsd?: number;
    spend: Spend;
    activeMs: number;
    archivedAt: Date | null;
    resources: readonly SessionResource[];
    vaultIds: readonly string[];
    /** Set in a child. */
    lineage: { depth: number; device: object | null; mcpServers: readonly { url: string }[] } | null;
  };
  model: { ok: true; info: ModelInfo } | { ok: false; message: string };
  /** Those of the agent's fallback models that still exist, in its order. */
  fallbacks: readonly ModelInfo[];
  /** Unless the native loop drives the model. `problem` is why this worker cannot run it. */
  harness?: { name: string; problem: string | null; approvals: boolean; steering: boolean };
  /** Paddock's own. Custom tools come from the agent, and those of MCP servers from the log. */
  tools: readonly ToolDefinition[];
  /** What this worker's sandboxes offer, in words. */
  system: string;
  networking: Networking;
  /** Why the address check would refuse a URL, as far as that is known without I/O. */
  addressProblem?: (url: string) => string | null;
  policies: Policies;
  versions: PolicyVersions;
  limits: {
    maxSteps: number;
    maxOutputTokens: number | null;
    maxJsonDepth: number;
    maxChildDepth: number;
    attempts: number;
    maxRetryWaitMs: number;
  };
  /** From 0 to 1, to spread retries. */
  jitter: number;
  /** These cost a query or a lock, so they are null until a step asks for them. */
  inbox: Inbox | null;
  monthToDateUsd: number | null;
  /** How many devices would serve the turn that is about to start. */
  devices: number | null;
}

export type Topic = 'inbox' | 'month' | 'devices';

export interface RequestEffect {
  kind: 'request';
  /** Of the event that begins the request. */
  id: string;
  model: ModelInfo;
  request: ModelRequest;
  estimatedTokens: number;
  /** Set if the request asks for a summary. */
  compaction: Compaction | null;
  shell: ShellState;
}

export interface CallEffect {
  kind: 'call';
  call: Call;
  /** An agent program runs it. */
  hosted: boolean;
  readOnly: boolean;
  shell: ShellState;
  files: SeenFiles;
  maxJobMs: number;
  /** From an escalation: open while this call runs, whatever the environment says. */
  openHosts: string[];
  requesters: Actor[];
  /** This call's share of what the run's and the session's budgets leave, for a child to spend. */
  maxCostUsd: number | null;
  /** Until the run's timeout. */
  timeLeftMs: number | null;
}

/** `prepare` comes before a turn's first request, and `collect` before its end. */
interface ChoreEffect<Kind> {
  kind: Kind;
  readOnly: boolean;
}

export type Effect = RequestEffect | CallEffect | ChoreEffect<'prepare'> | ChoreEffect<'collect'> | HarnessChore;

interface HarnessStep {
  told?: Told;
  /** Its plans and notices. */
  drafts?: Draft[];
  /** The usage is the worker's estimate. */
  guessed?: boolean;
}

export type Outcome =
  /** `pushes` are by the index of their call among the reply's parts. */
  | (RequestEffect & { attempt: Attempt; streamedChars: number; pushes?: ReadonlyMap<number, Push[]> } & HarnessStep)
  | (HarnessChore & { drafts: Draft[] })
  | (CallEffect & { result: ToolResult })
  /** `done` is null if the chore was cut short. */
  | (ChoreEffect<'prepare'> & { done: { drafts: Draft[]; provisions: Provisions } | null })
  | (ChoreEffect<'collect'> & { done: { drafts: Draft[]; fileIds: string[] } | null });

export type Step =
  | { kind: 'record'; drafts: Draft[] }
  | { kind: 'consult'; about: Topic }
  /** The intent commits before the effect begins. The effect is to be stopped after `withinMs`. */
  | { kind: 'perform'; intent: Draft | null; effect: Effect; withinMs: number | null }
  /** Nothing more happens before an input arrives, or `until`. */
  | { kind: 'pause'; until: number | null };

export const record = (...drafts: Draft[]): Step => ({ kind: 'record', drafts });

export const notice = (code: string, message: string): Draft => ({ type: 'notice', code, message });
