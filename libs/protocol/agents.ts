import { z } from 'zod';
import { Metadata, MetadataPatch, Name, Timestamp, unsupported, unsupportedType } from './fields.ts';

export const PermissionPolicy = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('always_allow') }),
  z.strictObject({ type: z.literal('always_ask') }),
  z.strictObject({ type: z.literal('auto') }),
]);

const toolConfig = <const Tool extends string>(tool: Tool) =>
  z.object({ name: z.literal(tool), type: z.literal(tool), enabled: z.boolean(), permission_policy: PermissionPolicy });

const ToolConfig = z.discriminatedUnion('name', [
  toolConfig('bash'),
  toolConfig('read'),
  toolConfig('write'),
  toolConfig('edit'),
  toolConfig('glob'),
  toolConfig('grep'),
  toolConfig('web_fetch').extend({ url_sources: z.null().default(null) }),
  toolConfig('web_search'),
]);

export const Toolset = z.object({
  type: z.literal('agent_toolset_20260401'),
  default_config: z.object({ enabled: z.boolean(), permission_policy: PermissionPolicy }),
  configs: z.array(ToolConfig),
});
export type Toolset = z.infer<typeof Toolset>;

const ToolSettings = z.strictObject({ enabled: z.boolean().nullish(), permission_policy: PermissionPolicy.nullish() });
const isWebTool = (name: string): boolean => name.startsWith('web_');
const NO_WEB = 'Paddock has no web tools yet; leave it out, or set enabled to false';

const ToolConfigParams = ToolSettings.extend({
  name: z.enum(['bash', 'read', 'write', 'edit', 'glob', 'grep', 'web_fetch', 'web_search']),
  type: z.string().optional(),
  allowed_domains: unsupported(NO_WEB),
  blocked_domains: unsupported(NO_WEB),
  max_content_tokens: unsupported(NO_WEB),
  url_sources: unsupported(NO_WEB),
  user_location: unsupported(NO_WEB),
}).superRefine(({ name, type, enabled }, context) => {
  if (type !== undefined && type !== name)
    context.addIssue({ code: 'custom', path: ['type'], message: 'must equal name' });
  if (isWebTool(name) && enabled !== false) {
    context.addIssue({
      code: 'custom',
      message: `"${name}" is not supported; ${NO_WEB}`,
      params: { unsupported: true },
    });
  }
});

const ToolsetParams = z
  .strictObject({
    type: z.literal('agent_toolset_20260401'),
    default_config: ToolSettings.nullish(),
    configs: z
      .array(ToolConfigParams)
      .refine((configs) => new Set(configs.map(({ name }) => name)).size === configs.length, 'must name each tool once')
      .optional(),
  })
  .transform(({ type, default_config: given, configs = [] }): Toolset => {
    const defaults = {
      enabled: given?.enabled ?? true,
      permission_policy: given?.permission_policy ?? { type: 'always_allow' },
    };
    const resolved = configs.map(({ name, enabled, permission_policy }) =>
      ToolConfig.parse({
        name,
        type: name,
        enabled: enabled ?? defaults.enabled,
        permission_policy: permission_policy ?? defaults.permission_policy,
      }),
    );
    return { type, default_config: defaults, configs: resolved };
  });

export const ToolsParams = z
  .array(
    z.discriminatedUnion('type', [
      ToolsetParams,
      unsupportedType('mcp_toolset', 'Paddock cannot call MCP servers yet'),
      unsupportedType('custom', 'Paddock has no custom tools yet'),
    ]),
  )
  .max(1, 'must hold agent_toolset_20260401 only once');

const EffortLevel = z.enum(['low', 'medium', 'high', 'xhigh', 'max']);
const Effort = z.strictObject({ type: EffortLevel });

const ModelConfig = z.object({ id: z.string(), effort: Effort.optional() });
type ModelConfig = z.infer<typeof ModelConfig>;

export const ModelParams = z
  .union([
    Name,
    z.strictObject({
      id: Name,
      effort: z.union([EffortLevel, Effort]).nullish(),
      inference_geo: unsupported("choose a region with the provider's base_url"),
      speed: unsupported('only "standard" is', (speed) => !speed || speed === 'standard'),
    }),
  ])
  .transform((model): ModelConfig => {
    if (typeof model === 'string') return { id: model };
    const { id, effort } = model;
    return effort ? { id, effort: typeof effort === 'string' ? { type: effort } : effort } : { id };
  })
  .describe('provider/id, or a bare id that only one provider serves.');

export const SystemPrompt = z.string().max(100_000);
export const MaxSteps = z.int().min(1).max(100_000);
export const NoMcpServers = unsupported('Paddock cannot call MCP servers yet');
export const NoSkills = unsupported('Paddock has no skills yet, and never those of type "anthropic"');

export const ToolSwitch = z.enum(['jobs', 'monitor']).describe('monitor includes jobs.');
export type ToolSwitch = z.infer<typeof ToolSwitch>;

const ToolSwitchParams = z
  .enum([...ToolSwitch.options, 'memory', 'findings', 'delegate', 'devices'])
  .refine((name) => ToolSwitch.safeParse(name).success, {
    error: (issue) => `"${String(issue.input)}" is not supported yet; choose from jobs and monitor`,
    params: { unsupported: true },
  })
  .pipe(ToolSwitch);

const AgentOptions = z.object({
  harness: z.string(),
  tools: z.array(ToolSwitch),
  max_steps: z.int().nullable(),
});

export const CreateAgent = z.strictObject({
  name: Name,
  model: ModelParams,
  description: z.string().max(2048).nullish(),
  system: SystemPrompt.nullish(),
  tools: ToolsParams.nullish(),
  metadata: Metadata.optional(),
  mcp_servers: NoMcpServers,
  skills: NoSkills,
  multiagent: unsupported('leave it out'),
  execution_identity: z
    .discriminatedUnion('type', [
      z.strictObject({ type: z.literal('service_account') }),
      unsupportedType('aws_role', 'sandboxes hold no cloud identity'),
    ])
    .nullish(),
  paddock: z
    .strictObject({
      harness: unsupported('only "native" is, so far', (harness) => !harness || harness === 'native'),
      tools: z
        .array(ToolSwitchParams)
        .max(20)
        .transform((switches) => [...new Set(switches)])
        .nullish(),
      max_steps: MaxSteps.nullish(),
    })
    .optional(),
});
export type CreateAgent = z.infer<typeof CreateAgent>;

export const UpdateAgent = CreateAgent.partial().extend({
  metadata: MetadataPatch.nullish(),
  version: z.int().min(1).optional().describe('If given, the update fails unless this is the current version.'),
});
export type UpdateAgent = z.infer<typeof UpdateAgent>;

/** What one version of an agent holds. */
export const AgentDefinition = z.object({
  name: z.string(),
  description: z.string().nullable(),
  model: ModelConfig,
  system: z.string().nullable(),
  tools: z.array(Toolset),
  mcp_servers: z.array(z.never()),
  skills: z.array(z.never()),
  multiagent: z.null(),
  execution_identity: z.object({ type: z.literal('service_account') }),
  metadata: z.record(z.string(), z.string()),
  paddock: AgentOptions,
});
export type AgentDefinition = z.infer<typeof AgentDefinition>;

export const SessionAgent = AgentDefinition.omit({ metadata: true }).extend({
  id: z.string(),
  type: z.literal('agent'),
  version: z.int(),
});
export type SessionAgent = z.infer<typeof SessionAgent>;

export const Agent = SessionAgent.extend({
  metadata: AgentDefinition.shape.metadata,
  created_at: Timestamp,
  updated_at: Timestamp,
  archived_at: Timestamp.nullable(),
});
export type Agent = z.infer<typeof Agent>;
