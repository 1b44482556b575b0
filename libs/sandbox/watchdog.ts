import { spawn, type ChildProcessByStdio } from 'node:child_process';
import type { Readable, Writable } from 'node:stream';

/** Milliseconds on the clock that all processes of this machine share and that nobody can set. */
export function monotonicNow(): number {
  return Number(process.hrtime.bigint() / 1000n) / 1000;
}

// Text, so that the same program runs from the TypeScript source and from the build. It reads one deadline a line.
const PROGRAM = `
process.title = 'paddock-watchdog';
let timer;
require('node:readline').createInterface({ input: process.stdin })
  .on('line', (deadline) => {
    clearTimeout(timer);
    const left = Number(deadline) - Number(process.hrtime.bigint()) / 1e6;
    timer = setTimeout(() => process.exit(), Math.min(left, 2 ** 31 - 1));
  })
  .on('close', () => process.exit());
`;

/**
 * A process that kills by ending: at the deadline, when the worker dies, or when it is killed itself. Only it holds the
 * far end of `lifeline`. Each holder reads that until end-of-file, and takes its pid namespace with it. So no process
 * is ever registered, and no pid is signalled.
 */
export class Watchdog {
  readonly #process: ChildProcessByStdio<Writable, Readable, null>;
  readonly #ended: Promise<void>;
  #alive = true;

  constructor(deadline: number) {
    // Detached, because Ctrl-Z stops the worker's whole process group. The path is this very Node, even after an upgrade.
    this.#process = spawn('/proc/self/exe', ['--eval', PROGRAM], {
      cwd: '/',
      env: {},
      detached: true,
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    this.#ended = new Promise((resolve) => {
      const end = (): void => {
        this.#alive = false;
        this.lifeline.destroy();
        resolve();
      };
      this.#process.on('exit', end).on('error', end);
    });
    this.#process.stdin.on('error', () => void this.end());
    this.extend(deadline);
  }

  get alive(): boolean {
    return this.#alive;
  }

  get lifeline(): Readable {
    return this.#process.stdout;
  }

  extend(deadline: number): void {
    if (this.#alive) this.#process.stdin.write(`${deadline}\n`);
  }

  end(): Promise<void> {
    this.#alive = false;
    this.#process.kill('SIGKILL');
    return this.#ended;
  }
}
