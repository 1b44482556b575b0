import { Duplex, PassThrough } from 'node:stream';
import { connectCommand, NOT_LISTENING, type Command, type Outcome } from '#sandbox';
import { notListening, unavailable } from './pages.ts';

export type RunCommand = (command: Command) => Promise<Outcome>;

/** A connection to a port in a sandbox, with as much of a TCP socket's interface as an HTTP agent needs. */
export class PortSocket extends Duplex {
  readonly #input = new PassThrough();
  readonly #stop = new AbortController();
  #drained: Promise<void> | undefined;
  #onDrained: (() => void) | undefined;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(port: number, run: RunCommand) {
    super({ allowHalfOpen: false });
    // The agent has no listener between two requests.
    this.on('error', () => undefined);
    run({
      ...connectCommand(port),
      stdin: this.#input,
      signal: this.#stop.signal,
      onOutput: (chunk, stream) => {
        if (stream === 'stdout' && !this.push(chunk))
          this.#drained ??= new Promise((resolve) => (this.#onDrained = resolve));
      },
      whenDrained: () => this.#drained,
    }).then(
      (outcome) => {
        if (outcome.kind !== 'exited') this.destroy(unavailable("The session's sandbox or its runner is restarting."));
        else if (outcome.code === NOT_LISTENING) this.destroy(notListening(port));
        else this.push(null);
      },
      (error: Error) => this.destroy(error),
    );
  }

  /** The agent sets this on a socket that it keeps for another request, and closes the socket at the `timeout` event. */
  setTimeout(ms: number): this {
    clearTimeout(this.#idleTimer);
    if (ms > 0 && !this.destroyed) this.#idleTimer = setTimeout(() => this.emit('timeout'), ms).unref();
    return this;
  }

  setKeepAlive(): void {}
  ref(): void {}
  unref(): void {}

  override _read(): void {
    this.#onDrained?.();
    this.#drained = this.#onDrained = undefined;
  }

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    this.#input.write(chunk, () => done());
  }

  override _final(done: () => void): void {
    this.#input.end();
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearTimeout(this.#idleTimer);
    this.#input.destroy();
    this.#stop.abort();
    done(error);
  }
}
