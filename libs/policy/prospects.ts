// What a policy leaves possible, before any call is made.
import type { Networking, PolicyRule } from '#protocol';
import { networkProblem } from './network.ts';
import type { Policies, RuleSet } from './policies.ts';
import { REGISTRIES } from './registries.ts';
import { isOutsideDefault } from './ruling.ts';
import { PATH_TOOLS, SHELL_TOOLS } from './split.ts';
import { matchesWildcard } from './wildcard.ts';

function deniesAll(set: RuleSet, tool: string, agentId: string): boolean {
  const inShell = SHELL_TOOLS.includes(tool);
  const canMatch = ({ command, path, host }: PolicyRule): boolean =>
    inShell || (!command && (!path || PATH_TOOLS.includes(tool)) && (!host || tool === 'web_fetch'));
  const names = (patterns: string[] | undefined): boolean =>
    isOutsideDefault(tool)
      ? (patterns?.includes(tool) ?? false)
      : (patterns?.some((pattern) => matchesWildcard(pattern, tool)) ?? true);
  const rules = set.rules.filter(
    (rule) => names(rule.tool) && (rule.agent?.includes(agentId) ?? true) && canMatch(rule),
  );
  const denials = rules.filter(({ decision }) => decision === 'deny');
  if (denials.some(({ command, path, host, except }) => !command && !path && !host && !except)) return true;
  return set.default === 'deny' && denials.length === rules.length && !isOutsideDefault(tool);
}

/** Whether every call of the tool would be denied, whatever its input. In doubt it says no. */
export const deniesEveryCall = (policies: Policies, tool: string, agentId: string): boolean =>
  policies.ruleSets.some((set) => deniesAll(set, tool, agentId));

export interface Reachable {
  /** Any public host that the policy does not block by name. */
  anyHost: boolean;
  /** Otherwise these, which may have a `*` or a port, */
  hosts: string[];
  /** and these package registries. */
  registries: string[];
}

/** What both the environment and the policy let a session reach. */
export function reachableHosts(
  networking: Networking,
  policies: Policies,
  mcpServers: readonly { url: string }[],
): Reachable {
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
