import { z } from 'zod';
import { SandboxRuntime } from '../runners/machine.ts';
import { ModelParams, SessionAgent, SkillsParams, SystemPrompt } from '../agents/agents.ts';
import { McpServersParams, ToolsParams } from '../agents/toolsets.ts';
import {
  archivable,
  CreatedQuery,
  Id,
  idOf,
  Metadata,
  MetadataPatch,
  Order,
  PageQuery,
  QueryFlag,
  QueryInt,
  queryList,
  Timestamp,
} from '../common/fields.ts';
import { refusedType } from '../common/refusals.ts';
import { TurnOutcome } from '../events/core.ts';
import { Mode, UserMessageParams } from '../events/inputs.ts';
import { DefineOutcomeParams, OutcomeEvaluation } from '../outcomes/outcomes.ts';
import { ResourcesParams, SessionResource } from '../resources/resources.ts';
import { ForkOrigin } from '../undo/undo.ts';
import { Budget, CostUsd, SessionUsage, TokenUsage } from '../usage/usage.ts';
import { UserId } from '../users/users.ts';

export const SessionStatus = z.enum(['idle', 'running', 'rescheduling', 'terminated']);
export type SessionStatus = z.infer<typeof SessionStatus>;

export const SessionState = z
  .enum(['running', 'waiting', 'rescheduling', 'idle', 'failed', 'out_of_budget', 'terminated'])
  .describe(
    'Its status, with idle told apart: waiting for an answer, or stopped by a failure or by a budget in its last turn.',
  );
export type SessionState = z.infer<typeof SessionState>;

const Version = z
  .int()
  .min(1)
  .max(2 ** 31 - 1)
  .optional();

const AgentChoice = z
  .union([
    Id,
    z.discriminatedUnion('type', [
      z.strictObject({ type: z.literal('agent'), id: Id, version: Version }),
      z.strictObject({
        type: z.literal('agent_with_overrides'),
        id: Id,
        version: Version,
        model: ModelParams.optional(),
        system: SystemPrompt.nullish(),
        tools: ToolsParams.optional(),
        mcp_servers: McpServersParams.optional(),
        skills: SkillsParams.optional(),
      }),
    ]),
  ])
  .describe("The tenant's default agent if left out.");

const Title = z.string().max(500).nullish();

export const SessionOptions = z.strictObject({
  mode: Mode.optional(),
  unattended: z.boolean().optional().describe('Nobody is asked: a call that needs an approval is denied.'),
});

export const WithQuestions = z
  .boolean()
  .optional()
  .describe('Whether the agent may ask the user questions. By default, whether its paddock.tools has questions.');

export const CreateSession = z.strictObject({
  agent: AgentChoice.optional(),
  environment_id: Id.optional().describe("The tenant's default environment if left out."),
  title: Title,
  metadata: Metadata.optional(),
  budget: Budget.nullish(),
  initial_events: z
    .array(z.discriminatedUnion('type', [UserMessageParams, DefineOutcomeParams]))
    .max(50)
    .optional(),
  resources: ResourcesParams.optional(),
  vault_ids: z
    .array(idOf('vault'))
    .max(20)
    .transform((ids) => [...new Set(ids)])
    .optional(),
  async_tools: z
    .discriminatedUnion('type', [
      z.strictObject({ type: z.literal('disabled') }),
      refusedType('async_tools', 'enabled'),
    ])
    .optional(),
  paddock: SessionOptions.extend({ questions: WithQuestions, user_id: UserId.nullish() }).optional(),
});
export type CreateSession = z.infer<typeof CreateSession>;

export const UpdateSession = z.strictObject({
  title: Title,
  metadata: MetadataPatch.nullish(),
  budget: Budget.nullish(),
  agent: z.strictObject({ tools: ToolsParams.optional(), mcp_servers: McpServersParams.optional() }).optional(),
  vault_ids: CreateSession.shape.vault_ids.nullable().describe('Replaces them all, from the next call on.'),
  paddock: SessionOptions.optional(),
});
export type UpdateSession = z.infer<typeof UpdateSession>;

export const SandboxReport = z.object({
  runtime: SandboxRuntime.nullable().describe('Null until the session has a runner.'),
  enforcement: z.enum(['full', 'partial']).nullable().describe('Null until the session has a runner.'),
  missing: z.array(z.string()),
});
export type SandboxReport = z.infer<typeof SandboxReport>;

export const WaitingFor = z.object({
  reason: z.enum(['worker', 'runner', 'turn_limit', 'self_hosted_worker']),
  message: z.string().describe('A sentence for the user.'),
});
export type WaitingFor = z.infer<typeof WaitingFor>;

export const Session = z.object({
  id: z.string(),
  type: z.literal('session'),
  status: SessionStatus,
  title: z.string().nullable(),
  agent: SessionAgent,
  environment_id: z.string(),
  deployment_id: z.string().nullable(),
  metadata: z.record(z.string(), z.string()),
  budget: Budget.nullable(),
  usage: SessionUsage,
  stats: z.object({ active_seconds: z.number(), duration_seconds: z.number() }),
  resources: z.array(SessionResource),
  vault_ids: z.array(z.string()),
  outcome_evaluations: z.array(OutcomeEvaluation),
  async_tools: z.object({ type: z.literal('disabled') }),
  ...archivable,
  paddock: z.object({
    state: SessionState,
    mode: Mode,
    unattended: z.boolean(),
    user_id: z.string().nullable(),
    parent_session_id: z.string().nullable(),
    forked_from: ForkOrigin.nullable(),
    self_hosted: z.boolean().describe('Whether its environment is, so that it has no sandbox.'),
    sandbox: SandboxReport,
    turn_id: z.string().nullable().describe('The turn that is under way.'),
    waiting: z.boolean().describe("Whether that turn waits for an approval, an answer, or a custom tool's result."),
    waiting_for: WaitingFor.nullable().describe(
      'What holds up a session that is running. It can change without an event, so read the session again to follow it.',
    ),
    last_seq: z.int(),
    cost_usd: CostUsd,
    scripted: z.boolean().describe('Whether the model is demo, which follows a script.'),
  }),
});
export type Session = z.infer<typeof Session>;

export const MAX_SEARCH_CHARACTERS = 200;

export const SessionQuery = PageQuery.extend({
  ...CreatedQuery.shape,
  search: z
    .string()
    .max(MAX_SEARCH_CHARACTERS)
    .optional()
    .describe('Each word must be in the title, whatever its case and accents, or be 6 or more characters of the id.'),
  state: SessionState.optional(),
  agent_id: Id.optional(),
  agent_version: QueryInt(1).optional(),
  user_id: UserId.optional(),
  parent_session_id: Id.optional().describe('Only the children of this session.'),
  forked_from: Id.optional().describe('Only the forks of this session.'),
  statuses: queryList(SessionStatus).optional(),
  include_archived: QueryFlag.default(false),
  order: Order.default('desc'),
  deployment_id: Id.nullish(),
  memory_store_id: Id.optional(),
}).refine((query) => query.agent_version === undefined || query.agent_id !== undefined, {
  path: ['agent_version'],
  error: 'goes only with agent_id',
});
export type SessionQuery = z.infer<typeof SessionQuery>;

export const Turn = z.object({
  id: z.string(),
  session_id: z.string(),
  outcome: TurnOutcome.nullable().describe('Null until the turn ends.'),
  message: z.string().nullable(),
  mode: Mode,
  undone: z.boolean().describe('Whether a rewind has taken it out of the conversation.'),
  steps: z.int(),
  usage: TokenUsage,
  cost_usd: CostUsd,
  started_at: Timestamp,
  ended_at: Timestamp.nullable(),
});
export type Turn = z.infer<typeof Turn>;

export const WorkspaceFolder = z.object({
  type: z.literal('folder'),
  path: z.string(),
  entries: z.array(
    z.object({
      name: z.string(),
      type: z.enum(['file', 'folder', 'link', 'other']),
      size: z.number(),
      modified_at: Timestamp,
    }),
  ),
  truncated: z.boolean(),
  checkpoint_id: z.string().nullable().describe('The checkpoint that was read, unless the sandbox itself was.'),
});
export type WorkspaceFolder = z.infer<typeof WorkspaceFolder>;
