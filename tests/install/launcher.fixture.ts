import { execFileSync, spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, scratchDirectory } from '#testing';

function readProcess(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

export const isAlive = (pid: number): boolean => /\) [^ZX] /.test(readProcess(pid, 'stat'));

function family(pid: number): number[] {
  const children = readProcess(pid, `task/${pid}/children`).split(' ').filter(Boolean).map(Number);
  return [pid, ...children.flatMap(family)];
}

/** A command in a terminal of its own, with nothing of the test's environment but PATH. It ends if Jest does. */
export class Launch {
  static readonly #all = new Set<Launch>();
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #environment: { PATH: string | undefined; HOME: string };
  readonly pid: number;
  readonly exitCode: Promise<number | null>;
  output = '';

  constructor(
    command: string[],
    readonly dataDirectory: string,
    variables: Record<string, string> = {},
  ) {
    this.#environment = { PATH: process.env.PATH, HOME: scratchDirectory() };
    const own = { PORT: '0', PADDOCK_DATA_DIR: dataDirectory, npm_config_update_notifier: 'false' };
    this.#child = spawn('setpriv', ['--pdeathsig', 'TERM', ...command], {
      detached: true,
      env: { ...this.#environment, ...own, ...variables },
    });
    if (this.#child.pid === undefined) throw new Error(`Cannot run ${command.join(' ')}`);
    this.pid = this.#child.pid;
    for (const stream of [this.#child.stdout, this.#child.stderr]) {
      stream.setEncoding('utf8').on('data', (text: string) => (this.output += text));
    }
    this.exitCode = once(this.#child, 'close').then(() => this.#child.exitCode);
    Launch.#all.add(this);
    void this.exitCode.then(() => Launch.#all.delete(this));
  }

  static async endAll(): Promise<void> {
    await Promise.all([...Launch.#all].map((launch) => launch.interrupt()));
  }

  /** Resolves once `paddock start` has printed its banner. */
  async running(): Promise<this> {
    await eventually(() => this.output.includes('Ctrl-C stops') || !Launch.#all.has(this));
    if (!Launch.#all.has(this)) throw new Error(`It ended instead of running:\n${this.output}`);
    return this;
  }

  /** Resolves once it has printed this. */
  prints(text: string): Promise<void> {
    return eventually(() => this.output.includes(text));
  }

  /** Pastes the whole line of its output that has these words into another terminal. */
  pasteLine(words: string): string {
    const line = this.output.split('\n').find((text) => text.startsWith('  ') && text.includes(words)) ?? 'false';
    return execFileSync('sh', ['-c', line], { cwd: '/', env: this.#environment, encoding: 'utf8' });
  }

  /** Ctrl-C, which a terminal sends to the whole process group. */
  interrupt(): Promise<number | null> {
    process.kill(-this.pid, 'SIGINT');
    return this.exitCode;
  }

  /** It and all its descendants. */
  processes(): number[] {
    return family(this.pid);
  }

  find(commandLine: RegExp): number | undefined {
    return this.processes().find((pid) => commandLine.test(readProcess(pid, 'cmdline')));
  }

  /** Pastes the banner's command into another terminal in another folder, with these words in place of `run …`. */
  paste(words: string): string {
    const [, command] = /^ +(.*) run "[^"]*"$/m.exec(this.output) ?? [];
    return execFileSync('sh', ['-c', `${command} ${words}`], { cwd: '/', env: this.#environment, encoding: 'utf8' });
  }

  get local(): { url: string; admin_key: string; operator_key: string } {
    const path = join(this.dataDirectory, 'local.json');
    if (!existsSync(path)) throw new Error(`There is no ${path}:\n${this.output}`);
    return JSON.parse(readFileSync(path, 'utf8'));
  }

  async call<Reply>(path: string, body?: object, key = this.local.admin_key): Promise<Reply> {
    const reply = await fetch(this.local.url + path, {
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
      headers: { 'x-api-key': key, 'content-type': 'application/json' },
    });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`${path} answered ${reply.status} ${text}`);
    return JSON.parse(text);
  }

  /** Starts the demo's tour, which runs until its approval. */
  beginTour(): Promise<Run> {
    return this.call('/v1/runs', { goal: 'Show me around', wait: true });
  }

  /** Allows what the run asks for, and returns it as it ended. */
  async finishTour({ id }: Run): Promise<Run> {
    const { data } = await this.call<{ data: { id: string }[] }>('/v1/approvals?status=pending');
    for (const approval of data) await this.call(`/v1/approvals/${approval.id}/decision`, { decision: 'allow' });
    const read = () => this.call<Run>(`/v1/runs/${id}`);
    await eventually(async () => !['running', 'waiting'].includes((await read()).status));
    return read();
  }
}

interface Run {
  id: string;
  status: string;
}
