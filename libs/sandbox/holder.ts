import { closeSync, openSync, readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import type { SessionFolders } from './folders.ts';
import type { Host } from './host.ts';
import { ProcessGroup } from './process-group.ts';
import { commandArguments, holderLaunch, STATUS_FD, VARIABLES_FD, variableOptions } from './recipe.ts';
import type { Command, Outcome } from './sandbox.ts';
import type { Watchdog } from './watchdog.ts';

const START_MS = 30_000;
/** How long a killed command may take to end before its whole sandbox is killed. */
const DYING_MS = 5000;
/** Past this much output a command is read with pauses, so that a flood does not occupy the worker. */
const FULL_SPEED_BYTES = 32 * 1024 * 1024;

/** Resolves with the host's pid of the holder's init, once the holder is set up. */
function readiness(group: ProcessGroup): Promise<number> {
  return new Promise((resolve, reject) => {
    let ready = false;
    const check = (): void => {
      const pid = group.status('child-pid');
      if (ready && pid !== undefined) resolve(pid);
    };
    group.channel(STATUS_FD).on('data', check);
    group.channel(1).on('data', () => {
      ready = true;
      check();
    });
    void group.closed.then(() => reject(new Error(group.complaint)));
  });
}

function forwardOutput(group: ProcessGroup, command: Command): void {
  let bytes = 0;
  for (const name of ['stdout', 'stderr'] as const) {
    const stream = group.channel(name === 'stdout' ? 1 : 2);
    stream.on('data', (chunk: Buffer) => {
      command.onOutput?.(chunk, name);
      bytes += chunk.length;
      if (bytes <= FULL_SPEED_BYTES) return;
      stream.pause();
      setTimeout(() => stream.resume(), 2);
    });
  }
}

/** The process that holds one session's namespaces. Every command runs inside them, and ends when it does. */
export class Holder {
  readonly #host: Host;
  readonly #folders: SessionFolders;
  readonly #watchdog: Watchdog;
  readonly #group: ProcessGroup;
  /** The init's open folder under /proc. Unlike a pid, it can never come to mean another session's process. */
  readonly #procFolder: number;
  #ended = false;

  private constructor(host: Host, folders: SessionFolders, watchdog: Watchdog, group: ProcessGroup, pid: number) {
    this.#host = host;
    this.#folders = folders;
    this.#watchdog = watchdog;
    this.#group = group;
    this.#procFolder = openSync(`/proc/${pid}`, 'r');
    void group.closed.then(() => {
      this.#ended = true;
      closeSync(this.#procFolder);
    });
    if (!readFileSync(`/proc/self/fd/${this.#procFolder}/status`, 'utf8').includes(`\nPPid:\t${group.pid}\n`)) {
      throw new Error('The sandbox ended as soon as it had started');
    }
  }

  static async start(host: Host, folders: SessionFolders, watchdog: Watchdog): Promise<Holder> {
    await folders.make();
    if (!watchdog.alive) throw new Error("The sandboxes' watchdog has ended");
    const { argv, uid } = holderLaunch(host, folders);
    const group = await ProcessGroup.start(argv, { cwd: '/', uid, stdio: [watchdog.lifeline, 'pipe', 'pipe', 'pipe'] });
    const timer = setTimeout(() => group.kill(), START_MS);
    try {
      return new Holder(host, folders, watchdog, group, await readiness(group));
    } catch (error) {
      group.kill();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  get alive(): boolean {
    return !this.#ended && this.#watchdog.alive;
  }

  async run(command: Command): Promise<Outcome> {
    if (command.signal?.aborted) return { kind: 'not_started', cause: 'aborted' };
    if (!this.alive) return { kind: 'not_started', cause: 'lost' };
    const variables = variableOptions(command);
    const group = await ProcessGroup.start([this.#host.nsenter, ...commandArguments(this.#host, command)], {
      cwd: `/proc/self/fd/${this.#procFolder}`,
      uid: this.#folders.uid,
      stdio: ['pipe', 'pipe', 'pipe', 'pipe', 'pipe'],
    });
    group.channel(VARIABLES_FD).end(variables).resume();
    group.channel(0).end(command.stdin);
    forwardOutput(group, command);
    return this.#supervise(group, command);
  }

  async release(): Promise<void> {
    this.#ended = true;
    this.#group.kill();
    await this.#group.closed;
  }

  async #supervise(group: ProcessGroup, { timeoutMs, signal }: Command): Promise<Outcome> {
    let stopping: { cause: 'timeout' | 'aborted'; lastResort: NodeJS.Timeout } | undefined;
    const stop = (cause: 'timeout' | 'aborted'): void => {
      stopping ??= { cause, lastResort: setTimeout(() => void this.release(), DYING_MS) };
      group.kill();
    };
    const abort = (): void => stop('aborted');
    const timer = setTimeout(() => stop('timeout'), timeoutMs);
    signal?.addEventListener('abort', abort);
    if (signal?.aborted) abort();

    const { signalled } = await group.closed;
    clearTimeout(timer);
    signal?.removeEventListener('abort', abort);
    if (stopping) {
      while (this.alive && (await group.hasLivingMember())) await delay(5);
      clearTimeout(stopping.lastResort);
    }

    const code = group.status('exit-code');
    if (code !== undefined) return { kind: 'exited', code };
    if (stopping) return { kind: 'stopped', cause: stopping.cause };
    if (signalled || !this.alive) return { kind: 'stopped', cause: 'lost' };
    throw new Error(group.complaint);
  }
}
