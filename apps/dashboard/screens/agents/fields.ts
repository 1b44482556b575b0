import type { z } from 'zod';
import {
  ofType,
  type Agent,
  type AgentTool,
  type CreateAgent,
  type PermissionPolicy,
  type ToolSwitch,
} from '#protocol';

export const TOOLS = [
  { name: 'bash', does: 'Runs shell commands' },
  { name: 'read', does: 'Reads a file' },
  { name: 'write', does: 'Creates or replaces a file' },
  { name: 'edit', does: 'Changes part of a file' },
  { name: 'glob', does: 'Finds files by name' },
  { name: 'grep', does: 'Searches inside files' },
] as const;

export interface ToolFields {
  name: (typeof TOOLS)[number]['name'];
  enabled: boolean;
  permission_policy: z.infer<typeof PermissionPolicy>;
}

/** An agent as its form holds it. */
export interface AgentFields {
  name: string;
  description: string;
  model: string;
  effort: NonNullable<Agent['model']['effort']>['type'] | undefined;
  system: string;
  tools: ToolFields[];
  otherTools: AgentTool[];
  switches: ToolSwitch[];
  max_steps: string;
}

const BY_POLICY = { type: 'always_allow' } as const;

export const blankFields = (model: string): AgentFields => ({
  name: '',
  description: '',
  model,
  effort: undefined,
  system: '',
  tools: TOOLS.map(({ name }) => ({ name, enabled: true, permission_policy: BY_POLICY })),
  otherTools: [],
  switches: [],
  max_steps: '',
});

export function fieldsOf({ name, description, model, system, tools, paddock }: Agent): AgentFields {
  const [toolset] = ofType(tools, 'agent_toolset_20260401');
  return {
    name,
    description: description ?? '',
    model: model.id,
    effort: model.effort?.type,
    system: system ?? '',
    tools: TOOLS.map((tool) => {
      const set = toolset?.configs.find((config) => config.name === tool.name) ?? toolset?.default_config;
      return {
        name: tool.name,
        enabled: set?.enabled ?? false,
        permission_policy: set?.permission_policy ?? BY_POLICY,
      };
    }),
    otherTools: tools.filter((tool) => tool !== toolset),
    switches: paddock.tools,
    max_steps: String(paddock.max_steps ?? ''),
  };
}

/** The fields that `edited` changed from `base`, over the rest of `latest`. */
export function carryOver(base: AgentFields, edited: AgentFields, latest: AgentFields): AgentFields {
  const changed = Object.entries(edited).filter(
    ([name, value]) => JSON.stringify(value) !== JSON.stringify(Reflect.get(base, name)),
  );
  return { ...latest, ...Object.fromEntries(changed) };
}

/** @param saved If the tools are as it has them, they are left out, and keep the form in which they were given. */
export function requestOf(fields: AgentFields, saved?: AgentFields): z.input<typeof CreateAgent> {
  const { name, description, model, effort, system, tools, switches, max_steps } = fields;
  return {
    name,
    description,
    model: { id: model, effort },
    system,
    ...(JSON.stringify(tools) !== JSON.stringify(saved?.tools) && {
      tools: [
        { type: 'agent_toolset_20260401', default_config: { enabled: false }, configs: tools },
        ...fields.otherTools,
      ],
    }),
    paddock: { tools: switches, max_steps: max_steps ? Number(max_steps) : null },
  };
}

/** One fact a line, for comparing versions. */
export function textOf(agent: Agent): string {
  const { system, tools, switches, otherTools: _others, ...plain } = fieldsOf(agent);
  return [
    ...Object.entries(plain).flatMap(([name, value]) => (value ? `${name}: ${value}` : [])),
    ...tools.map((tool) => `${tool.name}: ${tool.enabled ? 'on' : 'off'}, ${tool.permission_policy.type}`),
    ...switches.map((name) => `${name}: on`),
    ...Object.entries(agent.metadata).map(([key, value]) => `metadata.${key}: ${value}`),
    ...(system ? ['instructions:', ...system.split('\n').map((line) => `  ${line}`)] : []),
    '',
  ].join('\n');
}
