import { z } from 'zod';
import { MaxSteps, ModelParams } from '../agents/agents.ts';
import { TurnOutcome } from '../events/core.ts';
import { CostUsd, TokenUsage } from '../usage/usage.ts';
import { UserId } from '../users/users.ts';
import { CreateSession, SessionOptions, WithQuestions } from './sessions.ts';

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

const MAX_SCHEMA_CHARS = 64_000;

const OutputSchema = z
  .record(z.string(), z.unknown())
  .refine(
    (schema) => JSON.stringify(schema).length <= MAX_SCHEMA_CHARS,
    `must have at most ${MAX_SCHEMA_CHARS} characters as JSON`,
  )
  .describe("A JSON Schema. The run's output is JSON that it accepts, or the run fails.");

export const CreateRun = z.strictObject({
  goal: z.string().regex(/\S/, 'must say what the agent should do'),
  model: ModelParams.optional(),
  user_id: UserId.nullish(),
  ...SessionOptions.shape,
  questions: WithQuestions,
  ...TurnLimits.shape,
  output_schema: OutputSchema.optional(),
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
  user_id: z.string().nullable(),
  status: z.enum(['running', 'waiting', ...TurnOutcome.options]),
  text: z.string().describe("The agent's last message."),
  output: z
    .unknown()
    .describe('The JSON that output_schema has accepted. Null without one, or unless the run completed.'),
  message: z.string().nullable().describe('Why the run ended, unless it completed.'),
  steps: z.int(),
  usage: TokenUsage,
  cost_usd: CostUsd,
  warnings: z.array(z.string()).describe('The calls that were refused, and the servers and resources that failed.'),
  scripted: z.boolean(),
});
export type Run = z.infer<typeof Run>;
