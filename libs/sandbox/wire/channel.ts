import type { z } from 'zod';
import { messageOf, shorten } from '#protocol';

/** A sender waits once this many of its bytes are unread. */
export const WINDOW_BYTES = 256 * 1024;
/** Bulk data is sent in pieces of this size, so that one channel cannot hold up the others of its link. */
export const PIECE_BYTES = 64 * 1024;

/** A JSON object. Its `bytes` travel beside the JSON, as they are. */
export type Message = Record<string, unknown> & { bytes?: Buffer };

/** The channel closed before its last message. Its link may have broken, so the other side can be asked again. */
export class ChannelLost extends Error {
  constructor() {
    super('The connection to the runner was lost');
  }
}

/** One side could not do what it was asked, or broke the protocol. */
export class ProtocolError extends Error {}

export interface Sent {
  size: number;
  /** Set if the socket is behind. It resolves when the socket has taken the message. */
  flushed: Promise<void> | undefined;
}

/** What a channel needs of its link. */
export interface ChannelTransport {
  send(message: Message): Sent;
  grant(bytes: number): void;
  close(problem?: string): void;
}

/** An ordered stream of messages in each direction, with back-pressure. A link carries many of them. */
export class Channel {
  /** Resolves when either side has closed it, or its link has broken. Messages that arrived before that can still be read. */
  readonly closed: Promise<void>;
  /** Why the other side closed it, if something was wrong. */
  problem: string | undefined;
  #open = true;
  #credit = WINDOW_BYTES;
  #consumed = 0;
  #unread = 0;
  readonly #inbox: { message: Message; size: number }[] = [];
  #waiters: (() => void)[] = [];
  #onClosed!: () => void;

  constructor(private readonly transport: ChannelTransport) {
    this.closed = new Promise((resolve) => (this.#onClosed = resolve));
  }

  get isOpen(): boolean {
    return this.#open;
  }

  /** Sends at once, and resolves when there is room for more. On a closed channel it does nothing. */
  async send(message: Message): Promise<void> {
    if (!this.#open) return;
    const { size, flushed } = this.transport.send(message);
    this.#credit -= size;
    await flushed;
    while (this.#open && this.#credit <= 0) await this.#change();
  }

  /** Sends `bytes` in pieces, each with the fields of `message`. */
  async sendBytes(message: Message, bytes: Uint8Array): Promise<void> {
    const whole = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    for (let at = 0; at < whole.length && this.#open; at += PIECE_BYTES)
      await this.send({ ...message, bytes: whole.subarray(at, at + PIECE_BYTES) });
  }

  /** Resolves to the next message, unchecked, or to null if there are no more. */
  async next(): Promise<Message | null> {
    while (this.#open && this.#inbox.length === 0) await this.#change();
    const first = this.#inbox.shift();
    if (!first) return null;
    this.#consumed += first.size;
    if (this.#open && this.#consumed >= WINDOW_BYTES / 2) {
      this.transport.grant(this.#consumed);
      this.#unread -= this.#consumed;
      this.#consumed = 0;
    }
    return first.message;
  }

  /** Resolves to the next message. One that `schema` refuses closes the channel, and tells the other side why. */
  async receive<T>(schema: z.ZodType<T>): Promise<T> {
    const message = await this.next();
    if (!message) throw this.problem === undefined ? new ChannelLost() : new ProtocolError(this.problem);
    const { success, data, error } = schema.safeParse(message);
    if (success) return data;
    const [issue] = error.issues;
    const problem = shorten(`Malformed message: ${issue?.path.join('.')}: ${issue?.message}`, 500);
    this.close(problem);
    throw new ProtocolError(problem);
  }

  /** @param problem The other side's `receive` rejects with its message. */
  close(problem?: unknown): void {
    if (this.#open) this.transport.close(problem === undefined ? undefined : shorten(messageOf(problem), 1900));
    this.#inbox.length = 0;
    this.onClose();
  }

  // The link calls the methods below.

  /** Returns how many bytes the other side has sent without being granted them back. */
  onMessage(message: Message, size: number): number {
    this.#inbox.push({ message, size });
    this.#wake();
    return (this.#unread += size);
  }

  onGrant(bytes: number): void {
    this.#credit += bytes;
    this.#wake();
  }

  onClose(problem?: string): void {
    this.problem ??= problem;
    this.#open = false;
    this.#onClosed();
    this.#wake();
  }

  #change(): Promise<void> {
    return new Promise((resolve) => this.#waiters.push(resolve));
  }

  #wake(): void {
    for (const resolve of this.#waiters.splice(0)) resolve();
  }
}

/** Passes messages between two channels, each no faster than the other side reads, until one closes. */
export async function relay(a: Channel, b: Channel): Promise<void> {
  const pump = async (from: Channel, to: Channel): Promise<void> => {
    for (let message; (message = await from.next());) await to.send(message);
    to.close(from.problem);
  };
  await Promise.all([pump(a, b), pump(b, a)]);
}
