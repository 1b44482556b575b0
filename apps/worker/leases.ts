import { Inject, Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { newId } from '#protocol';
import { monotonicNow, Sandboxes } from '#sandbox';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { Store, type HeldLease } from '#store';
import { repeat } from './repeat.ts';

/** The watchdog fires when this share of a lease has passed without renewal, so commands end before another worker begins. */
const WATCHDOG_SHARE = 0.75;
const BEATS_PER_LEASE = 6;

export interface Lease extends HeldLease {
  /** Called when the lease has gone to another worker, or its session is deleted. */
  onLost(): void;
  /** Called when the log may have grown, with its length if that is known. */
  onNews(lastSeq?: number): void;
}

/** The sessions that this worker drives. It renews their leases, and lets sandboxes run only while that works. */
@Injectable()
export class Leases implements OnModuleInit, OnApplicationShutdown {
  readonly workerId = newId('worker');
  readonly leaseMs: number;
  private readonly held = new Set<Lease>();
  private readonly stopped = new AbortController();
  private beating: Promise<void> | undefined;
  private aliveUntil = 0;

  constructor(
    private readonly store: Store,
    private readonly sandboxes: Sandboxes,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    this.leaseMs = settings.PADDOCK_LEASE_SECONDS * 1000;
  }

  /** False from when the watchdog fires until the next renewal. */
  get alive(): boolean {
    return monotonicNow() < this.aliveUntil;
  }

  hold(lease: Lease): () => void {
    this.held.add(lease);
    return () => this.held.delete(lease);
  }

  async onModuleInit(): Promise<void> {
    const until = this.stopped.signal;
    const nudge = (message: { sessionId: string } | null): void => {
      for (const lease of this.held) if (!message || message.sessionId === lease.sessionId) lease.onNews();
    };
    await this.store.bus.subscribe('worker', this.workerId, nudge, until);
    await this.renew();
    this.beating = repeat('Renewing leases', () => this.renew(), {
      everyMs: this.leaseMs / BEATS_PER_LEASE,
      until,
      logger: this.logger,
    });
  }

  private async renew(): Promise<void> {
    // Measured before the renewal is sent, so that our deadline is never later than the database's.
    const deadline = monotonicNow() + this.leaseMs * WATCHDOG_SHARE;
    const held = [...this.held];
    const worker = { id: this.workerId, pool: this.settings.PADDOCK_WORKER_POOL };
    const renewed = await this.store.installation.heartbeat(worker, held, this.leaseMs);
    const lengths = new Map(renewed.map(({ sessionId, epoch, lastSeq }) => [`${sessionId} ${epoch}`, lastSeq]));
    // Lost leases are told first: nothing of theirs may start once sandboxes are allowed again.
    for (const lease of held) {
      const lastSeq = lengths.get(`${lease.sessionId} ${lease.epoch}`);
      if (lastSeq === undefined) lease.onLost();
      else lease.onNews(lastSeq);
    }
    this.aliveUntil = deadline;
    this.sandboxes.keepAlive(deadline);
  }

  async onApplicationShutdown(): Promise<void> {
    this.stopped.abort();
    await this.beating;
    await this.store.installation.retire(this.workerId).catch(() => undefined);
  }
}
