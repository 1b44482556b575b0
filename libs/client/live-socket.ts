import { CLOSE_CODES, parseJson, type ClientFrames, type ServerFrame } from '#protocol';
import { PaddockError } from './error.ts';
import { backoff, pause } from './retry.ts';
import type { RequestOptions } from './transport.ts';

/** What the client needs of a browser's WebSocket, or that of the `ws` package. */
interface Socket {
  addEventListener(type: 'open' | 'error', listener: () => void): void;
  addEventListener(type: 'message', listener: (event: { data: unknown }) => void): void;
  addEventListener(type: 'close', listener: (event: { code: number }) => void): void;
  send(text: string): void;
  close(): void;
  terminate?(): void;
}

type SocketClass = new (url: string) => Socket;

export interface LiveOptions {
  /** The global one by default. Node 20 has none: pass that of the `ws` package. */
  WebSocket?: SocketClass;
  /** The time between pings; 15 s by default. A connection that is silent from one to the next is replaced. */
  heartbeatMs?: number;
}

export type LiveState =
  | { status: 'connecting' | 'open' }
  | { status: 'reconnecting'; error: PaddockError }
  /** Final. The error is null after `close`. */
  | { status: 'closed'; error: PaddockError | null };

/** A socket's URL, with a new ticket in it. */
export type Address = (options: RequestOptions) => Promise<string>;

interface LinkListener {
  changed(state: LiveState): void;
  received(frame: ServerFrame): void;
}

/** Keeps one socket open, through as many connections as that takes. */
export class Link {
  private readonly closing = new AbortController();
  private readonly WebSocket: SocketClass;
  private readonly heartbeatMs: number;
  private failures = 0;
  private connection: { socket: Socket; end(error: PaddockError): void } | undefined;

  constructor(
    private readonly address: Address,
    options: LiveOptions,
    private readonly listener: LinkListener,
  ) {
    const { WebSocket = (globalThis as LiveOptions).WebSocket, heartbeatMs = 15_000 } = options;
    if (!WebSocket) {
      throw new PaddockError(
        'invalid_request',
        "This runtime has no WebSocket. Pass one, as in live({ WebSocket }) after `import WebSocket from 'ws'`.",
      );
    }
    this.WebSocket = WebSocket;
    this.heartbeatMs = heartbeatMs;
    void this.stayConnected();
  }

  /** Only while the state is `open`. */
  send(event: keyof ClientFrames, data: object): void {
    this.connection?.socket.send(JSON.stringify({ event, data }));
  }

  reconnect(error: PaddockError): void {
    this.connection?.end(error);
  }

  close(error: PaddockError | null): void {
    if (this.closing.signal.aborted) return;
    this.closing.abort();
    this.connection?.end(lost('it was closed'));
    this.listener.changed({ status: 'closed', error });
  }

  private async stayConnected(): Promise<void> {
    const { signal } = this.closing;
    while (!signal.aborted) {
      const error = await this.address({ signal, retries: 0, timeoutMs: 2 * this.heartbeatMs })
        .then((url) => this.connect(url))
        .catch((cause: unknown) => (cause instanceof PaddockError ? cause : lost('it could not be made', cause)));
      if (error.status === 401 || error.status === 403) this.close(error);
      if (signal.aborted) return;
      this.listener.changed({ status: 'reconnecting', error });
      const askedMs = Number(error.details.retry_after_seconds) * 1000 || 0;
      await pause(askedMs + backoff(this.failures++), signal);
    }
  }

  /** Resolves when the connection has ended, to why it did. */
  private connect(url: string): Promise<PaddockError> {
    this.closing.signal.throwIfAborted();
    const socket = new this.WebSocket(url);
    return new Promise((resolve) => {
      let opened = false;
      let quietBeats = 0;
      const isCurrent = (): boolean => this.connection?.socket === socket;

      const end = (error: PaddockError): void => {
        if (!isCurrent()) return;
        this.connection = undefined;
        clearInterval(heartbeat);
        // A peer that has vanished never finishes the closing handshake.
        if (socket.terminate) socket.terminate();
        else socket.close();
        resolve(error);
      };
      const heartbeat = setInterval(() => {
        // Only a connection that has lasted resets the back-off, so one that keeps failing at once is not made in a loop.
        if (opened && quietBeats === 0) this.failures = 0;
        if (quietBeats++ > 0) end(lost('the gateway stopped answering'));
        else if (opened) this.send('ping', { id: 'ping' });
      }, this.heartbeatMs);
      this.connection = { socket, end };

      socket.addEventListener('open', () => {
        if (!isCurrent()) return;
        opened = true;
        quietBeats = 0;
        this.listener.changed({ status: 'open' });
      });
      socket.addEventListener('message', ({ data }) => {
        if (!isCurrent()) return;
        quietBeats = 0;
        const frame = parseJson(String(data));
        if (frame) this.listener.received(frame as ServerFrame);
        else end(lost('a frame was not JSON'));
      });
      socket.addEventListener('close', ({ code }) => {
        if (code === CLOSE_CODES.revoked) end(revoked());
        else end(lost(opened ? `closed with code ${code}` : 'it did not open; a proxy must let WebSockets through'));
      });
      // A close always follows. Without a listener, `ws` would throw.
      socket.addEventListener('error', () => {});
    });
  }
}

const lost = (why: string, cause?: unknown): PaddockError =>
  new PaddockError('connection_failed', `The live connection failed: ${why}.`, { cause });

const revoked = (): PaddockError =>
  new PaddockError('unauthenticated', 'Access has ended: the key or sign-in was revoked, or the tenant suspended.', {
    status: 401,
  });
