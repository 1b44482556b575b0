import { z } from 'zod';
import { ResolvedApprovalStatus, ApprovalRequest } from '../approvals/approvals.ts';
import { Actor } from '../common/access.ts';
import { HarnessEnd, PlanEntry } from '../harnesses/harnesses.ts';
import { JobEnd, JobStart, MonitorLines } from '../jobs/jobs.ts';
import { QuestionEnding, QuestionRequest } from '../questions/questions.ts';
import { TerminalEnd } from '../terminals/frames.ts';
import { ForkOrigin, RewindPlan } from '../undo/undo.ts';
import { CostUsd, TokenUsage } from '../usage/usage.ts';
import { CallOutcome, TurnOutcome } from './core.ts';
import { Mode } from './inputs.ts';
import { call, DecisionRecord, EvaluationRef, event } from './parts.ts';

const BuildRef = { environment_id: z.string(), build_id: z.string() };

export const SessionRewound = event('session.rewound', {
  ...RewindPlan.shape,
  to_seq: z.int().describe('The conversation goes on from where it was after this event.'),
  checkpoint_id: z.string().nullable().describe('The files from now on. Null if the session has never had any.'),
  previous_checkpoint_id: z.string().nullable().describe('The files until now, which undoing this rewind brings back.'),
  actor: Actor,
});

/** Paddock's own events, which a client gets only if it asks for `extensions`. */
export const ExtensionEvent = z.discriminatedUnion('type', [
  event('turn.started', {
    input_ids: z.array(z.string()),
    mode: Mode,
    trigger: z
      .enum(['message', 'jobs', 'budget', 'retry'])
      .describe('budget: one that had stopped the last turn was raised.'),
  }),
  event('turn.steered', { input_ids: z.array(z.string()) }),
  event('messages.withdrawn', { input_ids: z.array(z.string()), actor: Actor }),
  event('turn.retry_requested', { actor: Actor }),
  event('turn.model_changed', {
    from: z.string(),
    to: z.string().describe("One of the agent's fallback models, which serves the rest of the turn."),
    reason: z.string(),
  }),
  event('turn.ended', {
    outcome: TurnOutcome,
    message: z.string().nullable().describe('Why, unless the turn completed.'),
    steps: z.int(),
    usage: TokenUsage,
    cost_usd: CostUsd,
    checkpoint_id: z.string().nullish().describe('Its checkpoint, if it has changed files and they were stored.'),
  }),
  event('tool.started', { tool_use_id: z.string(), approval_id: z.string().nullable(), ...DecisionRecord.shape }),
  event('approval.requested', { approval_id: z.string(), ...ApprovalRequest.shape }),
  event('approval.resolved', {
    approval_id: z.string(),
    tool_use_id: z.string(),
    status: ResolvedApprovalStatus,
    decided_by: Actor.nullable(),
    reason: z.string().nullable(),
    grant_id: z.string().nullable(),
  }),
  event('question.asked', { question_id: z.string(), ...QuestionRequest.shape }),
  event('question.resolved', { question_id: z.string(), tool_use_id: z.string(), ...QuestionEnding.shape }),
  event('job.started', { tool_use_id: z.string(), ...JobStart.shape }),
  event('monitor.event', { job_id: z.string(), description: z.string(), ...MonitorLines.shape }),
  event('job.ended', { job_id: z.string(), ...JobEnd.shape }),
  event('jobs.delivered', {
    job_ids: z.array(z.string()).describe('The jobs whose lines and ends so far now reach the model.'),
  }),
  event('build.waiting', BuildRef),
  event('build.started', BuildRef),
  event('build.reused', BuildRef),
  event('environment.prepared', {
    error: z.string().nullable().describe('Why the packages, `setup` or `refresh` did not succeed.'),
  }),
  event('jobs.stopping', {
    job_ids: z.array(z.string()).describe('The jobs that are being stopped for a rewind. They start no more turns.'),
  }),
  SessionRewound,
  event('session.forked', { from: ForkOrigin, checkpoint_id: z.string().nullable(), actor: Actor }),
  event('turn.prepared', {}),
  event('content.loaded', {}),
  event('tool.queued', {
    tool_use_id: z.string().describe('The id that its agent.custom_tool_use will have, once the call is due.'),
    name: z.string(),
    input: call.input,
  }),
  event('tool.waiting', {
    tool_use_id: z.string(),
    child_session_id: z.string().optional(),
    child_after: z.int().optional().describe("The seq in the child's log after which this task begins."),
    environment_id: z.string().optional().describe('The self_hosted environment whose worker is to run the call.'),
    device: z.object({ id: z.string(), name: z.string() }).optional(),
  }),
  event('tool.answered', {
    tool_use_id: z.string(),
    spend: z.object({ usage: TokenUsage, cost_usd: CostUsd }).optional().describe("A child's, now counted as ours."),
    child: z.object({ session_id: z.string(), outcome: TurnOutcome, duration_ms: z.int() }).optional(),
  }),
  event('tool.withdrawn', { tool_use_id: z.string() }),
  event('network.blocked', {
    host: z.string(),
    port: z.int(),
    reason: z.string(),
    tool_use_id: z.string().nullable().describe('The call that was running, if one was.'),
  }),
  event('request.allowed', call, DecisionRecord.shape),
  event('request.abandoned', {
    tool_use_id: z.string().describe('The held request whose program has stopped waiting.'),
  }),
  event('request.repeated', {
    tool_use_id: z.string().describe('The held request that has come again, and waits for the same approval.'),
  }),
  event('requests.delivered', {
    tool_use_ids: z.array(z.string()).describe('The requests of whose approvals or denials the model is now told.'),
  }),
  event('pull_request.opened', { repository: z.string(), number: z.int(), url: z.string() }),
  event('outcome.inspected', {
    ...EvaluationRef,
    name: z.string().describe('The tool that the grader has called.'),
    input: call.input,
    outcome: CallOutcome,
  }),
  event('outputs.collected', { file_ids: z.array(z.string()) }),
  event('memory.saved', {
    memory_store_id: z.string(),
    changes: z.array(
      z.object({
        path: z.string(),
        operation: z.enum(['created', 'modified', 'deleted', 'conflict']),
        memory_version_id: z.string().describe("After a conflict: the version with the session's text."),
      }),
    ),
  }),
  event('memory.synced', {}),
  event('workspace.restored', {
    checkpoint_id: z.string().nullable().describe('What its runner has put back. Null if nothing had been stored.'),
    lost_tool_use_ids: z.array(z.string()).describe('The calls whose changes to files the checkpoint may lack.'),
    message: z.string().nullable().describe('What was lost, as the model is told. Null if nothing was.'),
  }),
  event('finding.submitted', {
    finding_id: z.string(),
    tool_use_id: z.string(),
    title: z.string(),
    severity: z.string(),
    merged: z.boolean().describe('Whether it repeats an earlier finding.'),
  }),
  event('harness.started', { harness_id: z.string(), harness: z.string(), version: z.string().nullable() }),
  event('harness.ended', { harness_id: z.string(), ...HarnessEnd.shape }),
  event('terminal.opened', { terminal_id: z.string(), actor: Actor, read_only: z.boolean() }),
  event('terminal.closed', { terminal_id: z.string(), actor: Actor, ...TerminalEnd.shape }),
  event('output.accepted', {
    output: z.unknown().describe("The reply's JSON, which the run's output_schema accepts."),
  }),
  event('output.rejected', {
    problem: z.string(),
    will_retry: z.boolean().describe('Whether the model is asked to correct it. If not, the run fails.'),
  }),
  event('plan.updated', { entries: z.array(PlanEntry).describe('The whole plan, which replaces the last.') }),
  event('notice', { code: z.string(), message: z.string() }),
]);
