import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { freePort, sandboxSettings, scratchDirectory } from '../services/index.ts';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url)).replace(/dist\/$/, '');

/** Most of what a server allocates while it starts stays alive, so an early garbage collection is wasted work. */
const LAZY_GC = ['--single-threaded-gc', '--min-semi-space-size=32', '--max-semi-space-size=32'];
/** Optimising Prisma's query compiler takes longer than a test's server spends in it. */
const PLAIN_WASM = ['--no-wasm-tier-up', '--no-wasm-dynamic-tiering'];

/** The environment of a server whose password hashes are cheap. */
export const CHEAP_PASSWORDS = { NODE_OPTIONS: `--require ${JSON.stringify(join(ROOT, 'scripts/cheap-scrypt.cjs'))}` };

export type ServerName = 'gateway' | 'worker' | 'runner';

export const mainOf = (name: ServerName | 'cli'): string => join(ROOT, 'dist/apps', name, 'main.js');

/** A gateway, a worker or a runner, as a child process that gets only the given environment. It is killed when this process ends. */
export class TestServer {
  private child: ChildProcess | undefined;
  private port: number | undefined;
  private readonly log = join(scratchDirectory(), 'log');
  /** The offset in the log at which `output` begins. */
  private outputStart = 0;
  /** A command that runs the server, whose own command line follows it. */
  wrapper: string[] = [];

  /** @param longLived Turns on V8's optimiser, which costs more time than it saves in a server that runs for seconds. */
  constructor(
    readonly name: ServerName,
    readonly environment: Record<string, string>,
    private readonly longLived = false,
  ) {
    writeFileSync(this.log, '');
  }

  get pid(): number | undefined {
    return this.child?.pid;
  }

  get url(): string {
    return `http://127.0.0.1:${this.port}`;
  }

  get running(): boolean {
    return this.child?.exitCode === null && this.child.signalCode === null;
  }

  /** The signal that ended it, or else its exit code. */
  get end(): string {
    return String(this.child?.signalCode ?? this.child?.exitCode);
  }

  /** What the server has printed, across restarts. Assigning an empty string clears it. */
  get output(): string {
    return readFileSync(this.log).subarray(this.outputStart).toString();
  }

  set output(_empty: '') {
    this.outputStart = statSync(this.log).size;
  }

  get errors(): string[] {
    return this.output.split('\n').filter((line) => line.startsWith('{"level":"error"') || /^\w*Error\b/.test(line));
  }

  /** The id under which a worker registered at its last start. */
  get workerId(): string | undefined {
    return [...readFileSync(this.log, 'utf8').matchAll(/"workerId":"(\w+)"/g)].at(-1)?.[1];
  }

  /** The id under which a runner has registered. */
  get runnerId(): string | undefined {
    return [...readFileSync(this.log, 'utf8').matchAll(/"runnerId":"(\w+)"/g)].at(-1)?.[1];
  }

  async reservePort(): Promise<number> {
    return (this.port ??= await freePort());
  }

  /** A server that is started again keeps its port. */
  async start(): Promise<this> {
    const port = String(await this.reservePort());
    const env = {
      PATH: process.env.PATH,
      PORT: port,
      PADDOCK_WORKER_PORT: port,
      PADDOCK_RUNNER_PORT: port,
      ...sandboxSettings(),
      ...this.environment,
    };
    const flags = process.env.PADDOCK_TEST_QUICK_START
      ? [...LAZY_GC, ...PLAIN_WASM, this.longLived ? '--opt' : '--no-opt']
      : [];
    const log = openSync(this.log, 'a');
    const command = [...this.wrapper, process.execPath, ...flags, mainOf(this.name)];
    const child = spawn('setpriv', ['--pdeathsig', 'KILL', ...command], {
      env,
      stdio: ['ignore', log, log, 'ipc'],
    });
    closeSync(log);
    this.child = child;
    const exitCode = once(child, 'exit').then(() => child.exitCode);
    const ready = await Promise.race([once(child, 'message') as Promise<[{ port: number }]>, exitCode]);
    if (!Array.isArray(ready)) throw new Error(`The ${this.name} exited with ${ready}.\n${this.output}`);
    this.port = ready[0].port;
    child.unref();
    child.channel?.unref();
    return this;
  }

  signal(signal: NodeJS.Signals): void {
    this.child?.kill(signal);
  }

  /** Resolves to the exit code, or to null if the signal killed the server. */
  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null> {
    const { child } = this;
    if (child && this.running) {
      child.ref();
      child.kill(signal);
      await once(child, 'exit');
    }
    return child?.exitCode ?? null;
  }

  async kill(): Promise<void> {
    await this.stop('SIGKILL');
  }

  async killAndReplace(): Promise<void> {
    await this.kill();
    await this.start();
  }
}
