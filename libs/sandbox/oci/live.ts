import type { Command, Limits, Outcome, SandboxOwner } from '../base/sandbox.ts';
import type { SessionFolders } from '../files/folders.ts';
import { placedMounts } from '../files/placements.ts';
import { imageSystem } from '../system/images.ts';
import type { Access, Plan } from './bundle.ts';
import { Container, type Surroundings } from './container.ts';
import { DEFAULT_LIMITS, type SandboxesOptions } from './options.ts';

interface Entry {
  container: Container;
  started: Promise<void>;
  /** How many commands are about to run in it, or are running. */
  users: number;
  /** Set if it was started ahead of a command, until one comes. */
  isSpare?: boolean;
  idleTimer?: NodeJS.Timeout;
}

const MAX_LIVE = 256;
/** An offline container serves a few of the service's own commands at a time. */
const OFFLINE_IDLE_MS = 10_000;
/** The command that a spare container was started for may wait days for its approval, or be denied. */
const MAX_SPARE = 4;
const SPARE_IDLE_MS = 30_000;

/** A container's mounts are fixed, so the same session with another workspace has another container. */
const keyOf = ({ path, lender }: SessionFolders, access: Access): string => `${path} ${lender?.path ?? path} ${access}`;
const isBusy = ({ users, container }: Entry): boolean => users + container.busy > 0;
const workspaceOf = (folders: SessionFolders): string => (folders.lender ?? folders).path;

/** Starts containers when commands need them, and releases those that have been idle for long. */
export class LiveContainers {
  /** Least recently used first. */
  readonly #entries = new Map<string, Entry>();
  readonly #releases = new Map<string, Promise<void>>();
  #closed = false;

  constructor(
    private readonly around: Surroundings,
    private readonly options: SandboxesOptions,
  ) {}

  /** The quota is left out for an errand of the service's own, which leaves a container's limits as they are. */
  async run(
    folders: SessionFolders,
    command: Command,
    { quota, image }: Pick<SandboxOwner, 'quota' | 'image'> = {},
  ): Promise<Outcome> {
    if (command.signal?.aborted) return { kind: 'not_started', cause: 'aborted' };
    if (this.#closed) return { kind: 'not_started', cause: 'lost' };
    const limits = this.#limitsFor(quota);
    const access = this.#accessFor(folders, command);
    const key = keyOf(folders, access);
    const known = this.#entries.get(key);
    const named = image && access !== 'offline' ? imageSystem(folders, image.digest) : this.around.host.system;
    // A command that runs wherever a container is up must not have that started again on another system.
    const system = command.readOnly === undefined && known ? known.container.plan.system : named;
    if (!system) return withoutImage(folders, command);
    const plan = { folders, access, system, placed: placedMounts(folders), limits };

    // This comes before any wait, or two commands that come together would each find the container busy with the other.
    const usable = this.#usable(key, plan);
    if (usable && quota) {
      await this.#holding(key, usable, () => usable.container.limitTo(limits));
      // A purge may have begun meanwhile.
      if (!this.#entries.has(key)) return { kind: 'not_started', cause: 'lost' };
    }
    const entry = this.#acquire(key, plan);
    entry.isSpare = false;
    return this.#holding<Outcome>(key, entry, async () =>
      this.#closed ? { kind: 'not_started', cause: 'lost' } : entry.container.run(command, !quota),
    ).catch((error: unknown) => {
      if (!this.around.disk.hasCaused(error)) throw error;
      return refuse(command, "the runner's disk is full.");
    });
  }

  /** Starts a container on the runner's own system, unless that would crowd the runner. */
  async warm(folders: SessionFolders, access: Access, { quota }: Pick<SandboxOwner, 'quota'>): Promise<void> {
    const key = keyOf(folders, access);
    const spare = [...this.#entries.values()].filter(({ isSpare }) => isSpare).length;
    const isCrowded = spare >= MAX_SPARE || this.#entries.size >= (this.options.maxLive ?? MAX_LIVE);
    if (this.#closed || isCrowded || this.#entries.has(key)) return;
    const plan = { folders, access, system: this.around.host.system, placed: [], limits: this.#limitsFor(quota) };
    const entry = this.#acquire(key, plan);
    entry.isSpare = true;
    await this.#holding(key, entry, () => entry.started);
  }

  #limitsFor(quota: SandboxOwner['quota']): Limits {
    return { ...(this.options.limits ?? DEFAULT_LIMITS), ...quota };
  }

  /** The containers that have this session's folders, or its workspace, mounted. */
  #usersOf({ path }: SessionFolders): [string, Entry][] {
    return [...this.#entries].filter(([, { container }]) =>
      [container.plan.folders.path, workspaceOf(container.plan.folders)].includes(path),
    );
  }

  busyUsersOf(folders: SessionFolders): Plan[] {
    return this.#usersOf(folders).flatMap(([, entry]) => (isBusy(entry) ? [entry.container.plan] : []));
  }

  async releaseUsersOf(folders: SessionFolders): Promise<void> {
    for (const [key] of this.#usersOf(folders)) this.#release(key);
    await Promise.all(
      [...this.#releases].flatMap(([key, released]) => (key.includes(`${folders.path} `) ? [released] : [])),
    );
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const key of this.#entries.keys()) this.#release(key);
    await Promise.all(this.#releases.values());
  }

  #accessFor(folders: SessionFolders, { readOnly, offline }: Command): Access {
    if (offline) return 'offline';
    if (readOnly !== undefined) return readOnly ? 'read' : 'write';
    const live = (['write', 'read'] as const).filter(
      (access) => this.#entries.get(keyOf(folders, access))?.container.alive,
    );
    return live[0] ?? 'offline';
  }

  async #holding<T>(key: string, entry: Entry, use: () => Promise<T>): Promise<T> {
    clearTimeout(entry.idleTimer);
    entry.users++;
    try {
      await entry.started;
      return await use();
    } finally {
      entry.users--;
      this.#releaseLater(key, entry);
    }
  }

  /** The container that is up, if any. One that has ended, or is idle and outdated, is released instead. */
  #usable(key: string, plan: Plan): Entry | undefined {
    const known = this.#entries.get(key);
    if (known && (!known.container.alive || (!isBusy(known) && isOutdated(known.container, plan)))) this.#release(key);
    return this.#entries.get(key);
  }

  #acquire(key: string, plan: Plan): Entry {
    const entry = this.#usable(key, plan) ?? this.#start(key, plan);
    this.#entries.delete(key);
    for (const [other, each] of this.#entries) {
      if (this.#entries.size < (this.options.maxLive ?? MAX_LIVE)) break;
      if (!isBusy(each)) this.#release(other);
    }
    this.#entries.set(key, entry);
    return entry;
  }

  #start(key: string, plan: Plan): Entry {
    const container = new Container(this.around, plan);
    const isAlone = this.busyUsersOf(plan.folders.lender ?? plan.folders).length === 0;
    // Two overlays must not write to one folder.
    const started = Promise.resolve(this.#releases.get(key)).then(() => container.start(isAlone));
    const entry = { container, started, users: 0 };
    container.onIdle = () => this.#releaseLater(key, entry);
    return entry;
  }

  #releaseLater(key: string, entry: Entry): void {
    if (isBusy(entry) || this.#entries.get(key) !== entry) return;
    const { idleMs } = this.options;
    const isOffline = entry.container.plan.access === 'offline';
    const ms = Math.min(idleMs, isOffline ? OFFLINE_IDLE_MS : Infinity, entry.isSpare ? SPARE_IDLE_MS : Infinity);
    clearTimeout(entry.idleTimer);
    entry.idleTimer = setTimeout(() => this.#release(key), ms);
  }

  #release(key: string): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    this.#entries.delete(key);
    clearTimeout(entry.idleTimer);
    // A failure to start has been reported to the command that waited for it.
    const released = entry.started.catch(() => undefined).then(() => entry.container.release());
    this.#releases.set(key, released);
    void released.then(() => this.#releases.get(key) === released && this.#releases.delete(key));
  }
}

/** Fails as a command that cannot be started does, so that each caller shows the reason in its own way. */
function refuse({ onOutput }: Command, reason: string): Outcome {
  onOutput?.(Buffer.from(`Nothing ran: ${reason}\n`), 'stderr');
  return { kind: 'exited', code: 125 };
}

async function withoutImage(folders: SessionFolders, command: Command): Promise<Outcome> {
  // The service takes a session that has run a command to have files.
  await folders.make();
  return refuse(command, "the session's image is not on its runner. It is pulled when the next turn starts.");
}

const isOutdated = ({ plan, hasOldLimits }: Container, wanted: Plan): boolean =>
  hasOldLimits ||
  plan.system.name !== wanted.system.name ||
  JSON.stringify(plan.placed) !== JSON.stringify(wanted.placed);
