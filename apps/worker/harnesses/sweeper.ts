import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { Store } from '#store';
import { Leases } from '../session/leases.ts';
import { PeriodicTasks } from '../common/periodic-tasks.ts';
import { HarnessHost, LOST } from './host.ts';

/** Closes the programs that have rested too long, and makes those that run agree with those that Postgres has. */
@Injectable()
export class HarnessSweeper implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly routines: PeriodicTasks;

  constructor(
    private readonly store: Store,
    private readonly host: HarnessHost,
    private readonly leases: Leases,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) logger: Logger,
  ) {
    this.routines = new PeriodicTasks(logger);
  }

  onApplicationBootstrap(): void {
    this.routines.every(1000, 'Checking harnesses', () => this.sweep());
  }

  private async sweep(): Promise<void> {
    this.closeRested();
    const { workerId, leaseMs } = this.leases;
    const expected = this.host.all().filter(({ logged }) => logged);
    const listed = await this.store.workers.harnessesToCheck(workerId, leaseMs);
    const here = new Set(this.host.all().map(({ guest }) => guest.id));
    for (const session of listed)
      if (!here.has(session.harnessId)) await this.host.logEnd(session, session.harnessId, LOST);
    for (const { guest } of expected) {
      const row = listed.find(({ harnessId }) => harnessId === guest.id);
      if (!row) void guest.close(LOST);
      else if (row.over)
        void guest.close({ reason: 'stopped', message: 'Its session was archived, or its tenant suspended.' });
    }
  }

  private closeRested(): void {
    for (const { guest, restingSince } of this.host.all()) {
      const [reason, setting] = guest.busy
        ? (['waited', 'PADDOCK_HARNESS_WAIT_SECONDS'] as const)
        : (['idle', 'PADDOCK_HARNESS_IDLE_SECONDS'] as const);
      const seconds = this.settings[setting];
      if (restingSince !== null && performance.now() - restingSince > seconds * 1000)
        void guest.close({ reason, message: `It had nothing to do for ${seconds} s (${setting}).` });
    }
  }

  onModuleDestroy(): Promise<void> {
    return this.routines.stop();
  }
}
