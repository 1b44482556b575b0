import ipaddr from 'ipaddr.js';

export type IpAddress = ipaddr.IPv4 | ipaddr.IPv6;

/** One entry of an allow-list. Without a port it admits every port. */
export type PrivateHost = { port: number | null } & ({ name: string } | { network: IpAddress; bits: number });

const HOST_AND_PORT = /^(\[[\da-f:.]+\]|[\p{L}\p{N}_.-]+)(?::(\d{1,5}))?$/iu;

/** A URL's host without brackets or a final dot. The URL parser has already rewritten every numeric spelling of an address. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$|\.$/g, '');
}

export function parsePrivateHost(entry: string): PrivateHost | null {
  if (entry.includes('/')) {
    if (!ipaddr.IPv4.isValidCIDRFourPartDecimal(entry) && !ipaddr.IPv6.isValidCIDR(entry)) return null;
    const [network, bits] = ipaddr.parseCIDR(entry);
    return { network, bits, port: null };
  }
  const [, written, digits] = HOST_AND_PORT.exec(ipaddr.IPv6.isValid(entry) ? `[${entry}]` : entry) ?? [];
  if (written === undefined || !URL.canParse(`http://${written}`)) return null;
  const port = digits === undefined ? null : Number(digits);
  if (port !== null && (port < 1 || port > 65_535)) return null;
  const name = hostOf(new URL(`http://${written}`));
  if (!ipaddr.isValid(name)) return name ? { name, port } : null;
  const network = ipaddr.process(name);
  return { network, bits: network.kind() === 'ipv4' ? 32 : 128, port };
}

/** What is wrong with an entry of PADDOCK_PRIVATE_HOSTS or `private_hosts`, or null if nothing is. */
export function privateHostProblem(entry: string): string | null {
  if (parsePrivateHost(entry)) return null;
  return `${JSON.stringify(entry)} must be a host, a host:port or a CIDR range, such as ollama, localhost:11434 or 10.0.0.0/8`;
}

export function admits(entry: PrivateHost, host: string, port: number, address: IpAddress): boolean {
  if (entry.port !== null && entry.port !== port) return false;
  if ('name' in entry) return entry.name === host;
  return address.kind() === entry.network.kind() && address.match(entry.network, entry.bits);
}
