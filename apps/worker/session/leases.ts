import { Inject, Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { newId } from '#protocol';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { Store, retryDuringOutage, type HeldLease } from '#store';
import { PeriodicTasks } from '../common/periodic-tasks.ts';

/** The worker begins nothing once this share of a lease has passed since its last heartbeat. */
const ALIVE_SHARE = 0.75;
/** An effect begins only on a lease that is younger than this. */
const FRESH_SHARE = 0.2;
const BEATS_PER_LEASE = 6;

export interface Lease extends HeldLease {
  /** Called when the lease has gone to another worker, or its session is deleted. */
  stop(): void;
  /** Called when the log may have grown, with its length if that is known. */
  onNewEvents(lastSeq?: number): void;
}

/** Renews the leases of the sessions that this worker runs. */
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
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    this.tasks = new PeriodicTasks(logger);
    this.leaseMs = settings.PADDOCK_LEASE_SECONDS * 1000;
  }

  /** False while heartbeats fail. */
  get alive(): boolean {
    return performance.now() < this.aliveUntil;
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
      if (message && message.type !== 'nudge') return;
      for (const lease of this.held.keys()) if (!message || message.sessionId === lease.sessionId) lease.onNewEvents();
    };
    await this.store.bus.subscribe('worker', this.workerId, onMessage, this.tasks.stopped);
    await this.heartbeat();
    this.logger.info({ workerId: this.workerId, pool: this.settings.PADDOCK_WORKER_POOL }, 'The worker has registered');
    this.tasks.every(this.leaseMs / BEATS_PER_LEASE, 'Renewing leases', () => this.heartbeat());
  }

  private async heartbeat(): Promise<void> {
    const sentAt = performance.now();
    const held = [...this.held.keys()];
    const worker = { id: this.workerId, pool: this.settings.PADDOCK_WORKER_POOL };
    const rows = await this.store.workers.heartbeat(worker, held, this.leaseMs);
    const kept = new Map(rows.map((row) => [`${row.sessionId} ${row.epoch}`, row]));
    const locked: Lease[] = [];
    for (const lease of held) {
      const row = kept.get(`${lease.sessionId} ${lease.epoch}`);
      if (row?.renewed) this.noteRenewal(lease, sentAt);
      else if (row) locked.push(lease);
      if (row) lease.onNewEvents(row.lastSeq);
      else lease.stop();
    }
    this.aliveUntil = sentAt + this.leaseMs * ALIVE_SHARE;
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
    const sentAt = performance.now();
    if (await this.store.workers.renewLease(this.workerId, lease, this.leaseMs)) this.noteRenewal(lease, sentAt);
    else lease.stop();
  }

  private noteRenewal(lease: Lease, sentAt: number): void {
    const before = this.held.get(lease);
    if (before !== undefined) this.held.set(lease, Math.max(before, sentAt));
  }

  /** The share of the lease that has passed, or 0 once it has been let go. */
  private ageOf(lease: Lease): number {
    const now = performance.now();
    return (now - (this.held.get(lease) ?? now)) / this.leaseMs;
  }

  async onApplicationShutdown(): Promise<void> {
    await this.tasks.onModuleDestroy();
    await this.store.workers.retire(this.workerId).catch(() => undefined);
  }
}
