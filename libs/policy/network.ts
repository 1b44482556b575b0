import type { Networking } from '#protocol';
import type { Policies } from './policies.ts';
import { REGISTRIES } from './registries.ts';
import { hostOf } from './split.ts';
import { matchesWildcard } from './wildcard.ts';

function portOf(url: string): number {
  const { port, protocol } = new URL(url);
  return Number(port || (['wss:', 'https:'].includes(protocol) ? 443 : 80));
}

/** Whether a list such as `allowed_hosts` has the URL's host. An entry without a port stands for every port. */
export function listsHost(entries: readonly string[], url: string): boolean {
  const host = hostOf(url);
  if (host === undefined) return false;
  const withPort = `${host}:${portOf(url)}`;
  return entries.some((entry) =>
    matchesWildcard(entry.toLowerCase().replace(/\.(?=(:\d+)?$)/, ''), /:\d+$/.test(entry) ? withPort : host),
  );
}

/**
 * Why a session may not reach a URL, with what an admin could change, or null if it may.
 * @param mcpServers The agent's, which `allow_mcp_servers` opens.
 */
export function networkProblem(
  url: string,
  networking: Networking,
  policies: Policies,
  mcpServers: readonly { url: string }[] = [],
): string | null {
  const host = hostOf(url) ?? '';
  const bar = policies.barsHost(host);
  if (bar) return `${host} is ruled out by ${bar}. An admin, or for the baseline the operator, can change that list.`;
  if (networking.type === 'unrestricted' || listsHost(networking.allowed_hosts, url)) return null;

  const port = portOf(url);
  const usual = port === 80 || port === 443;
  const isRegistry = usual && REGISTRIES.includes(host);
  const isMcpServer = mcpServers.some((server) => hostOf(server.url) === host && portOf(server.url) === port);
  if ((isRegistry && networking.allow_package_managers) || (isMcpServer && networking.allow_mcp_servers)) return null;
  const shortcut = isMcpServer ? ', or set allow_mcp_servers' : isRegistry ? ', or set allow_package_managers' : '';
  return `The session's environment does not allow ${usual ? host : `${host}:${port}`}. An admin can add it to the environment's networking.allowed_hosts${shortcut}.`;
}
