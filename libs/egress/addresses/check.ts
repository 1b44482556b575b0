import ipaddr from 'ipaddr.js';
import { messageOf } from '#protocol';
import { type IpAddress, admits, hostOf, parsePrivateHost } from './private-hosts.ts';

/** Looks up every address of a host name. It rejects, or returns none, if the name is unknown. */
export type Resolve = (host: string) => Promise<readonly string[]>;

export interface AddressDenial {
  ok: false;
  cause: 'refused' | 'unresolved';
  reason: string;
}

/** `addresses` holds every address of the host, and each was checked. `address` is the first of them. */
export type AddressCheck = { ok: true; address: string; addresses: readonly string[] } | AddressDenial;

const DEFAULT_PORTS: Record<string, number> = { 'http:': 80, 'https:': 443, 'ws:': 80, 'wss:': 443 };
const NAT64 = ipaddr.parseCIDR('64:ff9b::/96');
const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');

const RANGE_NAMES: Record<string, string> = {
  loopback: 'loopback',
  private: 'private',
  uniqueLocal: 'private',
  carrierGradeNat: 'private',
  linkLocal: 'link-local',
  multicast: 'multicast',
};

const refused = (reason: string): AddressDenial => ({ ok: false, cause: 'refused', reason });

export const portOf = (url: URL): number => Number(url.port || DEFAULT_PORTS[url.protocol]);

export const isPublic = (address: string): boolean => blockedRange(destination(address)) === null;

/** Decides whether a URL may be reached. It opens no connection. A malformed entry of `privateHosts` allows nothing. */
export async function checkAddress(
  target: string | URL,
  privateHosts: readonly string[],
  resolve: Resolve,
): Promise<AddressCheck> {
  if (!URL.canParse(String(target))) return refused('The address is no URL. Write it like https://example.com/path.');
  const url = new URL(target);
  if (!(url.protocol in DEFAULT_PORTS)) return refused(`A ${url.protocol} URL cannot be reached. Use http or https.`);
  const host = hostOf(url);

  const unresolved = (detail: string): AddressDenial => ({
    ok: false,
    cause: 'unresolved',
    reason: `The host ${host} was not found (${detail}). Check its spelling.`,
  });
  let addresses: readonly string[];
  try {
    addresses = ipaddr.isValid(host) ? [host] : await resolve(url.hostname);
  } catch (error) {
    return unresolved(messageOf(error));
  }
  const [address] = addresses;
  if (address === undefined) return unresolved('it has no address');
  if (!addresses.every((found) => ipaddr.isValid(found))) return unresolved('the answer is no IP address');

  return denialOf(url, addresses, privateHosts) ?? { ok: true, address, addresses };
}

/** Checks a URL whose host is an IP address, which needs no look-up. A host name always passes. */
export function checkLiteral(url: URL, privateHosts: readonly string[]): AddressDenial | null {
  return ipaddr.isValid(hostOf(url)) ? denialOf(url, [hostOf(url)], privateHosts) : null;
}

function denialOf(url: URL, addresses: readonly string[], privateHosts: readonly string[]): AddressDenial | null {
  const [host, port] = [hostOf(url), portOf(url)];
  const entries = privateHosts.flatMap((entry) => parsePrivateHost(entry) ?? []);
  for (const found of addresses.map(destination)) {
    const range = blockedRange(found);
    if (range === null || entries.some((entry) => admits(entry, host, port, found))) continue;
    // The address stays out of the reason, which would otherwise let a tenant read the operator's internal DNS.
    return refused(
      `${url.hostname} leads to a ${range} address, which Paddock does not connect to. To allow it, the operator ` +
        `can list ${url.hostname}:${port} in PADDOCK_PRIVATE_HOSTS or in the tenant's private_hosts quota.`,
    );
  }
  return null;
}

/** The address that packets really go to: an IPv4-mapped or NAT64 address stands for the IPv4 address inside it. */
function destination(text: string): IpAddress {
  const address = ipaddr.process(text);
  const translated = address.kind() === 'ipv6' && address.match(NAT64);
  return translated ? ipaddr.fromByteArray(address.toByteArray().slice(12)) : address;
}

/** The name of the address's range, or null if it is an ordinary public one. */
function blockedRange(address: IpAddress): string | null {
  const range = address.range();
  if (range !== 'unicast') return RANGE_NAMES[range] ?? 'reserved';
  return address.kind() === 'ipv6' && !address.match(GLOBAL_IPV6) ? 'reserved' : null;
}
