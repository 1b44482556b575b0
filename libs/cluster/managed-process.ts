import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { createInterface } from 'node:readline';

const KEPT_LINES = 20;

export interface ManagedProcessOptions extends Pick<SpawnOptions, 'env' | 'uid' | 'gid'> {
  /** What the kernel sends to the program if this process dies, however it dies. */
  orphanSignal: 'INT' | 'KILL';
  /** Its descriptor 3: one of ours, or a message channel. */
  extra?: number | 'ipc';
  onLine?: (line: string) => void;
}

/**
 * A program that cannot outlive this process. It has a process group of its own, so that Ctrl-C reaches only us, and
 * we choose the order in which things stop.
 */
export class ManagedProcess {
  readonly child: ChildProcess;
  /** Says how it ended. Never rejects. */
  readonly ended: Promise<string>;
  readonly #lines: string[] = [];
  readonly #listeners = new Set<(line: string) => void>();

  constructor(program: string, args: string[], { orphanSignal, extra, onLine, ...options }: ManagedProcessOptions) {
    this.child = spawn('setpriv', ['--pdeathsig', orphanSignal, program, ...args], {
      ...options,
      cwd: '/',
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe', extra ?? 'ignore'],
    });
    if (onLine) this.#listeners.add(onLine);
    for (const input of [this.child.stdout, this.child.stderr]) {
      if (input) createInterface({ input }).on('line', (line) => this.#onLine(line));
    }
    this.ended = new Promise((resolve) => {
      this.child.on('error', (error) => resolve(`could not be run (${error.message})`));
      this.child.once('exit', (code, signal) => {
        const end = () => resolve(signal ? `was killed by ${signal}` : `exited with code ${code}`);
        // Its last words are worth a wait, but a process that it left behind may hold the pipes open.
        const timer = setTimeout(end, 1000);
        this.child.once('close', () => {
          clearTimeout(timer);
          end();
        });
      });
    });
  }

  /** The last lines that it printed. */
  get output(): string {
    return this.#lines.join('\n');
  }

  /** True once it prints the text, false if it ends first. */
  prints(text: string): Promise<boolean> {
    return new Promise((resolve) => {
      this.#listeners.add((line) => {
        if (line.includes(text)) resolve(true);
      });
      void this.ended.then(() => resolve(false));
    });
  }

  /** Asks it to end, and kills it if it has not within the time. */
  async stop(signal: NodeJS.Signals, seconds = 30): Promise<void> {
    this.child.kill(signal);
    const timer = setTimeout(() => this.child.kill('SIGKILL'), seconds * 1000);
    await this.ended;
    clearTimeout(timer);
  }

  #onLine(line: string): void {
    if (this.#lines.push(line) > KEPT_LINES) this.#lines.shift();
    for (const listener of this.#listeners) listener(line);
  }
}
