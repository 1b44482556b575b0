import { z } from 'zod';
import { Actor } from './access.ts';
import { SessionAgent } from './agents.ts';
import { ApprovalEnding, PolicyVersions, Question } from './approvals.ts';
import { Timestamp } from './fields.ts';
import { ContentBlock, Delivery, Mode, TextBlock } from './inputs.ts';
import { Decision } from './judgement.ts';
import { Budget, CostUsd, SessionUsage, TokenUsage } from './usage.ts';
import { JobEnd, JobStart, MonitorLines } from './jobs.ts';

const Place = z.object({ seq: z.int(), turn_id: z.string().nullable() });

function event<const Type extends string, Shape extends z.ZodRawShape, Extra extends z.ZodRawShape = {}>(
  type: Type,
  shape: Shape,
  extra?: Extra,
) {
  const paddock = z.object({ ...Place.shape, ...(extra as Extra) });
  return z.object({ id: z.string(), type: z.literal(type), processed_at: Timestamp, ...shape, paddock });
}

const typed = <const Type extends string>(type: Type) => z.object({ type: z.literal(type) });

export const TurnOutcome = z.enum([
  'completed',
  'interrupted',
  'failed',
  'timed_out',
  'max_steps',
  'budget_reached',
  'refused',
]);
export type TurnOutcome = z.infer<typeof TurnOutcome>;

export const CallOutcome = z
  .enum(['ran', 'denied', 'expired', 'inbox_full', 'invalid', 'not_started', 'unknown'])
  .describe('unknown: the call started and was cut short, so it may have had part or all of its effect.');
export type CallOutcome = z.infer<typeof CallOutcome>;

const StopReason = z.discriminatedUnion('type', [
  typed('end_turn'),
  typed('requires_action').extend({ event_ids: z.array(z.string()) }),
  typed('retries_exhausted'),
  typed('budget_reached'),
  typed('refusal'),
]);
export type StopReason = z.infer<typeof StopReason>;

const Failure = z.object({ message: z.string(), retry_status: z.union([typed('retrying'), typed('exhausted')]) });

export const ErrorType = z.enum([
  'model_overloaded_error',
  'model_rate_limited_error',
  'model_request_failed_error',
  'billing_error',
  'tool_use_limit_reached_error',
  'compaction_limit_reached_error',
  'unknown_error',
]);
export type ErrorType = z.infer<typeof ErrorType>;

const Evaluation = z.discriminatedUnion('type', [
  typed('always_allow'),
  typed('always_ask'),
  typed('auto').extend({
    evaluated_permission: z.discriminatedUnion('type', [
      typed('allow'),
      typed('ask').extend({ reason_code: z.string() }),
      typed('deny').extend({ reason_code: z.string() }),
    ]),
  }),
]);
export type Evaluation = z.infer<typeof Evaluation>;

const Ruling = PolicyVersions.extend({ rule: z.string().nullable(), grant_id: z.string().optional() });
export type Ruling = z.infer<typeof Ruling>;

const Purpose = z.enum(['step', 'compaction']);

const UserMessage = event(
  'user.message',
  { content: z.array(ContentBlock) },
  { actor: Actor, delivery: Delivery, mode: z.literal('read_only').optional() },
).extend({ processed_at: Timestamp.nullable().describe('Null while the message is queued.') });

const UserInterrupt = event('user.interrupt', {}, { actor: Actor });

const UserToolConfirmation = event(
  'user.tool_confirmation',
  { tool_use_id: z.string(), result: z.enum(['allow', 'deny']), deny_message: z.string().nullable() },
  { actor: Actor },
);

export const InputEvent = z.discriminatedUnion('type', [UserMessage, UserInterrupt, UserToolConfirmation]);
export type InputEvent = z.infer<typeof InputEvent>;

/** The events of the shared core. */
export const CoreEvent = z.discriminatedUnion('type', [
  ...InputEvent.options,
  event('agent.message', { content: z.array(TextBlock) }),
  event('agent.thinking', {}, { text: z.string() }),
  event(
    'agent.tool_use',
    {
      name: z.string(),
      input: z.record(z.string(), z.unknown()),
      evaluated_permission: Decision,
      evaluation: Evaluation.optional(),
    },
    Ruling.shape,
  ),
  event(
    'agent.tool_result',
    { tool_use_id: z.string(), content: z.array(ContentBlock), is_error: z.boolean() },
    { outcome: CallOutcome },
  ),
  event('agent.thread_context_compacted', {}),
  event('span.model_request_start', {}, { model: z.string(), scripted: z.boolean(), purpose: Purpose }),
  event(
    'span.model_request_end',
    { model_request_start_id: z.string(), is_error: z.boolean(), model_usage: TokenUsage },
    {
      model: z.string(),
      purpose: Purpose,
      cost_usd: CostUsd,
      estimated: z.boolean().describe('The provider reported no usage, so these are estimates.'),
      discarded: z.boolean().describe('Whatever was streamed for this request is no part of the conversation.'),
    },
  ),
  event('session.status_running', {}),
  event('session.status_rescheduled', {}, { retry_at: Timestamp }),
  event('session.status_idle', { stop_reason: StopReason, stop_details: z.null() }),
  event('session.status_terminated', {}),
  event('session.error', { error: Failure.extend({ type: ErrorType }) }),
  event('session.usage', { usage: SessionUsage, budget: Budget.nullable() }),
  event(
    'session.updated',
    {
      title: z.string().nullish(),
      metadata: z.record(z.string(), z.string()).optional(),
      agent: SessionAgent.optional(),
      budget: Budget.nullish(),
    },
    { actor: Actor, mode: Mode.optional(), unattended: z.boolean().optional() },
  ),
  event('session.deleted', {}),
]);
export type CoreEvent = z.infer<typeof CoreEvent>;

/** Paddock's own events, which clients of the shared core see only if they ask. */
export const ExtensionEvent = z.discriminatedUnion('type', [
  event('turn.started', {
    input_ids: z.array(z.string()),
    mode: Mode,
    trigger: z.enum(['message', 'jobs', 'budget']).describe('budget: one that had stopped the last turn was raised.'),
  }),
  event('turn.steered', { input_ids: z.array(z.string()) }),
  event('turn.ended', {
    outcome: TurnOutcome,
    message: z.string().nullable().describe('Why, unless the turn completed.'),
    steps: z.int(),
    usage: TokenUsage,
    cost_usd: CostUsd,
  }),
  event('tool.started', { tool_use_id: z.string(), approval_id: z.string().nullable(), ...Ruling.shape }),
  event('approval.requested', { approval_id: z.string(), ...Question.shape }),
  event('approval.resolved', {
    approval_id: z.string(),
    tool_use_id: z.string(),
    status: ApprovalEnding,
    decided_by: Actor.nullable(),
    reason: z.string().nullable(),
    grant_id: z.string().nullable(),
  }),
  event('job.started', { tool_use_id: z.string(), ...JobStart.shape }),
  event('monitor.event', { job_id: z.string(), description: z.string(), ...MonitorLines.shape }),
  event('job.ended', { job_id: z.string(), ...JobEnd.shape }),
  event('jobs.delivered', {
    job_ids: z.array(z.string()).describe('The jobs whose lines and ends so far now reach the model.'),
  }),
  event('notice', { code: z.string(), message: z.string() }),
]);

export const SessionEvent = z.discriminatedUnion('type', [...CoreEvent.options, ...ExtensionEvent.options]);
export type SessionEvent = z.infer<typeof SessionEvent>;
export type EventType = SessionEvent['type'];
export type EventOf<Type extends EventType> = Extract<SessionEvent, { type: Type }>;

export const EXTENSION_TYPES: readonly string[] = ExtensionEvent.options.map((option) => option.shape.type.value);

export const textOf = (content: readonly ContentBlock[]): string =>
  content.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n');
