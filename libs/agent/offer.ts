import type { Permission } from '#policy';
import type { SessionAgent } from '#protocol';
import type { ToolDefinition } from './tool.ts';

/**
 * The agent's own permission for a tool, or null if its toolset leaves the tool out. A monitor runs commands, so it asks
 * whenever bash would. Our other tools answer to the tenant's policy alone.
 */
export function permissionFor(
  { tools: [toolset] }: Pick<SessionAgent, 'tools'>,
  tool: Pick<ToolDefinition, 'name' | 'own'>,
): Permission | null {
  if (tool.own && tool.name !== 'monitor') return 'always_allow';
  const name = tool.own ? 'bash' : tool.name;
  const settings = toolset?.configs.find((config) => config.name === name) ?? toolset?.default_config;
  return tool.own || settings?.enabled ? (settings?.permission_policy.type ?? 'always_allow') : null;
}
