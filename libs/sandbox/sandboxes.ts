import { SetupError } from '#settings';
import { openCapture } from './captures.ts';
import { bashScript, collect } from './collect.ts';
import { diagnose } from './diagnose.ts';
import { isRoot, SessionFolders, WRITABLE } from './folders.ts';
import { Holder } from './holder.ts';
import { prepareHost, type Host } from './host.ts';
import type { Command, Enforcement, Outcome, Sandbox, SandboxOwner } from './sandbox.ts';
import { monotonicNow, Watchdog } from './watchdog.ts';

export interface SandboxesOptions {
  dataDirectory: string;
  /** How long a sandbox outlives its last command. Its files stay. */
  idleMs: number;
  /** Past this many, the sandbox that has been idle longest is released early. A busy one never is. */
  maxLive?: number;
  /** For failures that no call is waiting on. */
  onError?: (error: unknown) => void;
}

interface LiveSandbox {
  starting: Promise<Holder>;
  holder?: Holder;
  watchdog: Watchdog;
  commands: number;
  idleTimer?: NodeJS.Timeout;
}

const MAX_LIVE = 256;
const PURGE_MS = 10 * 60_000;
const EMPTY_FOLDERS = 'chmod -R u+rwX -- "$@" 2>/dev/null; find "$@" -mindepth 1 -delete';

/** All the sandboxes of one worker. */
export class Sandboxes {
  readonly enforcement: Enforcement = {
    level: 'partial',
    missing: ['memory limit', 'process limit', 'CPU limit', 'disk limit', 'system call filter'].concat(
      isRoot() ? [] : 'host uid per tenant',
    ),
  };

  readonly #host: Host;
  readonly #options: SandboxesOptions;
  /** By the session's folder, least recently used first. */
  readonly #live = new Map<string, LiveSandbox>();
  readonly #releases = new Set<Promise<void>>();
  readonly #purges = new Map<string, Promise<void>>();
  #deadline = Infinity;
  #watchdog = new Watchdog(this.#deadline);
  #closed = false;

  private constructor(host: Host, options: SandboxesOptions) {
    this.#host = host;
    this.#options = options;
  }

  /** Throws a SetupError unless a real sandbox starts. There is no deadline until the first `keepAlive`. */
  static async open(options: SandboxesOptions): Promise<Sandboxes> {
    const failures = (await diagnose(options.dataDirectory)).filter((check) => !check.ok);
    if (failures.length > 0) {
      const causes = failures.map(({ detail, remedy }) => `${detail}\n${remedy}`);
      throw new SetupError(`Cannot start a sandbox, and Paddock runs nothing without one.\n${causes.join('\n')}`);
    }
    return new Sandboxes(await prepareHost(options.dataDirectory), options);
  }

  get(owner: SandboxOwner): Sandbox {
    const folders = new SessionFolders(this.#host.root, owner);
    return {
      run: async (command) =>
        this.#purges.has(folders.path) ? { kind: 'not_started', cause: 'lost' } : this.#run(folders, command),
      openCapture: (name, maxBytes) => openCapture(folders.captures, name, maxBytes),
      hasFiles: () => folders.exist(),
    };
  }

  /** Lets commands run until `untilMs` on the clock of `monotonicNow`. Then the watchdog kills them all. */
  keepAlive(untilMs: number): void {
    // The watchdog of a deadline that has passed is on its way out, even if its exit has not been seen yet.
    if (!this.#mayRun()) void this.#watchdog.end();
    this.#deadline = untilMs;
    this.#watchdog.extend(untilMs);
  }

  /** Stops the session's commands and deletes its files. If it rejects, it can be called again. */
  async purge(owner: SandboxOwner): Promise<void> {
    const folders = new SessionFolders(this.#host.root, owner);
    const purge =
      this.#purges.get(folders.path) ?? this.#purge(folders).finally(() => this.#purges.delete(folders.path));
    this.#purges.set(folders.path, purge);
    await purge;
  }

  /** Stops every command. Files stay. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const path of this.#live.keys()) void this.#release(path);
    await Promise.all([...this.#releases, this.#watchdog.end()]);
  }

  #mayRun(): boolean {
    return !this.#closed && monotonicNow() < this.#deadline;
  }

  async #run(folders: SessionFolders, command: Command): Promise<Outcome> {
    if (command.signal?.aborted) return { kind: 'not_started', cause: 'aborted' };
    if (!this.#mayRun()) return { kind: 'not_started', cause: 'lost' };
    const live = this.#acquire(folders);
    try {
      live.holder = await live.starting.catch((error: unknown) => {
        if (this.#mayRun() && live.watchdog.alive) throw error;
        return undefined;
      });
      return live.holder && this.#mayRun() ? await live.holder.run(command) : { kind: 'not_started', cause: 'lost' };
    } finally {
      live.commands--;
      if (live.commands === 0 && this.#live.get(folders.path) === live) {
        if (live.holder) live.idleTimer = setTimeout(() => void this.#release(folders.path), this.#options.idleMs);
        else void this.#release(folders.path);
      }
    }
  }

  #acquire(folders: SessionFolders): LiveSandbox {
    if (!this.#watchdog.alive) this.#watchdog = new Watchdog(this.#deadline);
    const watchdog = this.#watchdog;
    const known = this.#live.get(folders.path);
    if (known && (known.watchdog !== watchdog || known.holder?.alive === false)) void this.#release(folders.path);

    const live = this.#live.get(folders.path) ?? {
      starting: Holder.start(this.#host, folders, watchdog),
      watchdog,
      commands: 0,
    };
    clearTimeout(live.idleTimer);
    live.commands++;
    this.#live.delete(folders.path);
    this.#live.set(folders.path, live);
    for (const [path, { commands }] of this.#live) {
      if (this.#live.size <= (this.#options.maxLive ?? MAX_LIVE)) break;
      if (commands === 0) void this.#release(path);
    }
    return live;
  }

  async #release(path: string): Promise<void> {
    const live = this.#live.get(path);
    if (!live) return;
    this.#live.delete(path);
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

  async #purge(folders: SessionFolders): Promise<void> {
    await this.#release(folders.path);
    if (!(await folders.exist())) return;
    const { outcome, stderr } = await collect(
      { run: (command) => this.#run(folders, command) },
      { argv: bashScript(EMPTY_FOLDERS, ...Object.values(WRITABLE)), readOnly: false, timeoutMs: PURGE_MS },
      0,
    );
    await this.#release(folders.path);
    if (outcome.kind !== 'exited' || outcome.code !== 0) {
      throw new Error(`Could not empty ${folders.path}: ${stderr || JSON.stringify(outcome)}`);
    }
    await folders.remove();
  }
}
