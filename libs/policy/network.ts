import type { Networking } from '#protocol';
import type { Policies } from './policies.ts';
import { hostOf } from './split.ts';
import { matchesWildcard } from './wildcard.ts';

/** Why a session may not reach a URL, with what an admin could change, or null if it may. */
export function networkProblem(url: string, networking: Networking, policies: Policies): string | null {
  const host = hostOf(url) ?? '';
  const bar = policies.barsHost(host);
  if (bar) return `${host} is ruled out by ${bar}. An admin, or for the baseline the operator, can change that list.`;
  if (networking.type === 'unrestricted') return null;
  const { port, protocol } = new URL(url);
  const withPort = `${host}:${port || (['wss:', 'https:'].includes(protocol) ? 443 : 80)}`;
  const allowed = networking.allowed_hosts.some((entry) =>
    matchesWildcard(entry, /:\d+$/.test(entry) ? withPort : host),
  );
  return allowed
    ? null
    : `The session's environment does not allow ${host}. An admin can add it to the environment's networking.allowed_hosts.`;
}
