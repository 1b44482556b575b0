import {
  TERMINAL_INPUT_BYTES,
  type FromTerminal,
  type TerminalEnd,
  type TerminalSize,
  type ToTerminal,
} from '#protocol';
import { errorFrom, PaddockError } from './error.ts';
import { connectionFailed, SocketConnection, type WebSocketLike } from './socket.ts';

export interface TerminalOptions extends TerminalSize {
  /** If it returns a promise, the bytes count as shown when that resolves, and the shell waits for a slow screen. */
  onOutput(this: void, bytes: Uint8Array): void | Promise<void>;
  /** Needed where there is no global one, as in Node 20. */
  WebSocket?: new (url: string) => WebSocketLike;
}

/** A shell in a session's sandbox. It ends with its connection, and is not resumed. */
export interface Terminal {
  readonly id: string;
  readonly readOnly: boolean;
  /** Never rejects. */
  readonly closed: Promise<TerminalEnd>;
  write(keys: string | Uint8Array): void;
  resize(size: TerminalSize): void;
  close(): void;
}

const DISCONNECTED: TerminalEnd = { reason: 'disconnected', message: 'The connection has ended.', exit_code: null };

/** Resolves when the shell is running. */
export function connectTerminal(url: string, sessionId: string, options: TerminalOptions): Promise<Terminal> {
  const { columns, rows, onOutput, WebSocket = (globalThis as Partial<TerminalOptions>).WebSocket } = options;
  if (!WebSocket) throw connectionFailed('this runtime has no WebSocket, so pass the one of the package ws');
  return new Promise((resolve, reject) => {
    let end = DISCONNECTED;
    const send = ({ event, data }: ToTerminal): void => connection.send(event, data);
    const close = (): void => connection.end(new PaddockError('unavailable', end.message));

    function write(keys: string | Uint8Array): void {
      const all = typeof keys === 'string' ? new TextEncoder().encode(keys) : keys;
      for (let at = 0; at < all.length; at += TERMINAL_INPUT_BYTES) {
        const piece = Array.from(all.subarray(at, at + TERMINAL_INPUT_BYTES), (byte) => String.fromCharCode(byte));
        send({ event: 'input', data: { bytes: btoa(piece.join('')) } });
      }
    }

    async function show(base64: string): Promise<void> {
      const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
      await onOutput(bytes);
      send({ event: 'ack', data: { count: bytes.length } });
    }

    function onFrame({ event, data }: FromTerminal): void {
      if (event === 'output') show(data.bytes).catch(close);
      if (event === 'error') connection.end(errorFrom(data.error));
      if (event === 'closed') {
        end = data;
        close();
      }
      if (event !== 'opened') return;
      const resize: Terminal['resize'] = (size) =>
        send({ event: 'resize', data: { columns: size.columns, rows: size.rows } });
      const closed = connection.ended.then(() => end);
      resolve({ id: data.terminal_id, readOnly: data.read_only, closed, write, resize, close });
    }

    const connection = new SocketConnection(new WebSocket(url), {
      onOpen: () => connection.send('open', { session_id: sessionId, columns, rows }),
      onFrame: (frame) => (frame ? onFrame(frame as FromTerminal) : close()),
      closeError: (code) => connectionFailed(`closed with code ${code}; a proxy must let WebSockets through`),
      onEnd: () => undefined,
    });
    void connection.ended.then(reject);
  });
}
