import type { WebSocket } from 'ws';
import { sendTerminalFrame } from './frames.ts';

/** How far the output may be ahead of the screen. More would delay the effect of Ctrl-C. */
const WINDOW_BYTES = 128 * 1024;

/** Sends output no faster than the client shows it. A browser reads a socket without limit, so the client has to say. */
export class TerminalOutput {
  #unshown = 0;
  /** Counted too, since a client could acknowledge what it has not read. */
  #unwritten = 0;
  #resume: (() => void) | undefined;

  constructor(private readonly socket: WebSocket) {}

  send(bytes: Buffer): void {
    this.#unshown += bytes.length;
    this.#unwritten += bytes.length;
    sendTerminalFrame(this.socket, { event: 'output', data: { bytes: bytes.toString('base64') } }, () => {
      this.#unwritten -= bytes.length;
      if (this.#hasRoom) this.#resume?.();
    });
  }

  acknowledge(count: number): void {
    this.#unshown = Math.max(0, this.#unshown - count);
    if (this.#hasRoom) this.#resume?.();
  }

  whenDrained(): Promise<void> | undefined {
    return this.#hasRoom ? undefined : new Promise((resolve) => (this.#resume = resolve));
  }

  get #hasRoom(): boolean {
    return Math.max(this.#unshown, this.#unwritten) < WINDOW_BYTES;
  }
}
