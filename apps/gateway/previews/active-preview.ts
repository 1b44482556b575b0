import { setMaxListeners } from 'node:events';
import { Agent, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { forward, type Exchange } from './forward.ts';
import type { Translation } from './headers.ts';
import { sendPage, unavailable, type PreviewError } from './pages.ts';
import { PortSocket, type RunCommand } from './port-socket.ts';

/** Over HTTP/2, a browser asks for hundreds of modules at once. The requests beyond these connections wait. */
const MAX_SOCKETS = 24;
const MAX_IDLE_SOCKETS = 8;
const MAX_REQUESTS = 2048;
const IDLE_MS = 15_000;

/** A link that is in use at this gateway, with its requests and its connections to the app. */
export class ActivePreview {
  readonly #ended = new AbortController();
  readonly #responses = new Set<ServerResponse>();
  readonly #upgrades = new Set<Duplex>();
  readonly #agent = new Agent({
    keepAlive: true,
    maxSockets: MAX_SOCKETS,
    maxFreeSockets: MAX_IDLE_SOCKETS,
    timeout: IDLE_MS,
  });
  readonly #idleTimer = setTimeout(() => this.#responses.size === 0 && this.#close(), IDLE_MS).unref();

  constructor(
    private readonly translation: Translation,
    run: RunCommand,
  ) {
    setMaxListeners(0, this.signal);
    this.#agent.createConnection = () => new PortSocket(translation.port, run);
  }

  /** Aborted when it has been ended, or has had no request for a while. */
  get signal(): AbortSignal {
    return this.#ended.signal;
  }

  serve(exchange: Exchange): void {
    const { response, upgrading } = exchange;
    if (this.#responses.size >= MAX_REQUESTS) throw unavailable('It has too many requests under way.');
    this.#responses.add(response);
    if (upgrading) this.#upgrades.add(upgrading);
    response.once('close', () => {
      this.#responses.delete(response);
      if (upgrading) this.#upgrades.delete(upgrading);
      this.#idleTimer.refresh();
    });
    forward(exchange, { agent: this.#agent, signal: this.signal, translation: this.translation });
  }

  /** Breaks off all that is under way. A request that has no answer yet gets the reason. */
  end(reason: PreviewError): void {
    for (const socket of this.#upgrades) socket.destroy();
    for (const response of this.#responses) sendPage(response, reason);
    this.#close();
  }

  #close(): void {
    clearTimeout(this.#idleTimer);
    this.#ended.abort();
    this.#agent.destroy();
  }
}
