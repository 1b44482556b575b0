import { z } from 'zod';
import { ProviderType } from '../providers/types.ts';

export const BUILT_IN_HARNESSES = {
  codex: { providerType: 'openai', npmPackage: '@openai/codex' },
  'claude-code': { providerType: 'anthropic', npmPackage: '@anthropic-ai/claude-code' },
  gemini: { providerType: 'google', npmPackage: '@google/gemini-cli' },
} as const;

export const HarnessName = z
  .string()
  .regex(/^[a-z0-9][a-z0-9-]{0,63}$/, 'must be 1 to 64 lower-case letters, digits or dashes, such as claude-code');

/** A harness as a runner has it. */
const InstalledHarness = z.object({
  name: z.string(),
  version: z.string().nullable(),
  protocol: z.string().nullable().describe('native, codex-app-server, claude-stream-json, acp or one-shot.'),
  provider_types: z
    .array(ProviderType)
    .describe("The agent's model must be served in the API format of one of these types."),
  capabilities: z.object({
    approvals: z.boolean().describe('Without them, it runs only read_only turns.'),
    steering: z.boolean().describe('Without it, a message that steers waits until the program has finished its reply.'),
  }),
  problem: z.string().nullable().describe('Why it cannot be chosen, with the remedy.'),
});
export type InstalledHarness = z.infer<typeof InstalledHarness>;

export const Harness = InstalledHarness.extend({
  type: z.literal('harness'),
  installed: z.boolean().describe("On a runner of the tenant's pool."),
  allowed: z.boolean().describe("By the policy's harnesses."),
});
export type Harness = z.infer<typeof Harness>;

export const HarnessEnd = z.object({
  reason: z
    .enum(['idle', 'waited', 'evicted', 'changed', 'stopped', 'crashed', 'lost'])
    .describe('Only crashed fails a turn. After any of them, the next step resumes the conversation in a new process.'),
  message: z.string(),
});
export type HarnessEnd = z.infer<typeof HarnessEnd>;

export const PlanEntry = z.object({ text: z.string(), status: z.enum(['pending', 'in_progress', 'completed']) });
export type PlanEntry = z.infer<typeof PlanEntry>;

/** The tool with which an agent of Paddock's own loop reports its plan. */
export const PLAN_TOOL = 'update_plan';

/** An allowed call of the plan tool is shown as the `plan.updated` that follows it, and not as a call. */
export const isPlanCall = (event: { type: string; name?: string; evaluated_permission?: string }): boolean =>
  event.type === 'agent.tool_use' && event.name === PLAN_TOOL && event.evaluated_permission === 'allow';

export function harnessMissing(name: string): string {
  const builtIn = Object.entries(BUILT_IN_HARNESSES).find(([known]) => known === name)?.[1];
  const remedy = builtIn
    ? `run \`npm install --prefix FOLDER ${builtIn.npmPackage}\``
    : 'describe it in FOLDER/harnesses.yaml';
  return `The harness ${name} is not installed. The operator can ${remedy}, and start the runners with PADDOCK_HARNESSES_DIR=FOLDER.`;
}

export const harnessNotAllowed = (name: string): string =>
  `The policy does not allow the harness ${name}. An admin can add it to the policy's harnesses.`;

/** Why the harness cannot use this model, or null if it can. The demo model has no provider type. */
export function harnessMismatch(
  { name, provider_types }: Pick<InstalledHarness, 'name' | 'provider_types'>,
  model: { id: string; type: ProviderType | undefined },
): string | null {
  if (model.type && provider_types.includes(model.type)) return null;
  return `The harness ${name} cannot use ${model.id}. Choose a model whose provider has the type ${provider_types.join(' or ')}, or speaks the same API.`;
}
