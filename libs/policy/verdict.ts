import type { Approver, Coverage, Decision, JudgedPart } from '#protocol';

/** What one command leaves for the next. */
export interface ShellState {
  cwd: string;
  /** Exported variables that differ from the sandbox's own; null for one that was unset. */
  variables: Record<string, string | null>;
}

export const FRESH_SHELL: ShellState = { cwd: '/workspace', variables: {} };

export interface CallToJudge {
  /** `bash`, `write`, `mcp:SERVER/TOOL` and so on. */
  tool: string;
  input: Record<string, unknown>;
  agentId: string | null;
  shell: ShellState;
}

/** The agent's own `permission_policy` for a tool. */
export type Permission = 'always_allow' | 'always_ask' | 'auto';

/** A live grant whose scope includes the call. */
export interface StandingGrant {
  id: string;
  covers: Coverage;
  /** The strictest demand that its author meets for this call's turn. */
  authority: Approver;
}

export interface Verdict {
  decision: Decision;
  parts: JudgedPart[];
  /** The part that gave the call its decision. Among equally strict ones, a rule's comes first. */
  decisive: JudgedPart;
  /** The strictest demand among the parts that ask. */
  approver: Approver;
  /** What a standing answer would cover. Null unless the call asks and every part that asks can be granted. */
  suggestedGrant: Coverage | null;
  /**
   * One key for each part that asks: what it does, where, and who must approve it. An approval given for these keys
   * answers a later verdict only if that verdict has no other.
   */
  questions: string[];
}
