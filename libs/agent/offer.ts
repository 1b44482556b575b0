// Which tools a session has, and the agent's own permission for each.
import { z } from 'zod';
import { FRESH_SHELL, type Permission, type ShellState } from '#policy';
import { ofType, SEARCH_TOOLS, type SessionAgent } from '#protocol';
import { customAlias, mcpAlias } from './aliases.ts';
import { inputProblem } from './input-check.ts';
import type { Call, State } from './state.ts';
import type { McpTool, Origin, Subject, ToolDefinition } from './tool.ts';
import { searchTools } from './tool-search.ts';
import type { World } from './world.ts';

export type Offered = ToolDefinition & Pick<McpTool, 'deferred'> & { permission: Permission };
type Equipped = Pick<SessionAgent, 'tools' | 'mcp_servers'>;

/** Whoever runs such a tool has the last word on its input. */
const ANY_INPUT = z.looseObject({});

/** A monitor runs commands, so it asks whenever bash would. Our other tools answer to the tenant's policy alone. */
function builtInPermission(
  { tools }: Equipped,
  tool: Pick<ToolDefinition, 'name' | 'own' | 'settingsOf'>,
): Permission | null {
  if (tool.own && tool.name !== 'monitor') return 'always_allow';
  const [toolset] = ofType(tools, 'agent_toolset_20260401');
  const name = tool.own ? 'bash' : (tool.settingsOf ?? tool.name);
  const settings = toolset?.configs.find((config) => config.name === name) ?? toolset?.default_config;
  return tool.own || settings?.enabled ? (settings?.permission_policy.type ?? 'always_allow') : null;
}

/** A server that has no toolset offers all its tools, and each asks. */
export function mcpPermission({ tools, mcp_servers }: Equipped, server: string, tool: string): Permission | null {
  if (!mcp_servers.some(({ name }) => name === server)) return null;
  const toolset = ofType(tools, 'mcp_toolset').find(({ mcp_server_name }) => mcp_server_name === server);
  const settings = toolset?.configs.find(({ name }) => name === tool) ?? toolset?.default_config;
  if (!settings) return 'always_ask';
  return settings.enabled ? settings.permission_policy.type : null;
}

/** For a tool as a policy names it. Null if the agent does not have it. */
export function permissionFor(agent: Equipped, builtIn: readonly ToolDefinition[], name: string): Permission | null {
  const [, server, tool] = /^mcp:([^/]*)\/(.*)$/s.exec(name) ?? [];
  if (server !== undefined && tool !== undefined) return mcpPermission(agent, server, tool);
  const custom = ofType(agent.tools, 'custom').find((each) => name === `custom:${each.name}`);
  if (custom) return custom.permission_policy.type;
  if (name === SEARCH_TOOLS) return agent.mcp_servers.length > 0 ? 'always_allow' : null;
  const known = builtIn.find((each) => each.name === (name.startsWith('device:') ? 'device_call' : name));
  return known ? builtInPermission(agent, known) : null;
}

/** A catalogue can hold thousands of tools, and each step asks for them many times. */
const knownMcpTools = new WeakMap<readonly McpTool[], { agent: Equipped; tools: Offered[] }>();

/** Those that are turned on now. The agent's toolsets can change after its servers were listed. */
export function mcpToolsOf(agent: Equipped, catalogue: readonly McpTool[]): readonly Offered[] {
  const known = knownMcpTools.get(catalogue);
  if (known?.agent === agent) return known.tools;
  const tools = catalogue.flatMap(({ server, tool, ...spec }): Offered | [] => {
    const permission = mcpPermission(agent, server, tool);
    if (!permission) return [];
    const origin = { type: 'mcp', server, tool } as const;
    const check: Offered['check'] = (input) => inputProblem(spec.inputSchema, input);
    return { ...spec, name: mcpAlias(server, tool), input: ANY_INPUT, check, effect: 'writes', origin, permission };
  });
  knownMcpTools.set(catalogue, { agent, tools });
  return tools;
}

export function toolsOf({ provisions }: State, { tools, limits, session: { agent } }: World): Offered[] {
  const builtIn = tools.flatMap((tool) => {
    const permission = builtInPermission(agent, tool);
    return permission ? { ...tool, permission } : [];
  });
  const ofServers = mcpToolsOf(agent, provisions.mcpTools);
  const searching = searchTools(ofServers, limits.maxJsonDepth).map((tool): Offered => ({
    ...tool,
    permission: 'always_allow',
  }));
  const taken = [...builtIn, ...searching].map(({ name }) => name);
  const custom = ofType(agent.tools, 'custom').map(
    ({ name, description, input_schema, permission_policy }): Offered => ({
      name: customAlias(name, taken),
      description,
      inputSchema: input_schema,
      input: ANY_INPUT,
      effect: 'writes',
      origin: { type: 'custom', tool: name },
      permission: permission_policy.type,
    }),
  );
  return [...builtIn, ...custom, ...ofServers, ...searching];
}

export const toolFor = (call: Pick<Call, 'name'>, state: State, world: World): Offered | undefined =>
  toolsOf(state, world).find(({ name }) => name === call.name);

export const callableTools = (state: State, world: World, readOnly: boolean): Offered[] =>
  toolsOf(state, world).filter(({ effect }) => !(readOnly && effect === 'writes'));

/** Those that a request lists. */
export const offeredTools = (state: State, world: World, readOnly: boolean): Offered[] =>
  callableTools(state, world, readOnly).filter(({ deferred }) => !deferred);

const policyName = (origin: Origin): string =>
  origin.type === 'mcp' ? `mcp:${origin.server}/${origin.tool}` : `custom:${origin.tool}`;

export function subjectOf(
  { name, input }: Pick<Call, 'name' | 'input'>,
  tool: Pick<ToolDefinition, 'origin' | 'subject' | 'shellFor' | 'input'> | undefined,
  shell: ShellState,
): Subject {
  // What runs outside the sandbox does not depend on its shell, so a `cd` must not make it ask again.
  if (tool?.origin) return { tool: policyName(tool.origin), input, shell: FRESH_SHELL };
  return tool?.subject && tool.input.safeParse(input).success
    ? tool.subject(input, shell)
    : { tool: name, input, shell: tool?.shellFor?.(input, shell) ?? shell };
}
