import { SetupError } from '#settings';
import { openCapture, withCapture } from './captures.ts';
import type { Cgroups } from './cgroups.ts';
import { bashScript, collect } from '../base/collect.ts';
import { examine, type Proven } from './diagnose.ts';
import { sessionsIn, SessionFolders, WRITABLE } from './folders.ts';
import { Holder, NO_WAY_OUT, type WayOut } from './holder.ts';
import type { Host } from './host.ts';
import { DEFAULT_LIMITS, type SandboxesOptions } from './options.ts';
import { withinWritable } from './paths.ts';
import { forgetPlaced, replacePlaced } from './placements.ts';
import type { Command, Enforcement, Outcome, Placement, Sandbox, SandboxOwner, Unplaced } from '../base/sandbox.ts';

interface LiveSandbox {
  folders: SessionFolders;
  starting: Promise<Holder>;
  holder?: Holder;
  commands: number;
  idleTimer?: NodeJS.Timeout;
}

const MAX_LIVE = 256;
const PURGE_MS = 10 * 60_000;
const EMPTY_FOLDERS = 'chmod -R u+rwX -- "$@" 2>/dev/null; find "$@" -mindepth 1 -delete';
const REMOVE_MOUNT_POINTS = 'find "$@" -maxdepth 0 -empty -delete';

/** A holder's mounts are fixed, so the same session with another workspace is another sandbox. */
const keyOf = ({ path, lender }: SessionFolders): string => `${path} ${lender?.path ?? path}`;

/** All the sandboxes of one runner. */
export class Sandboxes {
  readonly enforcement: Enforcement;
  readonly #host: Host;
  readonly #cgroups: Cgroups;
  readonly #options: SandboxesOptions;
  /** Least recently used first. */
  readonly #live = new Map<string, LiveSandbox>();
  readonly #releases = new Set<Promise<void>>();
  readonly #purges = new Map<string, Promise<void>>();
  /** The last that was asked for, by the session's folder. They take turns. */
  readonly #placings = new Map<string, Promise<unknown>>();
  #wayOut = NO_WAY_OUT;
  #closed = false;

  private constructor({ host, cgroups, enforcement }: Proven, options: SandboxesOptions) {
    this.enforcement = enforcement;
    this.#host = host;
    this.#cgroups = cgroups;
    this.#options = options;
  }

  /** Throws a SetupError unless a real sandbox starts. */
  static async open(options: SandboxesOptions): Promise<Sandboxes> {
    const { checks, proven } = await examine(options);
    const causes = checks.filter(({ ok }) => !ok).map(({ detail, remedy }) => `${detail}\n${remedy}`);
    if (proven && causes.length === 0) return new Sandboxes(proven, options);
    await proven?.cgroups.close();
    const problem = proven
      ? "The sandbox's enforcement is "
      : 'Cannot start a sandbox, and Paddock runs nothing without one.\n';
    throw new SetupError(problem + causes.join('\n'));
  }

  get(owner: SandboxOwner): Sandbox {
    const folders = new SessionFolders(this.#host.root, owner);
    return {
      run: async (command) =>
        this.#isPurging(folders)
          ? { kind: 'not_started', cause: 'lost' }
          : withCapture(folders.captures, command, (capturing) => this.#run(folders, capturing, owner.quota)),
      async saveCapture(name, content, maxBytes) {
        await folders.make();
        const capture = openCapture(folders.captures, name, maxBytes);
        capture.write(content);
        return capture.close();
      },
      hasFiles: () => (folders.lender ?? folders).holdWorkspace(),
      hasOutputs: () => folders.holdOutputs(),
      place: (group, placements) => this.#inTurn(folders, () => this.#place(folders, group, placements)),
    };
  }

  /**
   * Hands over each connection that a sandbox makes to PROXY_ADDRESS, and has sandboxes trust `caPem`. Each sandbox has a
   * listener of its own, so nothing that it sends decides who the owner is. Call it before the first command.
   */
  serveNetwork(accept: WayOut['accept'], { caPem }: Pick<WayOut, 'caPem'>): void {
    this.#wayOut = { accept, caPem };
  }

  /** Stops every sandbox that has the owner's workspace mounted. Files stay. */
  stopUsersOf(owner: SandboxOwner): Promise<void> {
    const folders = new SessionFolders(this.#host.root, owner);
    return this.#releaseUsers(folders.lender ?? folders);
  }

  /** The sessions that have folders here. */
  sessions(): AsyncIterable<{ tenantId: string; sessionId: string }> {
    return sessionsIn(this.#host.root);
  }

  /** Stops the session's commands and deletes its files, but not a workspace that it borrowed. If it rejects, it can be called again. */
  async purge(owner: SandboxOwner): Promise<void> {
    const folders = new SessionFolders(this.#host.root, { ...owner, workspaceOf: undefined });
    const purge =
      this.#purges.get(folders.path) ?? this.#purge(folders).finally(() => this.#purges.delete(folders.path));
    this.#purges.set(folders.path, purge);
    await purge;
  }

  /** Stops every command. Files stay. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const key of this.#live.keys()) void this.#release(key);
    await Promise.all(this.#releases);
    await this.#cgroups.close();
  }

  #isPurging({ path, lender }: SessionFolders): boolean {
    return this.#purges.has(path) || this.#purges.has(lender?.path ?? path);
  }

  async #inTurn<T>({ path }: SessionFolders, work: () => Promise<T>): Promise<T> {
    const placing = (this.#placings.get(path) ?? Promise.resolve()).then(work, work);
    this.#placings.set(path, placing);
    try {
      return await placing;
    } finally {
      if (this.#placings.get(path) === placing) this.#placings.delete(path);
    }
  }

  async #place(folders: SessionFolders, group: string, placements: readonly Placement[]): Promise<Unplaced[]> {
    if (this.#isPurging(folders)) throw new Error("The session's files are being deleted");
    const { unplaced, vacated } = await replacePlaced(folders, group, placements, this.#host.mounted);
    const points = vacated.filter(withinWritable);
    if (points.length > 0) {
      await this.#run(folders, {
        argv: bashScript(REMOVE_MOUNT_POINTS, ...points),
        readOnly: false,
        timeoutMs: PURGE_MS,
      });
    }
    return unplaced;
  }

  async #run(folders: SessionFolders, command: Command, quota?: SandboxOwner['quota']): Promise<Outcome> {
    if (command.signal?.aborted) return { kind: 'not_started', cause: 'aborted' };
    if (this.#closed) return { kind: 'not_started', cause: 'lost' };
    const key = keyOf(folders);
    const live = this.#acquire(key, folders);
    try {
      live.holder = await live.starting.catch((error: unknown) => {
        if (!this.#closed) throw error;
        return undefined;
      });
      return live.holder && !this.#closed
        ? await live.holder.run(command, quota)
        : { kind: 'not_started', cause: 'lost' };
    } finally {
      live.commands--;
      if (live.commands === 0 && this.#live.get(key) === live) {
        if (live.holder) live.idleTimer = setTimeout(() => void this.#release(key), this.#options.idleMs);
        else void this.#release(key);
      }
    }
  }

  #acquire(key: string, folders: SessionFolders): LiveSandbox {
    if (this.#live.get(key)?.holder?.alive === false) void this.#release(key);

    const { limits = DEFAULT_LIMITS, onError = () => undefined } = this.#options;
    const around = { host: this.#host, cgroups: this.#cgroups, wayOut: this.#wayOut, limits, onError };
    const live = this.#live.get(key) ?? {
      folders,
      starting: Holder.start(around, folders),
      commands: 0,
    };
    clearTimeout(live.idleTimer);
    live.commands++;
    this.#live.delete(key);
    this.#live.set(key, live);
    for (const [other, { commands }] of this.#live) {
      if (this.#live.size <= (this.#options.maxLive ?? MAX_LIVE)) break;
      if (commands === 0) void this.#release(other);
    }
    return live;
  }

  async #release(key: string): Promise<void> {
    const live = this.#live.get(key);
    if (!live) return;
    this.#live.delete(key);
    clearTimeout(live.idleTimer);
    // A failure to start has been reported to the command that waited for it.
    const release = live.starting
      .catch(() => undefined)
      .then((holder) => holder?.release())
      .catch((error: unknown) => this.#options.onError?.(error));
    this.#releases.add(release);
    await release;
    this.#releases.delete(release);
  }

  async #releaseUsers({ path }: SessionFolders): Promise<void> {
    const users = [...this.#live].filter(([, { folders }]) => [folders.path, folders.lender?.path].includes(path));
    await Promise.all(users.map(([key]) => this.#release(key)));
  }

  async #purge(folders: SessionFolders): Promise<void> {
    await this.#placings.get(folders.path)?.catch(() => undefined);
    await this.#releaseUsers(folders);
    if (!(await folders.exist())) return folders.remove();
    await forgetPlaced(folders);
    const { outcome, stderr } = await collect(
      { run: (command) => this.#run(folders, command) },
      { argv: bashScript(EMPTY_FOLDERS, ...Object.values(WRITABLE)), readOnly: false, timeoutMs: PURGE_MS },
      0,
    );
    await this.#release(keyOf(folders));
    if (outcome.kind !== 'exited' || outcome.code !== 0) {
      throw new Error(`Could not empty ${folders.path}: ${stderr || JSON.stringify(outcome)}`);
    }
    await folders.remove();
  }
}
