import { closeSync, openSync, readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { Readable, type Writable } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { etcFiles } from './etc.ts';
import type { SessionFolders } from './folders.ts';
import type { Host } from './host.ts';
import { listenInside } from './listener.ts';
import { placedMounts } from './placements.ts';
import { ProcessGroup } from './process-group.ts';
import {
  commandArguments,
  ENTER,
  FIRST_FILE_FD,
  holderLaunch,
  STATUS_FD,
  VARIABLES_FD,
  variableOptions,
} from './recipe.ts';
import type { Command, Outcome, SandboxOwner } from './sandbox.ts';
import type { Watchdog } from './watchdog.ts';

/** The worker's proxy. */
export interface WayOut {
  accept(socket: Socket, owner: SandboxOwner): void;
  caPem: string;
}

export const NO_WAY_OUT: WayOut = { accept: (socket) => socket.destroy(), caPem: '' };

const START_MS = 30_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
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

function feed(input: Writable, stdin: Command['stdin']): void {
  if (!(stdin instanceof Readable) || stdin.destroyed) return void input.end(stdin instanceof Readable ? '' : stdin);
  const end = (): void => void input.end();
  stdin.once('close', end).pipe(input);
  input.once('close', () => stdin.off('close', end));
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

  static async start(host: Host, folders: SessionFolders, watchdog: Watchdog, wayOut: WayOut): Promise<Holder> {
    await folders.make();
    if (!watchdog.alive) throw new Error("The sandboxes' watchdog has ended");
    const files = etcFiles(host.caPem, wayOut.caPem);
    const { argv, uid } = holderLaunch(host, folders, Object.keys(files));
    const pipes = Array<'pipe'>(STATUS_FD + Object.keys(files).length).fill('pipe');
    const group = await ProcessGroup.start(argv, { cwd: '/', uid, stdio: [watchdog.lifeline, ...pipes] });
    Object.values(files).forEach((text, index) =>
      group
        .channel(FIRST_FILE_FD + index)
        .end(text)
        .resume(),
    );
    const timer = setTimeout(() => group.kill(), START_MS);
    try {
      const holder = new Holder(host, folders, watchdog, group, await readiness(group));
      await holder.#listen(wayOut);
      return holder;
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
    const argv = commandArguments(this.#host, command, placedMounts(this.#folders));
    const group = await ProcessGroup.start([this.#host.nsenter, ...ENTER, ...argv], {
      ...this.#entrance,
      stdio: ['pipe', 'pipe', 'pipe', 'pipe', 'pipe'],
    });
    group.channel(VARIABLES_FD).end(variables).resume();
    feed(group.channel(0), command.stdin);
    forwardOutput(group, command);
    return this.#supervise(group, command);
  }

  async release(): Promise<void> {
    this.#ended = true;
    this.#group.kill();
    await this.#group.closed;
  }

  get #entrance(): { cwd: string; uid: number | undefined } {
    return { cwd: `/proc/self/fd/${this.#procFolder}`, uid: this.#folders.uid };
  }

  async #listen(wayOut: WayOut): Promise<void> {
    const sockets = new Set<Socket>();
    const server = await listenInside(this.#host, this.#entrance, (socket) => {
      sockets.add(socket.once('close', () => sockets.delete(socket)));
      wayOut.accept(socket, this.#folders.owner);
    });
    void this.#group.closed.then(() => {
      server.close();
      for (const socket of sockets) socket.destroy();
    });
  }

  async #supervise(group: ProcessGroup, { timeoutMs, signal }: Command): Promise<Outcome> {
    let stopping: { cause: 'timeout' | 'aborted'; lastResort: NodeJS.Timeout } | undefined;
    const stop = (cause: 'timeout' | 'aborted'): void => {
      stopping ??= { cause, lastResort: setTimeout(() => void this.release(), DYING_MS) };
      group.kill();
    };
    const abort = (): void => stop('aborted');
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

    const code = group.status('exit-code');
    if (code !== undefined) return { kind: 'exited', code };
    if (stopping) return { kind: 'stopped', cause: stopping.cause };
    if (signalled || !this.alive) return { kind: 'stopped', cause: 'lost' };
    throw new Error(group.complaint);
  }
}
