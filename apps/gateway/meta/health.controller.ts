import { Controller, Inject } from '@nestjs/common';
import { SETTINGS, type Settings } from '#settings';
import { DEFAULT_POOL, Store } from '#store';
import type { Call } from '../http/call.ts';
import { Serves } from '../http/route.ts';

@Controller()
export class HealthController {
  constructor(
    private readonly store: Store,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  @Serves('health')
  health() {
    return Promise.resolve({ ok: true });
  }

  /** A gateway with no worker is still ready: what it accepts waits in Postgres. */
  @Serves('readiness')
  async readiness(call: Call<'readiness'>) {
    const [workers, queue] = await Promise.all([
      this.store.installation.liveWorkers(this.settings.PADDOCK_LEASE_SECONDS * 1000).catch(() => null),
      this.store.queues.reachable(DEFAULT_POOL),
    ]);
    const database = workers !== null;
    if (!database || !queue) call.reply.status(503);
    return { ok: database && queue, database, queue, workers: workers ?? 0 };
  }
}
