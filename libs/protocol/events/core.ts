import { z } from 'zod';
import { SessionAgent } from '../agents/agents.ts';
import { Actor } from '../common/access.ts';
import { Timestamp } from '../common/fields.ts';
import { TextRubric, VerdictResult } from '../outcomes/outcomes.ts';
import { Budget, CostUsd, SessionUsage, TokenUsage } from '../usage/usage.ts';
import { MessageBlock, ResultBlock, TextBlock } from './content.ts';
import { Delivery, Mode } from './inputs.ts';
import { call, crossPosted, DecisionRecord, EvaluationRef, event, typed } from './parts.ts';
import { SessionError } from './session-errors.ts';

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

export const RefusalCategory = z.enum([
  'cyber',
  'bio',
  'frontier_llm',
  'reasoning_extraction',
  'general_harms',
  'cryptanalysis',
]);

export const StopDetails = typed('refusal').extend({
  category: RefusalCategory.nullable(),
  explanation: z.string().nullable(),
});
export type StopDetails = z.infer<typeof StopDetails>;

const StopReason = z.discriminatedUnion('type', [
  typed('end_turn'),
  typed('requires_action').extend({ event_ids: z.array(z.string()) }),
  typed('retries_exhausted'),
  typed('budget_reached'),
  typed('refusal'),
]);
export type StopReason = z.infer<typeof StopReason>;

const Purpose = z.enum(['step', 'compaction', 'evaluation']);

const UserMessage = event(
  'user.message',
  { content: z.array(MessageBlock) },
  { actor: Actor, delivery: Delivery, mode: z.literal('read_only').optional() },
).extend({ processed_at: Timestamp.nullable().describe('Null while the message is queued.') });

const thread = { session_thread_id: z.string(), agent_name: z.string() };
const stop = { stop_reason: StopReason, stop_details: StopDetails.nullable() };

const UserInterrupt = event('user.interrupt', crossPosted, { actor: Actor });

const UserToolConfirmation = event(
  'user.tool_confirmation',
  { tool_use_id: z.string(), result: z.enum(['allow', 'deny']), deny_message: z.string().nullable(), ...crossPosted },
  { actor: Actor },
);

const proxied = z
  .literal(true)
  .optional()
  .describe('The call is a request that a program sent through the proxy. The model did not make it.');
const result = { content: z.array(ResultBlock), is_error: z.boolean() };

const UserCustomToolResult = event(
  'user.custom_tool_result',
  { custom_tool_use_id: z.string(), ...result, ...crossPosted },
  { actor: Actor.describe('Paddock itself, if it closed the call.'), outcome: CallOutcome },
);

export const InputEvent = z.discriminatedUnion('type', [
  UserMessage,
  UserInterrupt,
  UserToolConfirmation,
  UserCustomToolResult,
  event(
    'user.define_outcome',
    { outcome_id: z.string(), description: z.string(), rubric: TextRubric, max_iterations: z.int() },
    { actor: Actor },
  ),
  event('user.tool_result', { tool_use_id: z.string(), ...result }, { actor: Actor }),
  event('system.message', { content: z.array(TextBlock) }, { actor: Actor }),
]);
export type InputEvent = z.infer<typeof InputEvent>;

/** The events that Paddock shares with the Managed Agents API. */
export const CoreEvent = z.discriminatedUnion('type', [
  ...InputEvent.options,
  event('agent.message', { content: z.array(TextBlock) }),
  event('agent.thinking', {}, { text: z.string() }),
  event('agent.tool_use', call, { ...DecisionRecord.shape, proxied }),
  event('agent.tool_result', { tool_use_id: z.string(), ...result }, { outcome: CallOutcome, proxied }),
  event('agent.mcp_tool_use', { mcp_server_name: z.string(), ...call }, DecisionRecord.shape),
  event('agent.mcp_tool_result', { mcp_tool_use_id: z.string(), ...result }, { outcome: CallOutcome }),
  event('agent.custom_tool_use', call, DecisionRecord.shape),
  event('agent.thread_context_compacted', {}),
  event('agent.thread_message_sent', {
    content: z.array(MessageBlock),
    to_session_thread_id: z.string(),
    to_agent_name: z.string().optional().describe('Left out in an answer to a parent.'),
  }),
  event('agent.thread_message_received', {
    content: z.array(MessageBlock),
    from_session_thread_id: z.string(),
    from_agent_name: z.string().optional().describe('Left out in a task from a parent.'),
  }),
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
  event('span.outcome_evaluation_start', EvaluationRef),
  event('span.outcome_evaluation_ongoing', EvaluationRef),
  event(
    'span.outcome_evaluation_end',
    {
      ...EvaluationRef,
      outcome_evaluation_start_id: z.string(),
      result: VerdictResult,
      explanation: z.string(),
      usage: TokenUsage,
    },
    { cost_usd: CostUsd },
  ),
  event('session.status_running', {}),
  event('session.status_rescheduled', {}, { retry_at: Timestamp }),
  event('session.status_idle', stop),
  event('session.status_terminated', {}),
  event('session.thread_created', { ...thread, workflow_run_id: z.null() }),
  event('session.thread_status_running', thread),
  event('session.thread_status_rescheduled', thread),
  event('session.thread_status_idle', { ...thread, ...stop }),
  event('session.thread_status_terminated', thread),
  event('session.error', { error: SessionError }),
  event('session.usage', { usage: SessionUsage, budget: Budget.nullable() }),
  event(
    'session.updated',
    {
      title: z.string().nullish(),
      metadata: z.record(z.string(), z.string()).optional(),
      agent: SessionAgent.optional(),
      budget: Budget.nullish(),
    },
    {
      actor: Actor,
      mode: Mode.optional(),
      unattended: z.boolean().optional(),
      vault_ids: z.array(z.string()).optional(),
    },
  ),
  event('session.deleted', {}),
]);
export type CoreEvent = z.infer<typeof CoreEvent>;
