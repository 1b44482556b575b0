// These variables are added to the shell before each call, and removed from its state afterwards. They therefore follow
// changes to the vaults and the environment, and the policy never mistakes one for a variable that the agent has set.
import type { ShellState } from '#policy';
import type { NetworkAccess } from './rules.ts';

export type Variables = Record<string, string>;

type VariableSources = Pick<NetworkAccess, 'networking' | 'credentials' | 'repositories'>;

const LOOPBACK_NAMES = ['localhost', '127.0.0.1', '::1'];

/** A loopback name bypasses the proxy and means the sandbox itself, unless the session's settings list it as a host. */
function noProxyFor({ networking, credentials, repositories }: VariableSources): Variables {
  const named = [
    ...(networking.type === 'limited' ? networking.allowed_hosts : []),
    ...credentials.flatMap(({ hosts }) => hosts ?? []),
    ...repositories.map(({ url }) => new URL(url).host),
  ].map((entry) => entry.replaceAll(/:\d+$|[[\]]/g, ''));
  const own = LOOPBACK_NAMES.filter((name) => !named.includes(name));
  return own.length === LOOPBACK_NAMES.length ? {} : { no_proxy: own.join(), NO_PROXY: own.join() };
}

export const variablesFor = (access: VariableSources): Variables => ({
  ...Object.fromEntries(access.credentials.map(({ variable, placeholder }) => [variable, placeholder])),
  ...noProxyFor(access),
});

export const addVariables = (shell: ShellState, added: Variables): ShellState => ({
  ...shell,
  variables: { ...added, ...shell.variables },
});

export function removeVariables(shell: ShellState, added: Variables): ShellState {
  const own = Object.entries(shell.variables).filter(([name, value]) => added[name] !== value);
  return { ...shell, variables: Object.fromEntries(own) };
}
