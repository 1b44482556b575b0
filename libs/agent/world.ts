import type { Policies, ShellState, StandingGrant } from '#policy';
import type { Budget, Draft, Mode, Networking, PolicyVersions, SessionAgent, Spend } from '#protocol';
import type { Attempt, ModelInfo, ModelRequest } from './model.ts';
import type { Call } from './state.ts';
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
    spend: Spend;
    activeMs: number;
    archivedAt: Date | null;
  };
  model: { ok: true; info: ModelInfo } | { ok: false; message: string };
  tools: readonly ToolDefinition[];
  policies: Policies;
  versions: PolicyVersions;
  limits: { maxSteps: number; maxOutputTokens: number; maxJsonDepth: number; attempts: number; maxRetryWaitMs: number };
  /** From 0 to 1, to spread retries. */
  jitter: number;
  /** These cost a query or a lock, so they are null until a step asks for them. */
  inbox: Inbox | null;
  monthToDateUsd: number | null;
  networking: Networking | null;
}

export type Topic = 'inbox' | 'month' | 'network';

export interface RequestEffect {
  kind: 'request';
  /** Of the event that begins the request. */
  id: string;
  model: ModelInfo;
  request: ModelRequest;
  estimatedTokens: number;
  /** For a compaction: the first message that stays, and what replaces the others if the model writes no summary. */
  compaction: { keptFrom: number; fallback: string; maxChars: number } | null;
}

export interface CallEffect {
  kind: 'call';
  call: Call;
  readOnly: boolean;
  shell: ShellState;
  maxJobMs: number;
}

export type Effect = RequestEffect | CallEffect;

export type Outcome =
  | (RequestEffect & { attempt: Attempt; streamedChars: number })
  | (CallEffect & { result: ToolResult });

export type Step =
  | { kind: 'record'; drafts: Draft[] }
  | { kind: 'consult'; about: Topic }
  /** The intent commits before the effect begins. The effect is to be stopped after `withinMs`. */
  | { kind: 'perform'; intent: Draft; effect: Effect; withinMs: number | null }
  /** Nothing more happens before an input arrives, or `until`. */
  | { kind: 'pause'; until: number | null };

export const record = (...drafts: Draft[]): Step => ({ kind: 'record', drafts });

export const notice = (code: string, message: string): Draft => ({ type: 'notice', code, message });
