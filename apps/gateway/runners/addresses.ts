import { isIPv6 } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { Settings } from '#settings';

/** The URLs at which other servers may be able to reach this very gateway, and not just any behind a load balancer. */
export function internalUrls({ PADDOCK_INTERNAL_URL, PADDOCK_HOST }: Settings, port: number): string[] {
  if (PADDOCK_INTERNAL_URL) return [PADDOCK_INTERNAL_URL.replace(/\/+$/, '')];
  const own = Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .filter(({ family, scopeid }) => family === 'IPv4' || (PADDOCK_HOST === '::' && !scopeid));
  const reachable = own.some(({ internal }) => !internal) ? own.filter(({ internal }) => !internal) : own;
  const hosts = ['0.0.0.0', '::'].includes(PADDOCK_HOST) ? reachable.map(({ address }) => address) : [PADDOCK_HOST];
  return hosts.map((host) => `http://${isIPv6(host) ? `[${host}]` : host}:${port}`);
}
