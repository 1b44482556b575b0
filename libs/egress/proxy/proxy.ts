import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { portOf } from '../addresses/check.ts';
import type { Egress } from '../outbound/egress.ts';
import { hostOf } from '../addresses/private-hosts.ts';
import { byteScrubber, isDistinct } from '../secrets/scrubbers.ts';
import type { Authority } from './authority.ts';
import { forward } from './forward.ts';
import { Injection } from './injection.ts';
import { Link } from './connection.ts';
import { headersOf, headOf, originOf, refuseConnection, Refused, refuseRequest, without } from './messages.ts';
import type { Refusal, Rules, Warden } from './policy.ts';
import { relayWebSocket } from './websocket.ts';

const MAX_HEADER_BYTES = 64 * 1024;
const TLS_HANDSHAKE = 0x16;
const ESTABLISHED = 'HTTP/1.1 200 Connection Established\r\n\r\n';
const NO_HOST: Refusal = {
  cause: 'request',
  reason: 'The request does not name one valid host. Send CONNECT host:port, or a whole URL.',
};

export type ProxyConnection = Pick<Link, 'review' | 'close'>;

function splice(client: Duplex, server: Duplex): void {
  client.pipe(server).pipe(client);
  server.once('close', () => client.end(() => client.destroy()));
}

/** Where a request goes, and its path and query as they were written. */
function destinationOf({ url = '' }: IncomingMessage, { tunnel }: Link): { origin: URL; target: string } | null {
  if (tunnel) return url.startsWith('/') ? { origin: tunnel, target: url } : null;
  const [, start = '', rest = ''] = /^(\w+:\/\/[^/?#\\]+)([/?].*)?$/.exec(url) ?? [];
  const origin = originOf(start);
  return origin && { origin, target: rest.startsWith('/') ? rest : `/${rest}` };
}

function injectionFor(request: IncomingMessage, link: Link, origin: URL, target: string, rules: Rules): Injection {
  const { host = origin.host } = request.headers;
  if (link.tunnel && originOf(`${origin.protocol}//${host}`)?.hostname !== origin.hostname) {
    throw new Refused({ cause: 'request', reason: `A request in a tunnel to ${origin.host} named another Host.` });
  }
  const treatment = rules.treat(origin, request.method ?? '', target);
  if ('reason' in treatment) throw new Refused(treatment);
  return new Injection(treatment);
}

/** An HTTP proxy that listens nowhere: it is handed each connection, along with whoever answers for it. */
export class SandboxProxy {
  readonly #links = new WeakMap<Duplex, Link>();
  /** Only its parser is used. It would close a connection between requests sooner than clients of a proxy expect. */
  readonly #http = createServer({ maxHeaderSize: MAX_HEADER_BYTES, keepAliveTimeout: 0, requireHostHeader: false });

  constructor(
    private readonly egress: Egress,
    private readonly authority: Authority,
    private readonly idleMs: number,
  ) {
    const inTurn = (socket: Duplex, serve: (link: Link) => Promise<void>): void => {
      const link = this.#links.get(socket);
      link?.inTurn(() => serve(link));
    };
    this.#http.on('request', (request, response) => {
      inTurn(request.socket, (link) => this.#request(link, request, response));
    });
    this.#http.on('connect', (request, socket, head) => {
      socket.unshift(head);
      inTurn(socket, (link) => this.#connect(link, request, socket));
    });
    this.#http.on('upgrade', (request, socket, head) => {
      socket.unshift(head);
      inTurn(socket, (link) => this.#upgrade(link, request, socket));
    });
  }

  accept(socket: Socket, warden: Warden): ProxyConnection {
    const link = new Link(socket, warden, this.egress);
    socket.setTimeout(this.idleMs).on('timeout', () => link.close());
    this.#read(link, socket);
    return link;
  }

  turnAway(socket: Socket, refusal: Refusal): void {
    refuseConnection(
      socket.on('error', () => socket.destroy()),
      refusal,
    );
  }

  #read(link: Link, socket: Duplex): void {
    this.#links.set(socket, link);
    this.#http.emit('connection', socket);
    socket.resume();
  }

  async #request(link: Link, request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!link.tunnel && request.url?.startsWith('/')) return this.#local(link, request, response);
    const destination = destinationOf(request, link);
    if (!destination) return refuseRequest(response, NO_HOST);
    const { origin, target } = destination;
    try {
      const { rules, route } = await link.admit(origin, 'requests');
      const injection = injectionFor(request, link, origin, target, rules);
      const confidential = origin.protocol === 'https:' || route.private;
      await forward(request, response, { origin, target, injection, confidential, agent: link.agentFor(route) });
    } catch (error) {
      // A client takes a dropped connection for one that had gone stale, and knows whether it may try again.
      const dropped = (error as NodeJS.ErrnoException).code === 'ECONNRESET';
      if (dropped || response.headersSent) link.close();
      else refuseRequest(response, link.report(origin, error));
    }
  }

  async #local(link: Link, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { socket } = request;
    const answered = once(response, 'close');
    socket.setTimeout(0);
    link.warden.answer(request, response);
    await answered;
    socket.setTimeout(this.idleMs);
  }

  async #connect(link: Link, { url = '' }: IncomingMessage, socket: Duplex): Promise<void> {
    const origin = !link.tunnel && /^[^/?#@\\]+:\d+$/.test(url) ? originOf(`https://${url}`) : null;
    if (!origin) return refuseConnection(socket, NO_HOST);
    let established = false;
    try {
      const { rules, route } = await link.admit(origin, 'requests');
      const server = rules.intercepts(origin) || rules.refusalOf(origin) ? null : await link.dial(route);
      socket.write(ESTABLISHED);
      established = true;
      if (!server && (await this.#intercept(link, origin, socket))) return;
      splice(socket, server ?? (await link.dial((await link.admit(origin, 'bytes')).route)));
    } catch (error) {
      const refusal = link.report(origin, error);
      if (established) link.close();
      else refuseConnection(socket, refusal);
    }
  }

  /** False if the client speaks neither TLS nor HTTP. */
  async #intercept(link: Link, origin: URL, socket: Duplex): Promise<boolean> {
    const first = once(socket, 'data', { signal: link.closed });
    socket.once('data', () => socket.pause()).resume();
    const [start] = (await first) as [Buffer];
    socket.unshift(start);
    if (start[0] === TLS_HANDSHAKE) {
      link.tunnel = origin;
      const secureContext = this.authority.contextFor(hostOf(origin));
      const secure = link.own(new TLSSocket(socket, { isServer: true, secureContext, ALPNProtocols: ['http/1.1'] }));
      secure.once('close', () => link.close());
      this.#read(link, secure);
    } else if (/^[A-Z]{3,10} \//.test(start.toString('latin1', 0, 12))) {
      link.tunnel = new URL(`http://${origin.hostname}:${portOf(origin)}`);
      this.#read(link, socket);
    }
    return link.tunnel !== null;
  }

  /** A WebSocket is given no secret. Any other upgrade is declined. */
  async #upgrade(link: Link, request: IncomingMessage, socket: Duplex): Promise<void> {
    const { method, url, headers } = request;
    if (headers.upgrade?.toLowerCase() !== 'websocket') {
      socket.unshift(headOf(`${method} ${url} HTTP/1.1`, without(headersOf(request), /^upgrade$/i)));
      return this.#read(link, socket);
    }
    const destination = destinationOf(request, link);
    if (!destination) return refuseConnection(socket, NO_HOST);
    const { origin, target } = destination;
    try {
      const { rules, route } = await link.admit(origin, 'bytes');
      const scrubber = byteScrubber(rules.secretsAt(origin).filter(isDistinct));
      const server = await link.connect(route);
      if (!scrubber.isEmpty)
        return relayWebSocket(request, new URL(origin.origin + target), { client: socket, server }, scrubber);
      const passed = without(headersOf(request), /^(host|proxy-.*)$/i);
      server.write(headOf(`${method} ${target} HTTP/1.1`, [['Host', origin.host], ...passed]));
      splice(socket, server);
    } catch (error) {
      refuseConnection(socket, link.report(origin, error));
    }
  }
}
