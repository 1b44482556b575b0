import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { createServer, Socket, type Server } from 'node:net';
import type { Host } from './host.ts';
import { coverInherited } from './inherited.ts';
import { ProcessGroup } from './process-group.ts';
import { ENTER } from './recipe.ts';
import { CHANNELS, starterProgram } from './starter-program.ts';

/** The kernel's numbers for them. */
const RESOURCES = { fileBytes: 1, coreBytes: 4, processes: 6 };

/** What the kernel answers to a fork into a pid namespace that has ended. */
const NO_NAMESPACE = 'fork: Cannot allocate memory';

export type ResourceLimits = Partial<Record<keyof typeof RESOURCES, number>>;

interface Answer {
  value: number;
  handles: unknown[];
}

const closing = (socket: Socket): Promise<unknown> =>
  socket.closed ? Promise.resolve() : new Promise((resolve) => socket.once('close', resolve));

/**
 * A small process in a holder's namespaces that starts its commands. A fork of the runner itself would stop every
 * tenant's work for some ten milliseconds a command.
 *
 * It runs as the tenant. Only its children are in the holder's pid namespace, so no command can see it, and the pids
 * that it reports are the host's.
 */
export class Starter {
  /** Resolves with why, unless it was killed or its holder had ended. */
  readonly ended: Promise<Error | undefined>;
  readonly #process: ChildProcess;
  /** Answers come in the order of their orders. */
  readonly #waiting: ((answer?: Answer) => void)[] = [];
  #handles: unknown[] = [];
  #complaint = '';
  #alive = true;

  /** @param holder Its folder under /proc, and its user. */
  constructor(host: Host, holder: { cwd: string; uid: number | undefined }, cgroupEntrances: number[]) {
    const program = starterProgram(host.architecture, cgroupEntrances.length);
    this.#process = spawn(host.nsenter, [...ENTER, host.perl, '-e', program], {
      ...holder,
      gid: holder.uid,
      env: {},
      detached: true,
      stdio: coverInherited(['ignore', 'ignore', 'pipe', 'ipc', 'ignore', 'ignore', ...cgroupEntrances]),
    });
    this.#process.stderr?.on('data', (chunk: Buffer) => (this.#complaint += chunk.toString()));
    this.#process.on('error', (error) => (this.#complaint ||= error.message));
    this.#process.on('message', (message, handle) => {
      if (typeof message === 'number') this.#waiting.shift()?.({ value: message, handles: this.#handles.splice(0) });
      else this.#handles.push(handle instanceof Socket ? handle.on('error', () => handle.destroy()) : handle);
    });
    this.ended = new Promise((resolve) => {
      this.#process.on('close', () => {
        this.#alive = false;
        for (const handle of this.#handles) if (handle instanceof Socket) handle.destroy();
        for (const answer of this.#waiting.splice(0)) answer();
        const isFault = this.#complaint !== '' && !this.#complaint.startsWith(NO_NAMESPACE);
        resolve(isFault ? new Error(`A sandbox's starter failed: ${this.#complaint.trim()}`) : undefined);
      });
    });
  }

  /** A socket stays in the network in which it was made, whoever holds it. So no process stands between sandbox and proxy. */
  async listen(accept: (socket: Socket) => void): Promise<Server> {
    const [handle] = (await this.#order('open_proxy'))?.handles ?? [];
    if (!handle) throw new Error(`The way to the proxy could not be opened: ${this.#complaint.trim()}`);
    const server = createServer({ noDelay: true }, accept).listen(handle);
    await once(server, 'listening');
    // A connection that cannot be accepted is that client's failure alone.
    return server.on('error', () => undefined);
  }

  /**
   * Resolves with undefined if the starter has ended, as it does when its holder has.
   * @param limits Null for the runner's own errand, which stays out of the cgroups too.
   */
  async start(argv: readonly string[], limits: ResourceLimits | null): Promise<ProcessGroup | undefined> {
    if (argv.some((word) => word.includes('\0'))) throw new Error('An argument has a NUL in it');
    const numbers = Object.entries(limits ?? {}).flatMap(([name, value]) => [
      RESOURCES[name as keyof ResourceLimits],
      value,
    ]);
    const answer = await this.#order('start', numbers.join(' '), ...argv);
    if (!answer) return undefined;

    const pid = answer.value;
    const channels = answer.handles.filter((handle) => handle instanceof Socket);
    let reaping = false;
    // Until it is reaped the leader keeps its pid, so the runner's signals cannot reach anybody else.
    const closed = Promise.all(channels.slice(1).map(closing)).then(async () => {
      channels[0]?.destroy();
      reaping = true;
      const reaped = await this.#order('reap', String(pid));
      return { signalled: !reaped || reaped.value % 128 !== 0 };
    });
    if (channels.length < CHANNELS) {
      process.kill(-pid, 'SIGKILL');
      for (const channel of channels) channel.destroy();
      throw new Error('The runner has too many open files to start a command');
    }
    return new ProcessGroup({ pid, channels, closed, holdsPid: () => this.#alive && !reaping });
  }

  async end(): Promise<void> {
    this.#alive = false;
    this.#process.kill('SIGKILL');
    await this.ended;
  }

  #order(...words: string[]): Promise<Answer | undefined> {
    if (!this.#alive) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      this.#waiting.push(resolve);
      // A starter that cannot be written to has ended, which answers all orders.
      if (this.#process.connected) this.#process.send(Buffer.from(words.join('\0')).toString('hex'), () => undefined);
    });
  }
}
