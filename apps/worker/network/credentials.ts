import { Injectable } from '@nestjs/common';
import { listsHost, networkProblem } from '#policy';
import type { Draft } from '#protocol';
import type { Prepared } from '../session/feature.ts';
import type { EffectContext } from '../session/effect-context.ts';
import { Network } from './network.ts';
import type { NetworkAccess, VariableCredential } from './rules.ts';

/** Why nothing that this entry of a credential's stands for can be reached, on any port. */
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

function errorsOf({ id, vaultId, variable, hosts }: VariableCredential, access: NetworkAccess): Draft[] {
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

function lineOn({ variable, hosts, header, body }: VariableCredential): string {
  const places = [header && 'headers', body && 'bodies'].filter(Boolean).join(' and ');
  return `- $${variable}: in the ${places} of requests to ${hosts?.join(', ') ?? 'any host'}`;
}

/** Tells the model of the session's secrets, and the user of those that cannot be used. */
@Injectable()
export class CredentialBriefing {
  constructor(private readonly network: Network) {}

  async prepare(context: EffectContext): Promise<Prepared> {
    const access = context.session.vaultIds.length > 0 ? await this.network.accessOf(context) : null;
    if (!access || access.credentials.length === 0) return {};
    const briefing = [
      'These variables hold placeholders for secrets, which you cannot read. Use one as you would the secret, never in a URL: the proxy puts in the real value on the way out.',
      ...access.credentials.map(lineOn),
      ...(context.readOnly
        ? ['In a read-only turn the secrets are withheld, and the placeholders are sent as they are.']
        : []),
    ].join('\n');
    return { briefing, drafts: access.credentials.flatMap((credential) => errorsOf(credential, access)) };
  }
}
