import { Inject, Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { SETTINGS, type Settings } from '#settings';
import { Store, type SessionRef } from '#store';
import { SessionConsumer } from '../session/consumer.ts';
import { metrics } from '../common/metrics.ts';
import { PeriodicTasks } from '../common/periodic-tasks.ts';
import { applyRetention } from './retention.ts';

/** Does whatever is due in Postgres, even if the queue has lost its message. Every worker sweeps, and repeats are harmless. */
@Injectable()
export class Sweeper implements OnApplicationBootstrap {
  /** The longest wait among the sessions that this worker had room for at the last sweep. */
  longestQueuedMs = 0;

  constructor(
    private readonly store: Store,
    private readonly tasks: PeriodicTasks,
    private readonly consumer: SessionConsumer,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  onApplicationBootstrap(): void {
    const { tasks, store, settings } = this;
    tasks.every(1000, 'Queueing due sessions', () => this.enqueueDue());
    tasks.everySession(
      250,
      'Expiring approvals',
      () => store.approvals.sessionsWithExpired(),
      (session) => this.expireApprovals(session),
    );
    tasks.every(600_000, 'Deleting old sessions', () => applyRetention(store, settings, tasks.stopped));
    tasks.every(600_000, 'Deleting expired logins', () => store.people.deleteExpired());
    tasks.every(600_000, 'Deleting expired rows', () => store.retention.deleteExpired());
  }

  private async enqueueDue(): Promise<void> {
    const pool = this.settings.PADDOCK_WORKER_POOL;
    const backlog = await this.store.backlog.enqueue(pool, this.consumer.roomFor);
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
}
