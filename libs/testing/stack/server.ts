import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url)).replace(/dist\/$/, '');

/** A built gateway or worker, as a process of its own with nothing but the given environment. */
export class TestServer {
  /** All that it has printed, across restarts. */
  output = '';
  /** As a worker names itself in the database. */
  workerId: string | undefined;
  private port: number | undefined;
  private child: ChildProcess | undefined;
  private exited: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly name: 'gateway' | 'worker',
    private readonly environment: Record<string, string>,
  ) {}

  get url(): string {
    return `http://127.0.0.1:${this.port}`;
  }

  get pid(): number | undefined {
    return this.child?.pid;
  }

  get errors(): string[] {
    return this.output.split('\n').filter((line) => line.startsWith('{"level":"error"') || /^\w*Error\b/.test(line));
  }

  /** It comes back on the port that it had. */
  async start(): Promise<this> {
    const port = String(this.port ?? 0);
    const env = { PATH: process.env.PATH, PORT: port, PADDOCK_WORKER_PORT: port, ...this.environment };
    const child = spawn(process.execPath, [`${ROOT}dist/apps/${this.name}/main.js`], {
      env,
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    });
    this.child = child;
    this.exited = once(child, 'exit');
    for (const stream of [child.stdout, child.stderr])
      stream?.setEncoding('utf8').on('data', (text: string) => {
        this.output += text;
        this.workerId = /"workerId":"(\w+)"/.exec(text)?.[1] ?? this.workerId;
      });
    this.port = await new Promise<number>((resolve, reject) => {
      child.once('message', (ready: { port: number }) => resolve(ready.port));
      child.once('close', (code) => reject(new Error(`The ${this.name} exited with ${code}.\n${this.output}`)));
    });
    return this;
  }

  signal(signal: NodeJS.Signals): void {
    this.child?.kill(signal);
  }

  /** Resolves to the exit code. */
  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null> {
    this.signal(signal);
    await this.exited;
    return this.child?.exitCode ?? null;
  }

  async kill(): Promise<void> {
    await this.stop('SIGKILL');
  }

  async killAndReplace(): Promise<void> {
    await this.kill();
    await this.start();
  }
}
