import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Sandboxes } from '#sandbox';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { Store } from '#store';
import { endStrandedCalls } from './devices/stranded.ts';
import { Driver } from './driver.ts';
import { metrics } from './metrics.ts';
import { Routines } from './routines.ts';
import { applyRetention } from './retention.ts';

/** Does what is due in Postgres, whatever the queue remembers. Every worker sweeps; doing a thing twice is harmless. */
@Injectable()
export class Sweeper implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly routines: Routines;
  /** Of the sessions that were waiting for a worker at the last sweep. */
  longestWaitMs = 0;

  constructor(
    private readonly store: Store,
    private readonly driver: Driver,
    private readonly sandboxes: Sandboxes,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) logger: Logger,
  ) {
    this.routines = new Routines(logger);
  }

  onApplicationBootstrap(): void {
    const { routines, store, settings } = this;
    routines.every(1000, 'Queueing due sessions', () => this.wakeWaiting());
    routines.every(250, 'Expiring approvals', () => this.expireApprovals());
    routines.every(1000, "Ending lost devices' calls", () => endStrandedCalls(store));
    routines.every(1000, "Removing deleted sessions' files", () => this.purge());
    routines.every(600_000, 'Deleting old sessions', () => applyRetention(store, settings, routines.stopped));
    routines.every(600_000, 'Deleting expired logins', () => store.people.forgetExpired());
    routines.every(600_000, 'Deleting expired rows', () => store.installation.forgetExpired());
  }

  private async wakeWaiting(): Promise<void> {
    const { installation } = this.store;
    const pool = this.settings.PADDOCK_WORKER_POOL;
    // A full worker needs no wake-ups, since each of its slots asks for the next session itself.
    const backlog = await (this.driver.full ? installation.backlog(pool) : installation.wakeWaiting(pool));
    this.longestWaitMs = backlog.longestWaitMs;
    metrics.waiting.set(backlog.sessions);
    metrics.longestWait.set(backlog.longestWaitMs / 1000);
  }

  private async expireApprovals(): Promise<void> {
    for (const { tenantId, sessionId } of await this.store.installation.sessionsWithExpiredApprovals()) {
      await this.store.tenant(tenantId, async (tx) => {
        const log = await tx.sessions.lock(sessionId);
        if (log) await tx.approvals.expireDue(log);
      });
    }
  }

  private async purge(): Promise<void> {
    for (const purge of await this.store.installation.takePurges(this.settings.PADDOCK_WORKER_POOL)) {
      await this.sandboxes.purge(purge);
      await this.store.installation.finishPurge(purge);
    }
  }

  onModuleDestroy(): Promise<void> {
    return this.routines.stop();
  }
}
