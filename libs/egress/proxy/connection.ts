import { once } from 'node:events';
import { Agent } from 'node:http';
import { isIP, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { connect } from 'node:tls';
import { messageOf } from '#protocol';
import { dial, type Route } from '../outbound/dial.ts';
import type { Egress } from '../outbound/egress.ts';
import { hostOf } from '../addresses/private-hosts.ts';
import { Refused } from './messages.ts';
import type { Refusal, Rules, Warden } from './policy.ts';

const MAX_PIPELINED = 32;

/** One connection from a sandbox, and the one to a server that it has led to. */
export class Link {
  /** Set once it is a tunnel whose requests are read. Each of them goes there, whatever it says. */
  tunnel: URL | null = null;
  #server: { route: Route; privateHosts: readonly string[]; agent?: Agent } | null = null;
  /** Whether it may be carrying what a partly open host would not be sent. */
  #unlimited = false;
  #last: Promise<void> = Promise.resolve();
  #waiting = 0;
  readonly #closed = new AbortController();
  readonly #sockets = new Set<Duplex>();

  constructor(
    socket: Duplex,
    readonly warden: Warden,
    private readonly egress: Egress,
  ) {
    this.own(socket).once('close', () => this.close());
  }

  get closed(): AbortSignal {
    return this.#closed.signal;
  }

  close(): void {
    this.#closed.abort();
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Closes it if these rules would not let it be opened. */
  review(rules: Rules): void {
    if (!this.#server) return;
    const { route, privateHosts } = this.#server;
    const narrowed = route.private && privateHosts.some((entry) => !rules.privateHosts.includes(entry));
    const refusal = rules.refusalOf(route.url);
    if (narrowed || (refusal && (this.#unlimited || !refusal.partial))) this.close();
  }

  /** The socket is closed along with the link. */
  own<Owned extends Duplex>(socket: Owned): Owned {
    this.#sockets.add(socket);
    socket.on('error', () => socket.destroy()).once('close', () => this.#sockets.delete(socket));
    if (this.closed.aborted) socket.destroy();
    return socket;
  }

  /** Serves requests one at a time, though a client may send several before the first is answered. */
  inTurn(serve: () => Promise<void>): void {
    if (++this.#waiting > MAX_PIPELINED) return this.close();
    this.#last = this.#last
      .then(() => (this.closed.aborted ? undefined : serve()))
      .catch(() => this.close())
      .finally(() => this.#waiting--);
  }

  /**
   * The name is judged first, so that a host that is ruled out is not even looked up.
   * @param passing `bytes` if what is sent will not be read.
   */
  async admit(origin: URL, passing: 'requests' | 'bytes'): Promise<{ rules: Rules; route: Route }> {
    const judged = async (): Promise<Rules> => {
      const rules = await this.warden.rules();
      const refusal = rules.refusalOf(origin);
      if (refusal && !(refusal.partial && passing === 'requests')) throw new Refused(refusal);
      this.#unlimited ||= !refusal;
      return rules;
    };
    const rules = await judged();
    if (this.#server?.route.url.href === origin.href) return { rules, route: this.#server.route };

    const { privateHosts } = rules;
    const route = await this.egress.route(origin, privateHosts, this.warden.tenantId);
    if (!route.ok) {
      throw new Refused({ cause: route.cause === 'refused' ? 'address' : 'unreachable', reason: route.reason });
    }
    this.#server?.agent?.destroy();
    this.#server = { route, privateHosts };
    // A review during the look-up did not know where this link leads.
    const latest = await judged();
    this.review(latest);
    this.closed.throwIfAborted();
    return { rules: latest, route };
  }

  async dial(route: Route): Promise<Socket> {
    return this.own(await dial(route));
  }

  /** With TLS if the route's URL asks for it, verified against the worker's own roots. */
  async connect(route: Route): Promise<Socket> {
    const socket = await this.dial(route);
    if (route.url.protocol === 'http:') return socket;
    const host = hostOf(route.url);
    const secure = this.own(connect({ socket, host, servername: isIP(host) ? '' : host, ALPNProtocols: ['http/1.1'] }));
    await once(secure, 'secureConnect', { signal: this.closed }).catch((error: unknown) => {
      throw new Error(`No trusted TLS connection could be made to ${route.url.host}: ${messageOf(error)}.`);
    });
    return secure;
  }

  /** Keeps the connection to the server open between requests. */
  agentFor(route: Route): Agent {
    if (this.#server?.agent) return this.#server.agent;
    const agent = Object.assign(new Agent({ keepAlive: true, maxSockets: 1 }), {
      createConnection: (_options: unknown, done: (error: unknown, socket?: Duplex) => void): undefined =>
        void this.connect(route).then((socket) => done(null, socket), done),
    });
    if (this.#server) this.#server.agent = agent;
    return agent;
  }

  /** Tells the warden what went wrong, unless the sandbox has hung up. */
  report(origin: URL, error: unknown): Refusal {
    const refusal: Refusal =
      error instanceof Refused ? error.refusal : { cause: 'unreachable', reason: messageOf(error) };
    if (!this.closed.aborted) this.warden.refused(origin, refusal);
    return refusal;
  }
}
