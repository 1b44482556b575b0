import type { Networking } from '#protocol';
import { matchesWildcard } from '../matching/wildcard.ts';
import type { Policies } from '../rules/policies.ts';
import { hostOf } from '../rules/split.ts';
import { REGISTRIES } from './registries.ts';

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
 * Explains why a session may not reach a URL and what an admin could change. Returns null if the URL is allowed.
 * @param mcpServers The agent's MCP servers, which `allow_mcp_servers` opens.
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

export interface ReachableHosts {
  /** Whether every public host is reachable, apart from those that the policy blocks. If so, both lists are empty. */
  anyHost: boolean;
  /** The reachable hosts. An entry may have a `*` or a port. */
  hosts: string[];
  /** The reachable package registries. */
  registries: string[];
}

/** What both the environment and the policy let a session reach. */
export function reachableHosts(
  networking: Networking,
  policies: Policies,
  mcpServers: readonly { url: string }[],
): ReachableHosts {
  const example = (entry: string): string => entry.replaceAll('*', 'any');
  const isOpen = (url: string): boolean => URL.canParse(url) && !networkProblem(url, networking, policies, mcpServers);
  if (isOpen('https://any.invalid')) return { anyHost: true, hosts: [], registries: [] };
  const own = networking.type === 'limited' ? networking.allowed_hosts : [];
  const hosts = [
    ...own.filter((entry) => !policies.barsHost(example(entry).replace(/:\d+$/, ''))),
    ...policies.listedHosts.filter((entry) => isOpen(`https://${example(entry)}`)),
    ...mcpServers.filter(({ url }) => isOpen(url)).map(({ url }) => new URL(url).host),
  ];
  const registries = REGISTRIES.filter((host) => isOpen(`https://${host}`));
  return { anyHost: false, hosts: [...new Set(hosts)].filter((host) => !registries.includes(host)), registries };
}
