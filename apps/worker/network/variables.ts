// These variables are lent to the shell for each call and taken out of what it leaves. So they follow the vaults and
// the environment, and the policy never takes one for a variable that the agent has set.
import type { ShellState } from '#policy';
import type { NetworkAccess } from './rules.ts';

export type Variables = Record<string, string>;

type Facts = Pick<NetworkAccess, 'networking' | 'credentials' | 'repositories'>;

const OWN_NAMES = ['localhost', '127.0.0.1', '::1'];

/** A loopback name means the sandbox itself, unless the session is told by that name to reach a server of the worker's. */
function bypassed({ networking, credentials, repositories }: Facts): Variables {
  const named = [
    ...(networking.type === 'limited' ? networking.allowed_hosts : []),
    ...credentials.flatMap(({ hosts }) => hosts ?? []),
    ...repositories.map(({ url }) => new URL(url).host),
  ].map((entry) => entry.replaceAll(/:\d+$|[[\]]/g, ''));
  const own = OWN_NAMES.filter((name) => !named.includes(name));
  return own.length === OWN_NAMES.length ? {} : { no_proxy: own.join(), NO_PROXY: own.join() };
}

export const variablesFor = (access: Facts): Variables => ({
  ...Object.fromEntries(access.credentials.map(({ variable, placeholder }) => [variable, placeholder])),
  ...bypassed(access),
});

export const lend = (shell: ShellState, lent: Variables): ShellState => ({
  ...shell,
  variables: { ...lent, ...shell.variables },
});

export function takeBack(shell: ShellState, lent: Variables): ShellState {
  const own = Object.entries(shell.variables).filter(([name, value]) => lent[name] !== value);
  return { ...shell, variables: Object.fromEntries(own) };
}
