// A request that the proxy holds is a call like any other in the log, though no step of the loop runs it.
import type { ApprovalRequest } from '../approvals/approvals.ts';
import { SYSTEM, type Actor } from '../common/access.ts';
import { shorten } from '../common/text.ts';
import type { JudgedPart } from '../policy/decisions.ts';
import type { CallOutcome } from './core.ts';
import type { ApprovalResolution, EventDraft } from './log.ts';

/** Names a request in a sentence. */
export const requestLabel = (parts: readonly Pick<JudgedPart, 'text'>[]): string =>
  `\`${shorten(parts.map(({ text }) => text).join('; '), 300)}\``;

export function requestResult(callId: string, outcome: CallOutcome, text: string) {
  return {
    type: 'agent.tool_result',
    tool_use_id: callId,
    content: [{ type: 'text', text }],
    is_error: outcome !== 'ran',
    paddock: { outcome, proxied: true },
  } satisfies EventDraft;
}

export interface RequestAudit extends Pick<ApprovalRequest, 'tool' | 'input' | 'requested_by'> {
  turn_id: string | null;
  approval_id: string | null;
  approver: Actor | null;
}

export const requestAudit = <Details extends RequestAudit>(
  action: `call.${string}`,
  callId: string,
  details: Details,
) => ({
  action,
  actor: details.requested_by[0] ?? SYSTEM,
  targetId: callId,
  details: { ...details } as Record<string, unknown>,
});

/** Why a request that asked will not be sent, in words for its program and for the model. */
export function whyNotSent(
  { parts }: Pick<ApprovalRequest, 'parts'>,
  { status, by, reason }: ApprovalResolution,
): string {
  const notSent = `${requestLabel(parts)} was not sent`;
  if (status === 'expired') return `The approval expired with no answer, so ${notSent}.`;
  if (status !== 'denied') return `Cancelled, so ${notSent}. ${reason}`;
  if (!by) return `Denied, so ${notSent}. ${reason}`;
  return `Denied by the approver, so ${notSent}. ${reason ? `Their reason: ${reason}` : 'They gave no reason.'}`;
}
