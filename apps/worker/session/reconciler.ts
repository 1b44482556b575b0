import { Inject, Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Store, type SessionRef } from '#store';
import { PeriodicTasks } from '../common/periodic-tasks.ts';
import { FEATURES, type Feature, type TrackedWork } from './feature.ts';
import { Leases } from './leases.ts';

/** Compares the work that the log has as under way with the work that really runs, and recovers whatever is lost. */
@Injectable()
export class Reconciler implements OnApplicationBootstrap {
  constructor(
    private readonly store: Store,
    private readonly leases: Leases,
    private readonly tasks: PeriodicTasks,
    @Inject(FEATURES) private readonly features: Feature[],
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    const kinds = this.features.flatMap(({ trackedWork }) => trackedWork ?? []);
    for (const work of kinds) {
      this.tasks.everySession(
        1000,
        `Reconciling ${work.name}`,
        () => this.findLost(work),
        ({ tenantId, sessionId, ids }) =>
          this.store.tenant(tenantId, async (tx) => {
            const log = await tx.sessions.lock(sessionId);
            if (log) await work.recover(tx, log, ids);
          }),
      );
    }
    // A notification may be a request to stop something. If this check fails, the periodic one follows within a second.
    const onMessage = (message: { type: string } | null): void => {
      if (message?.type !== 'nudge') return;
      for (const work of kinds) if (work.local?.().length) this.findLost(work).catch(() => undefined);
    };
    await this.store.bus.subscribe('worker', this.leases.workerId, onMessage, this.tasks.stopped);
  }

  private async findLost(work: TrackedWork): Promise<(SessionRef & { ids: string[] })[]> {
    // Local work is read both before and after the query, since some may start or end while the query runs.
    const logged = work.local?.().filter((each) => each.logged) ?? [];
    const rows = new Map((await work.list(this.leases.workerId, this.leases.leaseMs)).map((row) => [row.id, row]));
    for (const { id } of logged) work.stopIfUnwanted?.(id, rows.get(id));
    for (const { id } of work.local?.() ?? []) rows.delete(id);

    const lost = new Map<string, SessionRef & { ids: string[] }>();
    for (const { tenantId, sessionId, id } of rows.values())
      lost.set(sessionId, { tenantId, sessionId, ids: [...(lost.get(sessionId)?.ids ?? []), id] });
    return [...lost.values()];
  }
}
