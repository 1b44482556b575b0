// The reconnecting WebSocket. The live API and devices both use it, each with its own frames and heartbeat.
import { parseJson } from '#protocol';
import { PaddockError } from './error.ts';
import { backoff, pause } from './retry.ts';

/** What we need of a browser's WebSocket, or that of the `ws` package. */
export interface WebSocketLike {
  addEventListener(type: 'open' | 'error', listener: () => void): void;
  addEventListener(type: 'message', listener: (event: { data: unknown }) => void): void;
  addEventListener(type: 'close', listener: (event: { code: number; reason: string }) => void): void;
  send(text: string): void;
  close(): void;
  terminate?(): void;
}

interface SocketHandlers {
  onOpen(): void;
  /** `frame` is undefined if the message was not JSON. */
  onFrame(frame: unknown): void;
  /** Explains a close that came from the other side or from the network. */
  closeError(code: number, reason: string): PaddockError;
  /** Called once, however the connection ends. No handler is called after it. */
  onEnd(): void;
}

/** One WebSocket connection that carries JSON frames. */
export class SocketConnection {
  /** Resolves to the reason why the connection ended. */
  readonly ended: Promise<PaddockError>;
  /** Set by the owner once the connection has proved that it works. That resets the back-off. */
  healthy = false;
  private resolveEnded: ((error: PaddockError) => void) | undefined;

  constructor(
    private readonly socket: WebSocketLike,
    private readonly handlers: SocketHandlers,
  ) {
    this.ended = new Promise((resolve) => (this.resolveEnded = resolve));
    socket.addEventListener('open', () => this.resolveEnded && handlers.onOpen());
    socket.addEventListener('message', ({ data }) => this.resolveEnded && handlers.onFrame(parseJson(String(data))));
    socket.addEventListener('close', ({ code, reason }) => this.end(handlers.closeError(code, reason)));
    // A close always follows an error. Without a listener, `ws` would throw.
    socket.addEventListener('error', () => {});
  }

  /** Must not be called before `onOpen`. Does nothing once the connection has ended. */
  send(event: string, data: object): void {
    if (this.resolveEnded) this.socket.send(JSON.stringify({ event, data }));
  }

  end(error: PaddockError): void {
    if (!this.resolveEnded) return;
    this.resolveEnded(error);
    this.resolveEnded = undefined;
    // A peer that has vanished never finishes the closing handshake, so skip it where the runtime allows.
    if (this.socket.terminate) this.socket.terminate();
    else this.socket.close();
    this.handlers.onEnd();
  }
}

/**
 * Opens a new connection, after a back-off, whenever the last one ends. Resolves once `signal` has aborted and the
 * caller has ended the current connection.
 * @param onLost Gets the cause, and the number of failures before this one since a connection was last healthy.
 */
export async function stayConnected(
  connect: () => SocketConnection | Promise<SocketConnection>,
  onLost: (error: PaddockError, failures: number) => void,
  signal: AbortSignal,
): Promise<void> {
  for (let failures = 0; !signal.aborted; failures++) {
    let error: PaddockError;
    try {
      const connection = await connect();
      error = await connection.ended;
      if (connection.healthy) failures = 0;
    } catch (cause) {
      error = cause instanceof PaddockError ? cause : connectionFailed('it could not be made', cause);
    }
    if (signal.aborted) return;
    onLost(error, failures);
    const askedMs = Number(error.details.retry_after_seconds) * 1000 || 0;
    await pause(askedMs + backoff(failures), signal);
  }
}

export const connectionFailed = (why: string, cause?: unknown): PaddockError =>
  new PaddockError('connection_failed', `The live connection failed: ${why}.`, { cause });
