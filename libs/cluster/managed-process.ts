import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { createInterface } from 'node:readline';

const KEPT_LINES = 20;

export interface ManagedProcessOptions extends Pick<SpawnOptions, 'env' | 'uid' | 'gid'> {
  /** What the kernel sends to the program if this process dies, however it dies. */
  orphanSignal: 'INT' | 'KILL';
  /** The program's descriptor 3: one of this process's descriptors, or an IPC channel. */
  extra?: number | 'ipc';
  onLine?: (line: string) => void;
}

/**
 * A program that cannot outlive this process. It has its own process group, so that Ctrl-C reaches only this process,
 * which then chooses the order in which programs stop.
 */
export class ManagedProcess {
  readonly child: ChildProcess;
  /** Resolves to a description of how the program ended. It never rejects. */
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
        // Wait for the last output, but only briefly: a process that the program left behind may hold the pipes open.
        const timer = setTimeout(end, 1000);
        this.child.once('close', () => {
          clearTimeout(timer);
          end();
        });
      });
    });
  }

  /** The last lines that the program printed. */
  get output(): string {
    return this.#lines.join('\n');
  }

  /** Resolves to true when the program prints the text, or to false if it ends first. */
  prints(text: string): Promise<boolean> {
    return new Promise((resolve) => {
      this.#listeners.add((line) => {
        if (line.includes(text)) resolve(true);
      });
      void this.ended.then(() => resolve(false));
    });
  }

  /** Sends the signal, and kills the program if it has not ended after `seconds`. */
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
