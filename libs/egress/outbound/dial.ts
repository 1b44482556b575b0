import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import { connect, isIP, type LookupFunction, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import * as tls from 'node:tls';
import { messageOf } from '#protocol';
import { portOf } from '../addresses/check.ts';
import { hostOf } from '../addresses/private-hosts.ts';

const CONNECT_MS = 15_000;

/** How to reach a host that has passed the address check. */
export type DialRoute = { ok: true; url: URL; private: boolean } & (
  | { addresses: readonly string[] }
  | { upstream: URL }
);

/** Socket options that skip DNS, whose second answer could differ from the one that was checked. TLS still sees the name. */
export function pinnedTo(addresses: readonly string[]): { lookup: LookupFunction; autoSelectFamily: true } {
  const answer = addresses.map((address) => ({ address, family: isIP(address) }));
  return { lookup: (_host, _options, done) => process.nextTick(done, null, answer), autoSelectFamily: true };
}

/** TLS options for a URL's host. An IP address may not be sent as a server name. */
export const tlsTarget = (url: URL) => ({ host: hostOf(url), servername: isIP(hostOf(url)) ? '' : hostOf(url) });

async function dialDirectly(url: URL, addresses: readonly string[], signal: AbortSignal): Promise<Socket> {
  const socket = connect({ host: hostOf(url), port: portOf(url), ...pinnedTo(addresses) });
  try {
    await once(socket, 'connect', { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

async function dialUpstream(upstream: URL, url: URL, signal: AbortSignal): Promise<Socket> {
  const authority = `${url.hostname}:${portOf(url)}`;
  const login = Buffer.from(unescape(`${upstream.username}:${upstream.password}`)).toString('base64');
  const request = (upstream.protocol === 'https:' ? https : http).request(upstream.origin, {
    method: 'CONNECT',
    path: authority,
    headers: { host: authority, ...(upstream.username && { 'proxy-authorization': `Basic ${login}` }) },
    servername: tlsTarget(upstream).servername,
    agent: false,
  });
  request.on('error', () => undefined).end();
  const [{ statusCode }, socket, head] = (await once(request, 'connect', { signal }).catch((error: unknown) => {
    request.destroy();
    // The message would name the operator's proxy, which a tenant must not learn.
    throw new Error(`the upstream proxy was not reached (${(error as NodeJS.ErrnoException).code})`, { cause: error });
  })) as [http.IncomingMessage, Socket, Buffer];
  if (statusCode !== 200) {
    socket.destroy();
    throw new Error(`the upstream proxy answered ${statusCode}`);
  }
  socket.unshift(head);
  return socket;
}

/** Opens a connection without TLS. It rejects with a message for the tenant. */
export async function dial(route: DialRoute): Promise<Socket> {
  const { url } = route;
  const signal = AbortSignal.timeout(CONNECT_MS);
  try {
    const socket = await ('upstream' in route
      ? dialUpstream(route.upstream, url, signal)
      : dialDirectly(url, route.addresses, signal));
    return socket.setNoDelay().on('error', () => socket.destroy());
  } catch (error) {
    const cause = signal.aborted ? `no answer within ${CONNECT_MS / 1000} s` : messageOf(error);
    throw new Error(`No connection could be made to ${url.host}: ${cause}.`, { cause: error });
  }
}

/** Options that make a WebSocket client connect by this route and no other. */
export function webSocketOptionsFor(route: DialRoute): object {
  if ('addresses' in route) return pinnedTo(route.addresses);
  const secured = (socket: Socket): Socket =>
    route.url.protocol === 'wss:' ? tls.connect({ socket, ...tlsTarget(route.url) }) : socket;
  return {
    createConnection: (_options: unknown, done: (error: unknown, socket?: Socket) => void): undefined =>
      void dial(route).then((socket) => done(null, secured(socket)), done),
  };
}
