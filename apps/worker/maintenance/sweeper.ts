import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Sandboxes } from '#sandbox';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { Store, type SessionRef } from '#store';
import { endStrandedCalls } from '../devices/stranded.ts';
import { SessionConsumer } from '../session/consumer.ts';
import { metrics } from '../common/metrics.ts';
import { PeriodicTasks } from '../common/periodic-tasks.ts';
import { applyRetention } from './retention.ts';

/** Does what is due in Postgres, whatever the queue remembers. Every worker sweeps; doing a thing twice is harmless. */
@Injectable()
export class Sweeper implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly routines: PeriodicTasks;
  /** The longest wait among the sessions that this worker had room for at the last sweep. */
  longestQueuedMs = 0;

  constructor(
    private readonly store: Store,
    private readonly driver: SessionConsumer,
    private readonly sandboxes: Sandboxes,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    this.routines = new PeriodicTasks(logger);
  }

  onApplicationBootstrap(): void {
    const { routines, store, settings } = this;
    routines.every(1000, 'Queueing due sessions', () => this.wakeWaiting());
    routines.everySession(
      250,
      'Expiring approvals',
      () => store.approvals.sessionsWithExpired(),
      (session) => this.expireApprovals(session),
    );
    routines.everySession(
      1000,
      "Ending lost devices' calls",
      () => store.devices.sessionsWithStrandedCalls(),
      (session) => endStrandedCalls(store, session),
    );
    routines.every(1000, "Removing deleted sessions' files", () => this.purge());
    routines.every(600_000, 'Deleting old sessions', () => applyRetention(store, settings, routines.stopped));
    routines.every(600_000, 'Deleting expired logins', () => store.people.deleteExpired());
    routines.every(600_000, 'Deleting expired rows', () => store.retention.deleteExpired());
  }

  private async wakeWaiting(): Promise<void> {
    const pool = this.settings.PADDOCK_WORKER_POOL;
    const backlog = await this.store.backlog.enqueue(pool, this.driver.roomFor);
    this.longestQueuedMs = backlog.longestQueuedMs;
    metrics.waiting.set(backlog.sessions);
    metrics.longestWait.set(backlog.longestWaitMs / 1000);
  }

  private expireApprovals({ tenantId, sessionId }: SessionRef): Promise<void> {
    return this.store.tenant(tenantId, async (tx) => {
      const log = await tx.sessions.lock(sessionId);
      if (log) await tx.approvals.expireDue(log);
    });
  }

  private async purge(): Promise<void> {
    const { retention } = this.store;
    for (const purge of await retention.takePurges(this.settings.PADDOCK_WORKER_POOL)) {
      try {
        if (purge.mountsOnly) for (const group of ['files', 'skills']) await this.sandboxes.get(purge).place(group, []);
        else await this.sandboxes.purge(purge);
      } catch (err) {
        this.logger.warn({ err, ...purge }, "Removing a session's files failed, and will be tried again");
        continue;
      }
      await retention.finishPurge(purge);
    }
  }

  onModuleDestroy(): Promise<void> {
    return this.routines.stop();
  }
}
