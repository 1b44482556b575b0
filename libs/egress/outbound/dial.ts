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
export type Route = { ok: true; url: URL; private: boolean } & ({ addresses: readonly string[] } | { upstream: URL });

/** Stands in for DNS, whose second answer could differ from the one that was checked. TLS still sees the name. */
export function answerWith(addresses: readonly string[]): LookupFunction {
  const answer = addresses.map((address) => ({ address, family: isIP(address) }));
  return (_host, _options, done) => process.nextTick(done, null, answer);
}

async function direct(url: URL, addresses: readonly string[], signal: AbortSignal): Promise<Socket> {
  const socket = connect({
    host: hostOf(url),
    port: portOf(url),
    lookup: answerWith(addresses),
    autoSelectFamily: true,
  });
  try {
    await once(socket, 'connect', { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

async function through(upstream: URL, url: URL, signal: AbortSignal): Promise<Socket> {
  const authority = `${url.hostname}:${portOf(url)}`;
  const login = Buffer.from(unescape(`${upstream.username}:${upstream.password}`)).toString('base64');
  const host = hostOf(upstream);
  const request = (upstream.protocol === 'https:' ? https : http).request(upstream.origin, {
    method: 'CONNECT',
    path: authority,
    headers: { host: authority, ...(upstream.username && { 'proxy-authorization': `Basic ${login}` }) },
    servername: isIP(host) ? '' : host,
    agent: false,
  });
  request.on('error', () => undefined).end();
  const [{ statusCode }, socket, head] = (await once(request, 'connect', { signal }).catch((error: unknown) => {
    request.destroy();
    // The message would name the operator's proxy, which is no business of a tenant's.
    throw new Error(`the upstream proxy was not reached (${(error as NodeJS.ErrnoException).code})`, { cause: error });
  })) as [http.IncomingMessage, Socket, Buffer];
  if (statusCode !== 200) {
    socket.destroy();
    throw new Error(`the upstream proxy answered ${statusCode}`);
  }
  socket.unshift(head);
  return socket;
}

/** A plain connection. It rejects with a message for the tenant. */
export async function dial(route: Route): Promise<Socket> {
  const { url } = route;
  const signal = AbortSignal.timeout(CONNECT_MS);
  try {
    const socket = await ('upstream' in route
      ? through(route.upstream, url, signal)
      : direct(url, route.addresses, signal));
    return socket.setNoDelay().on('error', () => socket.destroy());
  } catch (error) {
    const cause = signal.aborted ? `no answer within ${CONNECT_MS / 1000} s` : messageOf(error);
    throw new Error(`No connection could be made to ${url.host}: ${cause}.`, { cause: error });
  }
}

/** Options for a WebSocket client, with which it connects by this route and no other. */
export function connectingBy(route: Route): object {
  if ('addresses' in route) return { lookup: answerWith(route.addresses), autoSelectFamily: true };
  const host = hostOf(route.url);
  const secured = (socket: Socket): Socket =>
    route.url.protocol === 'wss:' ? tls.connect({ socket, host, servername: isIP(host) ? '' : host }) : socket;
  return {
    createConnection: (_options: unknown, done: (error: unknown, socket?: Socket) => void): undefined =>
      void dial(route).then((socket) => done(null, secured(socket)), done),
  };
}
