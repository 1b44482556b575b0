import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { LOGGER, type Logger } from '#settings';
import { Store, type SessionRef } from '#store';
import { Leases } from '../session/leases.ts';
import { PeriodicTasks } from '../common/periodic-tasks.ts';
import { JobHost } from './host.ts';
import { ending, LOST } from './source.ts';

/** Makes the jobs that run agree with the jobs that Postgres has. */
@Injectable()
export class JobSweeper implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly routines: PeriodicTasks;

  constructor(
    private readonly store: Store,
    private readonly host: JobHost,
    private readonly leases: Leases,
    @Inject(LOGGER) logger: Logger,
  ) {
    this.routines = new PeriodicTasks(logger);
  }

  async onApplicationBootstrap(): Promise<void> {
    this.routines.every(1000, "Checking this worker's jobs", () => this.checkOwn());
    this.routines.everySession(
      1000,
      "Ending silent workers' jobs",
      () => this.store.workers.sessionsOfSilentHosts(this.leases.leaseMs),
      (session) => this.endAsLost(session, (_jobId, jobHost) => jobHost === session.workerId),
    );
    const listen = (message: { type: string } | null): void => {
      // If this fails, the timed check follows within a second.
      if (message?.type === 'nudge' && this.host.reporting().length > 0) this.checkOwn().catch(() => undefined);
    };
    await this.store.bus.subscribe('worker', this.leases.workerId, listen, this.routines.stopped);
  }

  private async checkOwn(): Promise<void> {
    const expected = new Set(this.host.reporting());
    const { workerId } = this.leases;
    for (const { id, stopRequester: by, suspended, ...session } of await this.store.workers.jobsOf(workerId)) {
      expected.delete(id);
      if (!this.host.has(id)) await this.endAsLost(session, (jobId) => jobId === id);
      else if (suspended) void this.host.stop(id, ending('stopped', 'Its tenant was suspended.'));
      else if (by)
        void this.host.stop(
          id,
          ending('stopped', by.type === 'system' ? 'Its run has ended.' : `${by.name} stopped it.`),
        );
    }
    // Their sessions were deleted, or another worker took this one for dead.
    for (const id of expected) void this.host.stop(id, LOST);
  }

  /** What is lost is decided again under the lock, so that a job ends once however many workers find it. */
  private endAsLost(
    { tenantId, sessionId }: SessionRef,
    lost: (jobId: string, jobHost: string | null) => boolean,
  ): Promise<void> {
    return this.store.tenant(tenantId, async (tx) => {
      const log = await tx.sessions.lock(sessionId);
      if (!log) return;
      const { jobHost } = log.session;
      for (const { id } of await tx.jobs.runningIn(log))
        if (lost(id, jobHost)) log.append({ type: 'job.ended', job_id: id, ...LOST });
    });
  }

  onModuleDestroy(): Promise<void> {
    return this.routines.stop();
  }
}
