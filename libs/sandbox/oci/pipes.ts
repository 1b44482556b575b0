import fs from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { onHost } from '../base/host-command.ts';

const BATCH = 256;
const { O_NONBLOCK, O_RDONLY, O_RDWR } = fs.constants;

/**
 * Named pipes, which a shell can open, and which unlike sockets can be opened again as /dev/stdout. Node cannot make
 * one, so they are made ahead, in batches. Each is used once.
 */
export class Pipes {
  readonly #spare: string[] = [];
  #made = 0;
  #making: Promise<void> | undefined;

  constructor(private readonly folder: string) {}

  /** Moves a new pipe to each of these paths. */
  async take(paths: string[]): Promise<void> {
    while (this.#spare.length < paths.length) await this.#makeMore();
    for (const path of paths) fs.renameSync(this.#spare.pop() ?? '', path);
    // Whoever finds none left gets the failure.
    if (this.#spare.length < BATCH / 4) this.#makeMore().catch(() => undefined);
  }

  #makeMore(): Promise<void> {
    const make = async (): Promise<void> => {
      const names = Array.from({ length: BATCH }, () => String(this.#made++));
      await onHost('cd "$1"; shift; exec mkfifo -m 666 "$@"', [this.folder, ...names]);
      this.#spare.push(...names.map((name) => join(this.folder, name)));
    };
    return (this.#making ??= make().finally(() => (this.#making = undefined)));
  }
}

/** A pipe for reading ends only once a writer has come and gone. One for writing is opened both ways, so as not to wait for a reader. */
export function openPipe(path: string, use: 'read' | 'write'): Socket {
  const readable = use === 'read';
  const fd = fs.openSync(path, O_NONBLOCK | (readable ? O_RDONLY : O_RDWR));
  const socket = new Socket({ fd, readable, writable: !readable });
  return socket.on('error', () => socket.destroy());
}
