import { z } from 'zod';
import type { ResolvedApprovalStatus } from '../approvals/approvals.ts';
import type { AuditDraft } from '../audit/audit.ts';
import { SYSTEM, type Actor } from '../common/access.ts';
import { newId } from '../common/ids.ts';
import { storable } from '../common/text.ts';
import type { QuestionEnding } from '../questions/questions.ts';
import { TextBlock } from './content.ts';
import type { SessionEvent } from './events.ts';
import { isQueued } from './predicates.ts';

/** An event, with data that only the agent loop reads, such as signed reasoning. `private` is never shown to a client. */
export interface LogEntry {
  event: SessionEvent;
  private?: unknown;
  /** Written to the audit trail in the same transaction; not kept in the log. */
  audit?: AuditDraft;
}

type WithoutPosition<Event> = Event extends SessionEvent
  ? Omit<Event, 'id' | 'processed_at' | 'paddock'> & { id?: string } & OwnFields<
        Omit<Event['paddock'], 'seq' | 'turn_id' | 'inherited' | 'cross_posted'>
      >
  : never;
type OwnFields<Fields> = keyof Fields extends never ? { paddock?: undefined } : { paddock: Fields };

/** An event that is not in a log yet, and so has no seq or time. */
export type EventDraft = WithoutPosition<SessionEvent> & Omit<LogEntry, 'event'>;

/** Every event enters a log through this function, which gives it its id, seq and time, and makes its text storable. */
export function toLogEntry(draft: EventDraft, at: { seq: number; turnId: string | null; now: Date }): LogEntry {
  const { private: hidden, audit, paddock, id = newId('sevt'), ...fields } = storable(draft);
  const event = {
    id,
    ...fields,
    processed_at: draft.type === 'user.message' ? null : at.now.toISOString(),
    paddock: { seq: at.seq, turn_id: isQueued(draft) ? null : at.turnId, ...paddock },
  };
  // The cast is needed because a rest pattern loses track of which member of the union it came from.
  return { event: event as SessionEvent, private: hidden, audit };
}

export interface ApprovalResolution {
  status: ResolvedApprovalStatus;
  /** Left out when time or Paddock itself ended the approval. */
  by?: Actor;
  reason?: string | null;
  grantId?: string;
}

/**
 * The events that end an approval. Every allow and deny gets a `user.tool_confirmation`, because Managed Agents clients
 * wait for one.
 */
export function approvalResolvedEvents(
  approval: { id: string; toolUseId: string; tool: string },
  { status, by, reason = null, grantId }: ApprovalResolution,
): EventDraft[] {
  const tool_use_id = approval.toolUseId;
  const actor = by ?? SYSTEM;
  const outcome = { tool_use_id, reason, grant_id: grantId ?? null };
  const resolved: EventDraft = {
    type: 'approval.resolved',
    approval_id: approval.id,
    status,
    decided_by: by ?? null,
    ...outcome,
    audit: { action: `approval.${status}`, actor, targetId: approval.id, details: { tool: approval.tool, ...outcome } },
  };
  if (status !== 'allowed' && status !== 'denied') return [resolved];
  const answer =
    status === 'allowed'
      ? ({ result: 'allow', deny_message: null } as const)
      : ({ result: 'deny', deny_message: reason } as const);
  return [{ type: 'user.tool_confirmation', tool_use_id, ...answer, paddock: { actor } }, resolved];
}

export function questionResolvedEvent(
  { id, toolUseId }: { id: string; toolUseId: string },
  {
    status,
    answer = null,
    resolved_by = null,
    reason = null,
  }: Pick<QuestionEnding, 'status'> & Partial<QuestionEnding>,
): EventDraft {
  const details = { tool_use_id: toolUseId, answer, reason };
  const audit = { action: `question.${status}`, actor: resolved_by ?? SYSTEM, targetId: id, details } as const;
  return { type: 'question.resolved', question_id: id, status, resolved_by, ...details, audit };
}

/** Live text that is never stored. It may stop early; the event that follows has all of it. */
export const Delta = z.object({
  type: z.enum(['agent.message', 'agent.thinking', 'tool.output']),
  event_id: z.string().describe('The id that the event will have; for tool.output, that of the agent.tool_use.'),
  text: z.string(),
  offset: z.int().describe('How much text came before this, in UTF-16 units.'),
  after: z.int().describe('The seq of the event that began this model request or call.'),
});
export type Delta = z.infer<typeof Delta>;

/** The frames in which a stream of server-sent events carries live text. */
export const LiveTextFrame = z.discriminatedUnion('type', [
  z.object({ type: z.literal('event_start'), event: z.object({ id: z.string(), type: Delta.shape.type }) }),
  z.object({
    type: z.literal('event_delta'),
    event_id: z.string(),
    delta: z.object({ type: z.literal('content_delta'), index: z.int(), content: TextBlock }),
  }),
]);
export type LiveTextFrame = z.infer<typeof LiveTextFrame>;
