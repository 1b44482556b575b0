import { Inject, Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { newId } from '#protocol';
import { monotonicNow, Sandboxes } from '#sandbox';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { Store, retryDuringOutage, type HeldLease, type WorkerCapabilities } from '#store';
import { PeriodicTasks } from '../common/periodic-tasks.ts';

/** The watchdog fires when this share of a lease has passed without renewal, so commands end before another worker begins. */
const WATCHDOG_SHARE = 0.75;
/** A session whose lease cannot be renewed for this long is stopped, before the watchdog would kill every session's commands. */
const STOP_SHARE = 0.45;
/** An effect begins only on a lease that is younger than this. Such a lease outlasts any deadline that the watchdog has. */
const FRESH_SHARE = 0.2;
const BEATS_PER_LEASE = 6;

/** The token of what the worker reports about itself when it registers. */
export const CAPABILITIES = Symbol('capabilities');

export interface Lease extends HeldLease {
  /** Called when the lease has gone to another worker or may soon, or its session is deleted. */
  stop(): void;
  /** Called when the log may have grown, with its length if that is known. */
  onNewEvents(lastSeq?: number): void;
}

/** Renews the leases of the sessions that this worker runs, and lets sandboxes run only while renewal works. */
@Injectable()
export class Leases implements OnModuleInit, OnApplicationShutdown {
  readonly workerId = newId('worker');
  readonly leaseMs: number;
  /** Maps each lease to a time before its last renewal was sent, so that our deadline is never later than the database's. */
  private readonly held = new Map<Lease, number>();
  /** These are separate from the worker's other tasks, since leases must be renewed while it drains. */
  private readonly tasks: PeriodicTasks;
  private catchingUp = false;
  private aliveUntil = 0;

  constructor(
    private readonly store: Store,
    private readonly sandboxes: Sandboxes,
    @Inject(CAPABILITIES) private readonly capabilities: WorkerCapabilities,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    this.tasks = new PeriodicTasks(logger);
    this.leaseMs = settings.PADDOCK_LEASE_SECONDS * 1000;
  }

  /** False from when the watchdog fires until the next renewal. */
  get alive(): boolean {
    return monotonicNow() < this.aliveUntil;
  }

  hold(lease: Lease, takenAt: number): () => void {
    this.held.set(lease, takenAt);
    return () => this.held.delete(lease);
  }

  /** Call this before an effect: the worker may have been frozen since it committed the intent. A doubtful lease is stopped. */
  async confirm(lease: Lease): Promise<void> {
    if (this.ageOf(lease) > FRESH_SHARE) await retryDuringOutage(() => this.renew(lease)).catch(() => lease.stop());
  }

  async onModuleInit(): Promise<void> {
    const onMessage = (message: { type: string; sessionId: string } | null): void => {
      if (message?.type === 'wake') return;
      for (const lease of this.held.keys()) if (!message || message.sessionId === lease.sessionId) lease.onNewEvents();
    };
    await this.store.bus.subscribe('worker', this.workerId, onMessage, this.tasks.stopped);
    await this.heartbeat();
    this.logger.info({ workerId: this.workerId, pool: this.settings.PADDOCK_WORKER_POOL }, 'The worker has registered');
    this.tasks.every(this.leaseMs / BEATS_PER_LEASE, 'Renewing leases', () => this.heartbeat());
  }

  private async heartbeat(): Promise<void> {
    const sentAt = monotonicNow();
    const held = [...this.held.keys()];
    const worker = { id: this.workerId, pool: this.settings.PADDOCK_WORKER_POOL, ...this.capabilities };
    const rows = await this.store.workers.heartbeat(worker, held, this.leaseMs);
    const kept = new Map(rows.map((row) => [`${row.sessionId} ${row.epoch}`, row]));
    const locked: Lease[] = [];
    let oldest = sentAt;
    // Stop lost leases first, so that none of their commands can start once sandboxes are allowed to run again.
    for (const lease of held) {
      const row = kept.get(`${lease.sessionId} ${lease.epoch}`);
      if (row?.renewed) this.noteRenewal(lease, sentAt);
      else if (row) locked.push(lease);
      if (!row || (!row.renewed && this.ageOf(lease) > STOP_SHARE)) {
        lease.stop();
      } else {
        oldest = Math.min(oldest, this.held.get(lease) ?? oldest);
        lease.onNewEvents(row.lastSeq);
      }
    }
    this.aliveUntil = oldest + this.leaseMs * WATCHDOG_SHARE;
    this.sandboxes.keepAlive(this.aliveUntil);
    void this.catchUp(locked);
  }

  /** A busy session may be locked at every heartbeat, so this waits for its lock. It uses one connection at most. */
  private async catchUp(leases: Lease[]): Promise<void> {
    if (this.catchingUp) return;
    this.catchingUp = true;
    // After a failure the next beat tries again.
    for (const lease of leases) await this.renew(lease).catch(() => undefined);
    this.catchingUp = false;
  }

  private async renew(lease: Lease): Promise<void> {
    const sentAt = monotonicNow();
    if (await this.store.workers.renewLease(this.workerId, lease, this.leaseMs)) this.noteRenewal(lease, sentAt);
    else lease.stop();
  }

  private noteRenewal(lease: Lease, sentAt: number): void {
    const before = this.held.get(lease);
    if (before !== undefined) this.held.set(lease, Math.max(before, sentAt));
  }

  /** The share of the lease that has passed, or 0 once it has been let go. */
  private ageOf(lease: Lease): number {
    const now = monotonicNow();
    return (now - (this.held.get(lease) ?? now)) / this.leaseMs;
  }

  async onApplicationShutdown(): Promise<void> {
    await this.tasks.onModuleDestroy();
    await this.store.workers.retire(this.workerId).catch(() => undefined);
  }
}
