import { readFile } from 'node:fs/promises';
import { release } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import { Census, recentCensus, type Usage } from './census.ts';
import type { Cgroup } from './cgroups.ts';
import type { DiskGauge } from './disk.ts';
import type { SharedDisk } from './shared-disk.ts';
import type { Limits } from '../base/sandbox.ts';
import type { SessionFolders } from '../files/folders.ts';

type Limit = keyof Limits;

const FIRST_LOOK_MS = 200;
const SLOWEST_LOOK_MS = 2000;
const DISK_WAIT_MS = 3000;
/** How far the kernel lets a sandbox without a cgroup go past its processes, so that a census can catch it there. */
const SPARE_PROCESSES = 32;
/** Before this, RLIMIT_NPROC counted all of a user's processes rather than those of one user namespace. */
const COUNTS_BY_NAMESPACE = release().localeCompare('5.14', 'en', { numeric: true }) >= 0;

const EXPLANATIONS: Record<Limit, (value: number) => string> = {
  memory_mb: (mb) => `The sandbox reached its memory limit of ${mb} MB, and a process was killed`,
  processes: (count) => `The sandbox reached its limit of ${count} processes and threads`,
  cpus: (count) => `The sandbox was slowed by its CPU limit of ${count} ${count === 1 ? 'core' : 'cores'}`,
  disk_mb: (mb) => `The sandbox is over its disk limit of ${mb} MB, and cannot write until files are deleted`,
};

interface Watched {
  number: number;
  /** @param whole Whether to kill the whole container. */
  stop: (whole: boolean) => unknown;
  /** Each with its explanation. */
  reached: Map<Limit, string>;
  /** False if the kernel lets it write nothing. */
  mayWrite: boolean;
}

/** A limiter's view of its container, all of it from outside. */
interface Instruments {
  cgroup: Cgroup;
  disk: DiskGauge;
  shared: SharedDisk;
  folders: SessionFolders;
  /** The host's pid of the container's first process. */
  pid(): number;
  /** The number of a process's command, from the text of its limits. */
  commandOf(limits: string): number | undefined;
  onError(this: void, error: unknown): void;
}

/** Keeps one container within its limits, and knows which of them each command met. */
export class Limiter {
  readonly #cgroup: Cgroup;
  readonly #disk: DiskGauge;
  readonly #onError: (error: unknown) => void;
  readonly #watched = new Set<Watched>();
  #refusedForks = 0;
  #newestAt = 0;
  #looking = false;
  /** Looks at the disk take turns. */
  #diskLook: Promise<unknown> = Promise.resolve();
  #diskLooks = 0;
  #unsubscribe = (): void => undefined;

  constructor(
    private readonly instruments: Instruments,
    public limits: Limits,
  ) {
    ({ cgroup: this.#cgroup, disk: this.#disk, onError: this.#onError } = instruments);
  }

  /** Before each command. An errand of the service's own does not wait for the disk to be measured. */
  async prepare(isErrand: boolean): Promise<void> {
    const { usedKb } = this.instruments.shared.read();
    if (this.#watched.size === 0) this.#disk.resume(usedKb);
    if (!isErrand && !this.#disk.isKnown) await this.#awaitDisk();
  }

  /** What the kernel is to hold the next command to, beside the cgroup's limits. */
  get resourceLimits(): { fileKb: number; processes?: number } {
    const { disk_mb, processes } = this.limits;
    return {
      fileKb: this.#mayWrite ? (disk_mb + 1) * 1024 : 0,
      ...(!this.#cgroup.has('pids') && COUNTS_BY_NAMESPACE && { processes: processes + SPARE_PROCESSES }),
    };
  }

  get #bar(): string | undefined {
    return this.instruments.shared.barFor(this.instruments.folders.owner.tenantId);
  }

  get #mayWrite(): boolean {
    return this.#bar === undefined && !this.#disk.isOver(this.limits.disk_mb);
  }

  get #diskLimitMb(): number {
    return this.#bar === undefined ? this.limits.disk_mb : 0;
  }

  counts(): Record<Exclude<Limit, 'disk_mb'>, number> {
    const cgroup = this.#cgroup;
    return { memory_mb: cgroup.count('memory'), processes: cgroup.count('pids'), cpus: cgroup.count('cpu') };
  }

  /** Watches a command. Call the result when it has ended, to learn which limits it met. */
  watch(number: number, stop: Watched['stop']): (timedOut: boolean) => Promise<string | undefined> {
    const { shared, folders } = this.instruments;
    const watched: Watched = { number, stop, reached: new Map(), mayWrite: this.#mayWrite };
    const untrack = shared.sizes.track(folders);
    const before = this.counts();
    if (this.#watched.size === 0) {
      this.#refusedForks = before.processes;
      this.#unsubscribe = shared.subscribe(() => this.#onPoll());
    }
    this.#watched.add(watched);
    this.#newestAt = performance.now();
    if (!this.#looking) void this.#keepLooking();

    return async (timedOut) => {
      this.#watched.delete(watched);
      if (this.#watched.size === 0) this.#unsubscribe();
      const { reached } = watched;
      const after = this.counts();
      if (after.memory_mb > before.memory_mb) this.#note(watched, 'memory_mb');
      if (after.processes > before.processes) this.#note(watched, 'processes');
      if (after.cpus > before.cpus && timedOut) this.#note(watched, 'cpus');
      // The forks that this command was refused must not be blamed on those that go on.
      if (reached.has('processes')) this.#refusedForks = after.processes;
      await Promise.all([untrack(), this.#disk.isKnown && this.#awaitDisk()]);
      shared.read();
      if (!this.#mayWrite) this.#note(watched, 'disk_mb');
      return [...reached.values()].join('. ') || undefined;
    };
  }

  #explain(limit: Limit): string {
    if (limit === 'memory_mb' && this.#cgroup.wasCrowdedOut)
      return "The sandbox's machine ran out of memory, and a process was killed";
    return EXPLANATIONS[limit](this.limits[limit]);
  }

  async #keepLooking(): Promise<void> {
    this.#looking = true;
    for (;;) {
      const quietMs = performance.now() - this.#newestAt;
      await delay(Math.min(FIRST_LOOK_MS + quietMs / 20, SLOWEST_LOOK_MS), undefined, { ref: false });
      if (this.#watched.size === 0) break;
      await this.#lookAtProcesses().catch(this.#onError);
    }
    this.#looking = false;
  }

  #onPoll(): void {
    const { isCritical, usedKb } = this.instruments.shared;
    if (isCritical) for (const watched of this.#watched) if (watched.mayWrite) this.#stop(watched, 'disk_mb');
    if (this.#diskLooks === 0 && this.#disk.needsWalk(usedKb, this.#diskLimitMb, true))
      void this.#lookAtDisk(true).catch(this.#onError);
  }

  /** A walk that takes longer goes on, and counts for later commands. */
  async #awaitDisk(): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    const patience = new Promise((resolve) => (timer = setTimeout(resolve, DISK_WAIT_MS)));
    await Promise.race([this.#lookAtDisk(false).catch(this.#onError), patience]);
    clearTimeout(timer);
  }

  /** Nothing tells which command wrote, so all are stopped. */
  #lookAtDisk(patient: boolean): Promise<void> {
    const look = this.#diskLook.then(async () => {
      const { usedKb } = this.instruments.shared.read();
      const limitMb = this.#diskLimitMb;
      if (!this.#disk.needsWalk(usedKb, limitMb, patient) || !(await this.#disk.grewPast(limitMb))) return;
      for (const watched of this.#watched) this.#stop(watched, 'disk_mb');
    });
    this.#diskLooks++;
    this.#diskLook = look.catch(() => undefined).then(() => this.#diskLooks--);
    return look;
  }

  /** A shell that is refused a process tries again for half a minute, so the kernel's refusal alone would not end it. */
  async #lookAtProcesses(): Promise<void> {
    const { processes, memory_mb } = this.limits;
    if (this.#cgroup.count('pids') > this.#refusedForks) {
      await this.#stopLargest(await Census.take(), 'tasks', -1, 'processes');
      this.#refusedForks = this.#cgroup.count('pids');
    }
    if (!this.#cgroup.has('pids')) await this.#stopLargest(await recentCensus(), 'tasks', processes, 'processes');
    if (!this.#cgroup.has('memory'))
      await this.#stopLargest(await recentCensus(), 'memoryKb', memory_mb * 1024, 'memory_mb');
  }

  /** If most is used by processes that belong to no command, as all seem to under gVisor, the whole container is killed. */
  async #stopLargest(census: Census, measure: keyof Usage, allowed: number, limit: Limit): Promise<void> {
    if (this.#watched.size === 0) return;
    const pids = [...census.family(this.instruments.pid())];
    if (sum(pids.map((pid) => census.usage(pid)[measure])) <= allowed) return;
    const sizes = new Map<Watched | undefined, number>();
    for (const pid of pids) {
      const limits = await readFile(`/proc/${pid}/limits`, 'latin1').catch(() => '');
      if (limits === '') continue;
      const watched = [...this.#watched].find(({ number }) => number === this.instruments.commandOf(limits));
      sizes.set(watched, (sizes.get(watched) ?? 0) + census.usage(pid)[measure]);
    }
    // The command at fault may have ended meanwhile.
    const isStillOver = allowed < 0 ? this.#cgroup.count('pids') > this.#refusedForks : sum(sizes.values()) > allowed;
    if (!isStillOver) return;
    const [[largest] = []] = [...sizes].toSorted((a, b) => b[1] - a[1]);
    for (const watched of largest ? [largest] : this.#watched) this.#stop(watched, limit, !largest);
  }

  #note({ reached }: Watched, limit: Limit): void {
    const bar = limit === 'disk_mb' ? this.#bar : undefined;
    if (!reached.has(limit)) reached.set(limit, bar ?? this.#explain(limit));
  }

  #stop(watched: Watched, limit: Limit, whole = false): void {
    this.#note(watched, limit);
    watched.stop(whole);
  }
}

const sum = (numbers: Iterable<number>): number => [...numbers].reduce((total, each) => total + each, 0);
