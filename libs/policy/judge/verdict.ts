import type { Approver, GrantCoverage, Decision, JudgedPart } from '#protocol';

/** The agent's own `permission_policy` for a tool. */
export type Permission = 'always_allow' | 'always_ask' | 'auto';

/** A live grant whose scope includes the call. */
export interface StandingGrant {
  id: string;
  covers: GrantCoverage;
  /** The strictest `approver` requirement that the grant's author meets in this call's turn. */
  authority: Approver;
}

export interface Verdict {
  decision: Decision;
  parts: JudgedPart[];
  /** The part that gave the call its decision. Among equally strict ones, a rule's comes first. */
  decisive: JudgedPart;
  /** The strictest `approver` requirement among the parts that ask. */
  approver: Approver;
  /** What a grant for calls like this one would cover. Null unless the call asks and every part that asks can be granted. */
  suggestedGrant: GrantCoverage | null;
  /**
   * One key for each part that asks: what it does, where, and who must approve it. An approval given for these keys
   * also holds for a later verdict on the call, but only if that verdict has no new key.
   */
  questions: string[];
}
