import { once } from 'node:events';
import fs from 'node:fs';
import type { Socket } from 'node:net';
import { Readable, type Writable } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { storableText } from '#protocol';
import type { Command, OutputStream } from '../base/sandbox.ts';
import { openPipe } from './pipes.ts';

/** Past this much output a command is read with pauses, so that a flood does not occupy the runner. */
const FULL_SPEED_BYTES = 32 * 1024 * 1024;
const MAX_STATUS_CHARS = 4096;
/** How long a pipe that is still open may be silent before its output counts as complete. */
const SILENCE_MS = 200;
/** The same, if a process in the sandbox has yet to copy that output, and may be waiting for its turn. */
const COPIED_SILENCE_MS = 3000;
/** The code of a command whose shell was killed before it could report. */
const KILLED = 137;

export const pipesOf = (script: string): string[] => [0, 1, 2, 3].map((descriptor) => `${script}.${descriptor}`);

function feed(input: Writable, stdin: Command['stdin']): void {
  const end = (): void => void input.end();
  if (!(stdin instanceof Readable)) return void input.end(stdin);
  if (stdin.destroyed) return end();
  stdin.once('close', end).pipe(input);
  input.once('close', () => stdin.off('close', end));
}

/** The runner's ends of one command's pipes. init.ts says what comes through them. None of it is trusted. */
export class Execution {
  /** Resolves once the command's processes can be found, and so be killed. */
  readonly started: Promise<void>;
  /** Resolves when the program has exited, with the names of the processes that it has left. */
  readonly exited: Promise<{ code: number; left: string[] }>;
  /** Resolves when those have ended too. */
  readonly ended: Promise<unknown>;
  /** False if the shell that waits for the program was killed before it could report. */
  isWatched = true;
  onOutput: Command['onOutput'];
  readonly #whenDrained: Command['whenDrained'];
  readonly #sockets: Socket[] = [];
  readonly #outputs: Socket[];
  readonly #silenceMs: number;
  #bytes = 0;

  constructor(
    private readonly script: string,
    { stdin, onOutput, whenDrained }: Command,
    isCopied: boolean,
  ) {
    this.#silenceMs = isCopied ? COPIED_SILENCE_MS : SILENCE_MS;
    this.onOutput = onOutput;
    this.#whenDrained = whenDrained;
    try {
      for (const [index, path] of pipesOf(script).entries())
        this.#sockets.push(openPipe(path, index ? 'read' : 'write'));
    } catch (error) {
      this.close();
      throw error;
    }
    const [input, stdout, stderr, status] = this.#sockets as [Socket, Socket, Socket, Socket];
    this.#outputs = [this.#read(stdout, 'stdout'), this.#read(stderr, 'stderr')];
    this.ended = new Promise((resolve) => status.once('close', resolve));
    // The input is closed only once the command has it open, or what was written would be lost.
    this.started = new Promise<void>((resolve) => status.once('data', () => resolve(feed(input, stdin))));
    this.exited = new Promise((resolve) => {
      let [text, hasReported] = ['', false];
      status.on('data', (chunk: Buffer) => {
        if (text.length < MAX_STATUS_CHARS) text += String(chunk);
        const [, code, names] = /^started\nexited (\d{1,3})(.*)\n/.exec(text) ?? [];
        const left = names?.split('/').slice(1, 51) ?? [];
        hasReported ||= code !== undefined;
        if (code)
          resolve({ code: Math.min(Number(code), 255), left: left.map((name) => storableText(name.slice(0, 32))) });
      });
      status.once('close', () => {
        this.isWatched = hasReported;
        resolve({ code: KILLED, left: [] });
      });
    });
  }

  /** Resolves when the output has been read. A process that is not the command's may keep a pipe open, so silence will do. */
  async drained(signal: AbortSignal): Promise<void> {
    for (const socket of this.#outputs) {
      for (let before = -1; !socket.closed && !signal.aborted && (before < this.#bytes || socket.isPaused());) {
        before = this.#bytes;
        await once(socket, 'close', { signal: AbortSignal.timeout(this.#silenceMs) }).catch(() => undefined);
        // A runner that was held up has yet to read what came meanwhile.
        if (!socket.closed) await new Promise(setImmediate);
      }
    }
  }

  close(): void {
    for (const socket of this.#sockets) socket.destroy();
    try {
      // Handing these to the thread pool would cost more than doing them.
      for (const path of [this.script, ...pipesOf(this.script)]) fs.unlinkSync(path);
    } catch {
      // What is left goes with the container's bundle.
    }
  }

  #read(socket: Socket, stream: OutputStream): Socket {
    return socket.on('data', (chunk: Buffer) => {
      this.onOutput?.(chunk, stream);
      this.#bytes += chunk.length;
      const paused = this.#whenDrained?.() ?? (this.#bytes > FULL_SPEED_BYTES ? delay(1) : undefined);
      if (!paused) return;
      socket.pause();
      void paused.then(() => socket.resume());
    });
  }
}
