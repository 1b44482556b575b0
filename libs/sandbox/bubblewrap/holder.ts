import { closeSync, openSync, readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import type { Cgroups } from './cgroups.ts';
import { bashScript } from '../base/collect.ts';
import { DiskGauge, MEASURE_DISK } from './disk.ts';
import { etcFiles } from './etc.ts';
import type { SessionFolders } from './folders.ts';
import type { Host } from './host.ts';
import { Limiter } from './limiter.ts';
import { placedMounts } from './placements.ts';
import { ProcessGroup } from './process-group.ts';
import {
  commandArguments,
  FIRST_FILE_FD,
  holderLaunch,
  SECCOMP_FD,
  STATUS_FD,
  VARIABLES_FD,
  variableOptions,
} from './recipe.ts';
import type { Command, Limits, Outcome, SandboxOwner } from '../base/sandbox.ts';
import { Starter } from './starter.ts';
import { connectStreams } from './streams.ts';

/** Where a sandbox's connections to its proxy go, and the certificates that it trusts for them. */
export interface WayOut {
  accept(socket: Socket, owner: SandboxOwner): void;
  caPem: () => string;
}

export const NO_WAY_OUT: WayOut = { accept: (socket) => socket.destroy(), caPem: () => '' };

/** What a runner's holders have in common. */
export interface Surroundings {
  host: Host;
  cgroups: Cgroups;
  wayOut: WayOut;
  /** For a tenant that has no quota. */
  limits: Limits;
  onError: (error: unknown) => void;
}

type StopCause = 'timeout' | 'aborted' | 'limit';

const START_MS = 30_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** How long a killed command may take to end before its whole sandbox is killed. */
const DYING_MS = 5000;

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

/** The open folder of a holder's init under /proc. Unlike a pid, it can never come to mean another session's process. */
function inFolderOf<T>(pid: number, holder: ProcessGroup, use: (path: string) => T): T {
  const descriptor = openSync(`/proc/${pid}`, 'r');
  const path = `/proc/self/fd/${descriptor}`;
  try {
    if (!readFileSync(`${path}/status`, 'utf8').includes(`\nPPid:\t${holder.pid}\n`))
      throw new Error('The sandbox ended as soon as it had started');
    return use(path);
  } finally {
    closeSync(descriptor);
  }
}

/** The process that holds one session's namespaces. Every command runs inside them, and ends when it does. */
export class Holder {
  readonly #around: Surroundings;
  readonly #folders: SessionFolders;
  readonly #group: ProcessGroup;
  readonly #limiter: Limiter;
  readonly #starter: Starter;
  readonly #gone: Promise<unknown>;
  #ended = false;

  private constructor(around: Surroundings, folders: SessionFolders, group: ProcessGroup, pid: number, isNew: boolean) {
    this.#around = around;
    this.#folders = folders;
    this.#group = group;
    const cgroup = around.cgroups.next();
    const emptied = group.closed.then(() => {
      this.#ended = true;
      return cgroup.remove();
    });
    cgroup.make();
    this.#starter = inFolderOf(
      pid,
      group,
      (cwd) => new Starter(around.host, { cwd, uid: folders.uid }, cgroup.entrances),
    );
    // Neither is of any use without the other.
    this.#gone = Promise.all([emptied, group.closed.then(() => this.#starter.end())]);
    void this.#starter.ended
      .then((fault) => {
        if (fault && this.alive) around.onError(fault);
        return this.release();
      })
      .catch(around.onError);
    const disk = new DiskGauge(around.host.root, isNew, () => this.#measureDisk());
    this.#limiter = new Limiter(cgroup, disk, around.limits, around.onError);
  }

  static async start(around: Surroundings, folders: SessionFolders): Promise<Holder> {
    const { host, wayOut } = around;
    const isNew = !folders.lender && !(await folders.exist());
    await folders.make();
    const files = etcFiles(host.caPem, wayOut.caPem());
    const { argv, uid } = holderLaunch(host, folders, Object.keys(files));
    // The holder reads its input until end-of-file, so it ends with the runner, and takes its pid namespace with it.
    const stdio = Array<'pipe'>(FIRST_FILE_FD + Object.keys(files).length).fill('pipe');
    const group = await ProcessGroup.spawn(argv, uid, stdio);
    for (const [index, text] of Object.values(files).entries()) group.send(FIRST_FILE_FD + index, text);
    const timer = setTimeout(() => group.kill(), START_MS);
    try {
      const holder = new Holder(around, folders, group, await readiness(group), isNew);
      await holder.#listen();
      return holder;
    } catch (error) {
      group.kill();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  get alive(): boolean {
    return !this.#ended;
  }

  async run(command: Command, quota?: SandboxOwner['quota']): Promise<Outcome> {
    const { host, limits } = this.#around;
    await this.#limiter.prepare(quota && { ...limits, ...quota });
    if (command.signal?.aborted) return { kind: 'not_started', cause: 'aborted' };
    if (!this.alive) return { kind: 'not_started', cause: 'lost' };
    const variables = variableOptions(command);
    const argv = commandArguments(host, command, placedMounts(this.#folders));
    const group = await this.#starter.start(argv, this.#limiter.resourceLimits);
    if (!group) return { kind: 'not_started', cause: 'lost' };
    const outcome = this.#supervise(group, command);
    group.send(VARIABLES_FD, variables);
    // Last, because bubblewrap runs nothing without it: a command whose runner dies before this has not begun.
    group.send(SECCOMP_FD, host.seccomp);
    connectStreams(group, command);
    return outcome;
  }

  async release(): Promise<void> {
    this.#ended = true;
    this.#group.kill();
    await this.#gone;
  }

  async #listen(): Promise<void> {
    const sockets = new Set<Socket>();
    const server = await this.#starter.listen((socket) => {
      sockets.add(socket.once('close', () => sockets.delete(socket)));
      this.#around.wayOut.accept(socket, this.#folders.owner);
    });
    void this.#group.closed.then(() => {
      server.close();
      for (const socket of sockets) socket.destroy();
    });
  }

  async #measureDisk(): Promise<number | undefined> {
    const group = this.alive && (await this.#starter.start(bashScript(MEASURE_DISK), null));
    if (!group) return undefined;
    let printed = '';
    group.channel(1).on('data', (chunk: Buffer) => (printed += chunk.toString()));
    const { signalled } = await group.closed;
    if (/^\d+$/.test(printed)) return Number(printed);
    if (signalled || !this.alive) return undefined;
    throw new Error(`A sandbox's disk could not be measured: ${group.complaint}`);
  }

  async #supervise(group: ProcessGroup, { timeoutMs, signal }: Command): Promise<Outcome> {
    let stopping: { cause: StopCause; lastResort: NodeJS.Timeout } | undefined;
    const stop = (cause: StopCause): void => {
      stopping ??= { cause, lastResort: setTimeout(() => void this.release(), DYING_MS) };
      group.kill();
    };
    const abort = (): void => stop('aborted');
    const unwatch = this.#limiter.watch(group.pid, () => stop('limit'));
    const timer = setTimeout(() => stop('timeout'), Math.min(timeoutMs, LONGEST_TIMER_MS));
    signal?.addEventListener('abort', abort);
    if (signal?.aborted) abort();

    const { signalled } = await group.closed;
    clearTimeout(timer);
    signal?.removeEventListener('abort', abort);
    if (stopping) {
      while (this.alive && (await group.hasLivingMember())) await delay(5);
      clearTimeout(stopping.lastResort);
    }

    const reached = await unwatch(stopping?.cause === 'timeout');
    const met = reached === undefined ? {} : { reached };
    const code = group.status('exit-code');
    if (code !== undefined) return { kind: 'exited', code, ...met };
    if (stopping) return { kind: 'stopped', cause: stopping.cause, ...met };
    // The kernel may have killed bubblewrap itself for memory, or refused it a process.
    if (reached !== undefined && this.alive) return { kind: 'stopped', cause: 'limit', reached };
    if (signalled || !this.alive) return { kind: 'stopped', cause: 'lost' };
    throw new Error(group.complaint);
  }
}
