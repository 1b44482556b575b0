import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync, readFileSync, readlinkSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { freePort, scratchDirectory } from '../services/index.ts';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url)).replace(/dist\/$/, '');

/** Most of what a server allocates while starting lives on, so collecting early is wasted work. */
const LAZY_GC = ['--single-threaded-gc', '--min-semi-space-size=32', '--max-semi-space-size=32'];

/** A program's entry point: under Jest, that of its bundle. */
export const mainOf = (name: 'gateway' | 'worker' | 'cli'): string =>
  join(process.env.PADDOCK_TEST_BUNDLES ?? `${ROOT}dist/apps`, name, 'main.js');

/** A running server, as one test file leaves it to the next. */
export interface KeptServer {
  pid: number;
  port: number;
  log: string;
}

/** A built gateway or worker, as a process of its own with nothing but the given environment. It dies with ours. */
export class TestServer {
  pid: number | undefined;
  private port: number | undefined;
  private readonly log: string;
  /** How much of the log is no longer part of `output`. */
  private forgotten = 0;
  private exitCode: Promise<number | null> | undefined;

  constructor(
    private readonly name: 'gateway' | 'worker',
    private readonly environment: Record<string, string>,
    kept?: KeptServer,
  ) {
    this.pid = kept?.pid;
    this.port = kept?.port;
    this.log = kept?.log ?? join(realpathSync(scratchDirectory()), 'log');
    if (kept) this.output = '';
    else writeFileSync(this.log, '');
  }

  get url(): string {
    return `http://127.0.0.1:${this.port}`;
  }

  /** All that it has printed, across restarts, since this was last set. */
  get output(): string {
    return readFileSync(this.log).subarray(this.forgotten).toString();
  }

  set output(_nothing: '') {
    this.forgotten = readFileSync(this.log).length;
  }

  /** As a worker names itself in the database. */
  get workerId(): string | undefined {
    return [...readFileSync(this.log, 'utf8').matchAll(/"workerId":"(\w+)"/g)].at(-1)?.[1];
  }

  get errors(): string[] {
    return this.output.split('\n').filter((line) => line.startsWith('{"level":"error"') || /^\w*Error\b/.test(line));
  }

  /** Null unless it is running. */
  get kept(): KeptServer | null {
    const { pid, port, log } = this;
    return pid && port && this.running ? { pid, port, log } : null;
  }

  /** The id of a process that has ended may come to be another's, so it must also be writing to our log. */
  private get running(): boolean {
    try {
      return readlinkSync(`/proc/${this.pid}/fd/1`) === this.log;
    } catch {
      return false;
    }
  }

  /** It comes back on the port that it had. In the few seconds of most, V8's optimiser would not earn back its time. */
  async start({ lasting = false } = {}): Promise<this> {
    const port = String(this.port ?? (await freePort()));
    const env = { PATH: process.env.PATH, PORT: port, PADDOCK_WORKER_PORT: port, ...this.environment };
    const flags = process.env.PADDOCK_TEST_BUNDLES ? [...LAZY_GC, lasting ? '--opt' : '--no-opt'] : [];
    const log = openSync(this.log, 'a');
    const child = spawn('setpriv', ['--pdeathsig', 'KILL', process.execPath, ...flags, mainOf(this.name)], {
      env,
      stdio: ['ignore', log, log, 'ipc'],
    });
    closeSync(log);
    this.pid = child.pid;
    const exitCode = once(child, 'exit').then(() => child.exitCode);
    this.exitCode = exitCode;
    const ready = await Promise.race([once(child, 'message') as Promise<[{ port: number }]>, exitCode]);
    if (!Array.isArray(ready)) throw new Error(`The ${this.name} exited with ${ready}.\n${this.output}`);
    this.port = ready[0].port;
    child.unref();
    child.channel?.unref();
    return this;
  }

  signal(signal: NodeJS.Signals): void {
    if (this.running && this.pid) process.kill(this.pid, signal);
  }

  /** Resolves to the exit code, which is not known of a server that another test file started. */
  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null> {
    const { pid, running } = this;
    this.signal(signal);
    // Its port is free only once all its threads have ended, which is when it can be reaped.
    if (running) while (existsSync(`/proc/${pid}`)) await sleep(5);
    return this.exitCode ?? null;
  }

  async kill(): Promise<void> {
    await this.stop('SIGKILL');
  }

  async killAndReplace(): Promise<void> {
    await this.kill();
    await this.start();
  }
}
