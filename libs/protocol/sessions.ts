import { z } from 'zod';
import { MaxSteps, ModelParams, SessionAgent, SkillsParams, SystemPrompt } from './agents.ts';
import { TurnOutcome } from './events.ts';
import { Id, Metadata, MetadataPatch, Timestamp, unsupported, unsupportedType } from './fields.ts';
import { Mode, NoOutcomes, UserMessageParams } from './inputs.ts';
import { ResourcesParams, SessionResource } from './resources.ts';
import { McpServersParams, ToolsParams } from './toolsets.ts';
import { Budget, CostUsd, SessionUsage, TokenUsage } from './usage.ts';

export const SessionStatus = z.enum(['idle', 'running', 'rescheduling', 'terminated']);
export type SessionStatus = z.infer<typeof SessionStatus>;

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

const Conduct = z.strictObject({
  mode: Mode.optional(),
  unattended: z.boolean().optional().describe('Nobody is asked: a call that needs an approval is denied.'),
});

export const CreateSession = z.strictObject({
  agent: AgentChoice.optional(),
  environment_id: Id.optional().describe("The tenant's default environment if left out."),
  title: Title,
  metadata: Metadata.optional(),
  budget: Budget.nullish(),
  initial_events: z
    .array(z.discriminatedUnion('type', [UserMessageParams, NoOutcomes]))
    .max(50)
    .optional(),
  resources: ResourcesParams.optional(),
  vault_ids: z
    .array(Id)
    .max(20)
    .transform((ids) => [...new Set(ids)])
    .optional(),
  async_tools: z
    .discriminatedUnion('type', [
      z.strictObject({ type: z.literal('disabled') }),
      unsupportedType('enabled', 'leave async_tools out'),
    ])
    .optional(),
  paddock: Conduct.optional(),
});
export type CreateSession = z.infer<typeof CreateSession>;

export const UpdateSession = z.strictObject({
  title: Title,
  metadata: MetadataPatch.nullish(),
  budget: Budget.nullish(),
  agent: z.strictObject({ tools: ToolsParams.optional(), mcp_servers: McpServersParams.optional() }).optional(),
  vault_ids: unsupported("a session's vaults are chosen when it is created"),
  paddock: Conduct.optional(),
});
export type UpdateSession = z.infer<typeof UpdateSession>;

export const SandboxReport = z.object({
  enforcement: z.enum(['full', 'partial']).nullable().describe('Null until a worker has taken a turn.'),
  missing: z.array(z.string()),
});
export type SandboxReport = z.infer<typeof SandboxReport>;

export const Session = z.object({
  id: z.string(),
  type: z.literal('session'),
  status: SessionStatus,
  title: z.string().nullable(),
  agent: SessionAgent,
  environment_id: z.string(),
  metadata: z.record(z.string(), z.string()),
  budget: Budget.nullable(),
  usage: SessionUsage,
  stats: z.object({ active_seconds: z.number(), duration_seconds: z.number() }),
  resources: z.array(SessionResource),
  vault_ids: z.array(z.string()),
  outcome_evaluations: z.array(z.never()),
  async_tools: z.object({ type: z.literal('disabled') }),
  created_at: Timestamp,
  updated_at: Timestamp,
  archived_at: Timestamp.nullable(),
  paddock: z.object({
    mode: Mode,
    unattended: z.boolean(),
    parent_session_id: z.string().nullable(),
    sandbox: SandboxReport,
    turn_id: z.string().nullable().describe('The turn that is under way.'),
    waiting: z.boolean().describe("Whether that turn waits for an approval, or for a custom tool's result."),
    last_seq: z.int(),
    cost_usd: CostUsd,
    scripted: z.boolean().describe('Whether the model is demo, which follows a script.'),
  }),
});
export type Session = z.infer<typeof Session>;

export const Turn = z.object({
  id: z.string(),
  session_id: z.string(),
  outcome: TurnOutcome.nullable().describe('Null until the turn ends.'),
  message: z.string().nullable(),
  mode: Mode,
  steps: z.int(),
  usage: TokenUsage,
  cost_usd: CostUsd,
  started_at: Timestamp,
  ended_at: Timestamp.nullable(),
});
export type Turn = z.infer<typeof Turn>;

/** The limits of a run, which hold for its turn only. */
export const TurnLimits = z.object({
  max_steps: MaxSteps.optional(),
  max_cost_usd: z.number().positive().max(1e9).optional(),
  timeout_seconds: z
    .number()
    .positive()
    .max(30 * 86_400)
    .optional()
    .describe('Waits for approval do not count.'),
});
export type TurnLimits = z.infer<typeof TurnLimits>;

export const CreateRun = z.strictObject({
  goal: z.string().regex(/\S/, 'must say what the agent should do'),
  model: ModelParams.optional(),
  ...Conduct.shape,
  ...TurnLimits.shape,
  wait: z.boolean().optional().describe('Reply when the run ends or needs a person.'),
  ...CreateSession.pick({
    agent: true,
    environment_id: true,
    title: true,
    metadata: true,
    resources: true,
    vault_ids: true,
  }).shape,
});
export type CreateRun = z.infer<typeof CreateRun>;

export const Run = z.object({
  id: z.string(),
  session_id: z.string(),
  status: z.enum(['running', 'waiting', ...TurnOutcome.options]),
  text: z.string().describe("The agent's last message."),
  message: z.string().nullable().describe('Why the run ended, unless it completed.'),
  steps: z.int(),
  usage: TokenUsage,
  cost_usd: CostUsd,
  warnings: z.array(z.string()).describe('The calls that were refused, and the servers and resources that failed.'),
  scripted: z.boolean(),
});
export type Run = z.infer<typeof Run>;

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
});
export type WorkspaceFolder = z.infer<typeof WorkspaceFolder>;
