import type { Permission } from '#policy';
import { mcpServersOf, ofType, SEARCH_TOOLS, type SessionAgent } from '#protocol';
import type { ToolDefinition } from './contracts/tool.ts';
import { builtInPermission } from './gate/tools.ts';
import { mcpPermission } from './mcp/hooks.ts';

/** The agent's own permission for a tool as a policy names it, or null if the agent does not have the tool. */
export function permissionFor(
  agent: Pick<SessionAgent, 'tools' | 'mcp_servers' | 'paddock'>,
  builtIn: readonly ToolDefinition[],
  name: string,
): Permission | null {
  const [, server, tool] = /^mcp:([^/]*)\/(.*)$/s.exec(name) ?? [];
  if (server !== undefined && tool !== undefined) return mcpPermission(agent, server, tool);
  const custom = ofType(agent.tools, 'custom').find((each) => name === `custom:${each.name}`);
  if (custom) return custom.permission_policy.type;
  if (name === SEARCH_TOOLS) return mcpServersOf(agent).length > 0 ? 'always_allow' : null;
  const known = builtIn.find((each) => each.name === (name.startsWith('device:') ? 'device_call' : name));
  return known ? builtInPermission(agent, known) : null;
}
