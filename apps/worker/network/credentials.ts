import { listsHost, networkProblem } from '#policy';
import type { EventDraft } from '#protocol';
import type { Prepared } from '../session/feature.ts';
import type { NetworkAccess, VariableCredential } from './rules.ts';

/** If the session can reach no host that matches this entry of a credential's hosts, on any port, returns why. */
function problemWith(entry: string, { networking, policies, mcpServers }: NetworkAccess): string | null {
  const listed = networking.type === 'limited' ? networking.allowed_hosts : [];
  const urlOf = (host: string): string => `https://${host.replace('*', 'any')}`;
  const ports = listed.flatMap((host) => /:\d+$/.exec(host) ?? []);
  const candidates = [entry, ...ports.map((port) => entry + port), ...listed].map(urlOf);
  const problems = [...new Set([...candidates, ...mcpServers.map(({ url }) => url)])]
    .filter((url) => listsHost([entry], url))
    .map((url) => networkProblem(url, networking, policies, mcpServers));
  return problems.includes(null) ? null : (problems[0]?.replace(entry.replace('*', 'any'), entry) ?? null);
}

function errorsOf({ id, vaultId, variable, hosts }: VariableCredential, access: NetworkAccess): EventDraft[] {
  const problems = (hosts ?? []).flatMap((entry) => problemWith(entry, access) ?? []);
  if (problems.length === 0) return [];
  const error = {
    type: 'credential_host_unreachable_error',
    message: `${variable} is meant for a host that this session cannot reach. ${problems.join(' ')}`,
    vault_id: vaultId,
    credential_id: id,
    retry_status: { type: 'retrying' },
  } as const;
  return [{ type: 'session.error', error }];
}

function describe({ variable, hosts, header, body }: VariableCredential): string {
  const places = [header && 'headers', body && 'bodies'].filter(Boolean).join(' and ');
  return `- $${variable}: in the ${places} of requests to ${hosts?.join(', ') ?? 'any host'}`;
}

/** Tells the model about the session's secrets, and the user about those that cannot be used. */
export function briefCredentials(access: NetworkAccess, readOnly: boolean): Prepared {
  if (access.credentials.length === 0) return {};
  const briefing = [
    'These variables hold placeholders for secrets, which you cannot read. Use one as you would the secret, never in a URL: the proxy puts in the real value on the way out.',
    ...access.credentials.map(describe),
    ...(readOnly ? ['In a read-only turn the secrets are withheld, and the placeholders are sent as they are.'] : []),
  ].join('\n');
  return { briefing, drafts: access.credentials.flatMap((credential) => errorsOf(credential, access)) };
}
