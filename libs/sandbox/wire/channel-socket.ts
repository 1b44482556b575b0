import { Duplex } from 'node:stream';
import type { Channel } from './channel.ts';
import { Bytes } from './messages.ts';

/** A channel as a stream of bytes, with as much of a TCP socket's interface as an HTTP server needs. */
export class ChannelSocket extends Duplex {
  #idleTimer: NodeJS.Timeout | undefined;
  #ended = false;

  constructor(private readonly channel: Channel) {
    super();
    // After a clean end, bytes may still be waiting to be read. Otherwise `_read` finds the channel closed.
    void channel.closed.then(() => this.#ended && this.destroySoon());
  }

  /** Emits `timeout` after this long without traffic. 0 means never. */
  setTimeout(ms: number): this {
    clearTimeout(this.#idleTimer);
    this.#idleTimer = ms > 0 && !this.destroyed ? setTimeout(() => this.emit('timeout'), ms).unref() : undefined;
    return this;
  }

  destroySoon(): void {
    if (this.readableEnded || this.readableLength === 0) this.end(() => this.destroy());
    else this.once('end', () => this.destroySoon());
  }

  override _read(): void {
    this.channel.receive(Bytes).then(
      (message) => {
        this.#idleTimer?.refresh();
        this.#ended = message.type === 'end';
        this.push(message.type === 'end' ? null : message.bytes);
        if (this.#ended && !this.channel.isOpen) this.destroySoon();
      },
      () => this.destroy(),
    );
  }

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    this.#idleTimer?.refresh();
    void this.channel.sendBytes({ type: 'bytes' }, chunk).then(done);
  }

  override _final(done: () => void): void {
    void this.channel.send({ type: 'end' }).then(done);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearTimeout(this.#idleTimer);
    this.channel.close();
    done(error);
  }
}
