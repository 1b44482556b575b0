import { SetupError } from '#settings';
import { KeyedQueue } from '#shares';
import { pullerOf, type HeldImage } from '../base/image.ts';
import type { Command, Enforcement, Outcome, Placement, Sandbox, SandboxOwner, Unplaced } from '../base/sandbox.ts';
import { Workspaces } from '../checkpoints/workspaces.ts';
import { openCapture, withCapture } from '../files/captures.ts';
import { hasCode, sessionsIn, SessionFolders } from '../files/folders.ts';
import { LayerMounts } from '../files/layers.ts';
import { pointIn, replacePlaced } from '../files/placements.ts';
import { SharedDisk } from '../limits/shared-disk.ts';
import { adoptImage, holdImage } from '../system/images.ts';
import type { Surroundings } from './container.ts';
import { examine, type Proven } from './diagnose.ts';
import { LiveContainers } from './live.ts';
import type { SandboxesOptions } from './options.ts';

/** All the sandboxes of one runner. */
export class Sandboxes {
  readonly enforcement: Enforcement;
  /** Identifies the runner's own system. */
  readonly system: string;
  readonly disk: SharedDisk;
  readonly workspaces: Workspaces;
  readonly #around: Surroundings;
  readonly #live: LiveContainers;
  readonly #purges = new Map<string, Promise<void>>();
  /** By the session's folder. */
  readonly #placings = new KeyedQueue();
  /** The work for which a family's containers have been stopped, by the folder of its root. */
  readonly #stops = new KeyedQueue();

  private constructor({ host, enforcement }: Proven, options: SandboxesOptions) {
    this.enforcement = enforcement;
    this.system = host.system.identity;
    this.disk = new SharedDisk(host.root, options.reserveMb ?? 0, (error) => this.#around.onError(error));
    this.#around = {
      host,
      disk: this.disk,
      mounts: new LayerMounts(),
      restoredKb: ({ owner, lender }) => (lender ? undefined : this.workspaces.copies.of(owner).restoredKb),
      accept: (socket) => socket.destroy(),
      onError: options.onError ?? (() => undefined),
    };
    this.#live = new LiveContainers(this.#around, options);
    this.workspaces = new Workspaces({
      root: host.root,
      system: host.system.identity,
      reserveMb: options.reserveMb ?? 0,
      mounts: this.#around.mounts,
      isBusy: (folders) => this.#live.busyUsersOf(folders).length > 0,
      whileStopped: (folders, work) =>
        this.#stops.run(folders.path, async () => {
          await Promise.all([this.#live.releaseUsersOf(folders), this.#placings.drained(folders.path)]);
          return work();
        }),
    });
  }

  /** Throws a SetupError unless a real sandbox starts. */
  static async open(options: SandboxesOptions): Promise<Sandboxes> {
    const { checks, proven } = await examine(options);
    const causes = checks.filter(({ ok }) => !ok).map(({ detail, remedy }) => `${detail}\n${remedy}`);
    if (proven && causes.length === 0) return new Sandboxes(proven, options);
    await proven?.host.close();
    const problem = proven
      ? "The sandbox's enforcement is "
      : 'Cannot start a sandbox, and Paddock runs nothing without one.\n';
    throw new SetupError(problem + causes.join('\n'));
  }

  get(owner: SandboxOwner): Sandbox {
    const folders = this.#foldersOf(owner);
    return {
      run: (command) => withCapture(folders.captures, command, (capturing) => this.#run(folders, capturing, owner)),
      async saveCapture(name, content, maxBytes) {
        await folders.make();
        const capture = openCapture(folders.captures, name, maxBytes);
        capture.write(content);
        return capture.close();
      },
      hasFiles: () => (folders.lender ?? folders).holdWorkspace(),
      hasOutputs: () => folders.holdOutputs(),
      place: async (group, placements) => {
        await this.#stops.drained((folders.lender ?? folders).path);
        const place = () => this.#place(folders, group, placements);
        return this.#placings.run(folders.path, () => this.#around.mounts.within(folders, place));
      },
    };
  }

  /** Starts a new session's container ahead of its first command. A failure is left for that command to meet. */
  async warm(owner: SandboxOwner, readOnly: boolean): Promise<void> {
    const folders = this.#foldersOf(owner);
    const isInUse = this.#isPurging(folders) || this.#stops.drained(folders.path) !== undefined;
    if (isInUse || !folders.isNew() || owner.image) return;
    await this.#live.warm(folders, readOnly ? 'read' : 'write', owner).catch(() => undefined);
  }

  /** Hands over each connection that a sandbox makes to PROXY_ADDRESS, and has sandboxes trust `caPem`. */
  serveNetwork(accept: Surroundings['accept'], { caPem }: { caPem: () => string }): void {
    this.#around.accept = accept;
    this.#around.host.caPem = caPem;
  }

  /** Whether the session's family has this version of its files here. */
  hasVersion(owner: SandboxOwner, version: number): boolean {
    return this.workspaces.copies.isCurrent(this.#foldersOf(owner), version);
  }

  /**
   * Keeps one of the tenant's images for the session, and deletes the session's puller.
   * @param isPulled Whether the puller has unpacked that image.
   */
  holdImage(owner: SandboxOwner, digest: string, isPulled: boolean): Promise<HeldImage> {
    const [folders, puller] = [this.#foldersOf(owner), this.#foldersOf(pullerOf(owner))];
    return this.#placings.run(folders.path, async () => {
      if (this.#isPurging(folders)) throw new Error("The session's files are being deleted");
      try {
        await Promise.all([folders.make(), this.#live.releaseUsersOf(puller)]);
        if (holdImage(folders, digest)) return { isHeld: true };
        if (!isPulled) return { isHeld: false };
        const problem = await adoptImage(folders, puller, digest);
        return { isHeld: problem === undefined, problem };
      } catch (error) {
        if (hasCode(error, 'ENOSPC', 'EDQUOT')) return { isHeld: false, problem: "Its runner's disk is full." };
        throw error;
      } finally {
        await this.#removePuller(owner);
      }
    });
  }

  /** The sessions that have folders here. */
  sessions(): AsyncIterable<{ tenantId: string; sessionId: string }> {
    return sessionsIn(this.#around.host.root);
  }

  /**
   * Stops the session's commands and deletes its files, but not a workspace that it borrowed. If it rejects, it can be called again.
   * @param belowVersion If given, the files stay if the family has come back, and has this version here or a later one.
   */
  async purge(owner: SandboxOwner, belowVersion = 0): Promise<void> {
    const family = this.#foldersOf({ ...owner, sessionId: owner.workspaceOf ?? owner.sessionId });
    const { queues, copies } = this.workspaces;
    await queues.run(family.path, async () => {
      const hasReturned = belowVersion > 0 && !family.isNew() && copies.of(family.owner).version >= belowVersion;
      if (!hasReturned) await this.#purgeOnce(owner);
    });
  }

  async #purgeOnce(owner: SandboxOwner): Promise<void> {
    const folders = this.#foldersOf({ ...owner, workspaceOf: undefined });
    const purge =
      this.#purges.get(folders.path) ?? this.#purge(folders).finally(() => this.#purges.delete(folders.path));
    this.#purges.set(folders.path, purge);
    await purge;
  }

  /** Stops every command. Files stay. */
  async close(): Promise<void> {
    await this.#live.close();
    await this.#around.host.close();
  }

  #foldersOf(owner: SandboxOwner): SessionFolders {
    return new SessionFolders(this.#around.host.root, owner);
  }

  #isPurging({ path, lender }: SessionFolders): boolean {
    return this.#purges.has(path) || this.#purges.has(lender?.path ?? path);
  }

  async #run(folders: SessionFolders, command: Command, owner: SandboxOwner): Promise<Outcome> {
    const family = folders.lender ?? folders;
    for (let stop; (stop = this.#stops.drained(family.path));) await stop;
    if (this.#isPurging(folders)) return { kind: 'not_started', cause: 'lost' };
    // Even a read-only command can write to the home folder.
    if (command.readOnly === undefined || command.offline) return this.#live.run(folders, command, owner);
    const copy = this.workspaces.copies.of(family.owner);
    copy.noteChange();
    return this.#live.run(folders, command, owner).finally(() => {
      copy.restoredKb = undefined;
      copy.noteChange();
    });
  }

  /** A container that is idle is started again with the new mounts. One that is busy gets links until then. */
  async #place(folders: SessionFolders, group: string, placements: readonly Placement[]): Promise<Unplaced[]> {
    if (this.#isPurging(folders)) throw new Error("The session's files are being deleted");
    const taken = this.#around.host.mounts.map(({ path }) => path);
    const { unplaced, added } = await replacePlaced(folders, group, placements, taken);
    if (this.#live.busyUsersOf(folders).length === 0) return unplaced;
    for (const { path, inside } of added) {
      const point = pointIn(folders, path);
      if (!point?.points.link(point.path, inside))
        unplaced.push({ path, reason: `${path} appears only once all that runs in the sandbox has ended.` });
    }
    return unplaced;
  }

  async #purge(folders: SessionFolders): Promise<void> {
    await this.#placings.drained(folders.path);
    await this.#live.releaseUsersOf(folders);
    await this.#removePuller(folders.owner);
    await folders.remove();
    this.workspaces.copies.forget(folders);
  }

  async #removePuller(owner: SandboxOwner): Promise<void> {
    const puller = this.#foldersOf(pullerOf(owner));
    await this.#live.releaseUsersOf(puller);
    if (!puller.isNew()) await puller.remove();
    this.workspaces.copies.forget(puller);
  }
}
