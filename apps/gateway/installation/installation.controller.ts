import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Inject } from '@nestjs/common';
import { SETTINGS, type Settings } from '#settings';
import { DEFAULT_POOL, Store } from '#store';
import type { Call } from '../http/call.ts';
import { Serves } from '../http/route.ts';

/** A Postgres that is cut off, and not down, never answers. */
const PATIENCE_MS = 2000;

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
      Promise.race([
        this.store.workers.countLive(this.settings.PADDOCK_LEASE_SECONDS * 1000).catch(() => null),
        sleep(PATIENCE_MS, null, { ref: false }),
      ]),
      this.store.queues.reachable(DEFAULT_POOL),
    ]);
    const database = workers !== null;
    if (!database || !queue) call.reply.status(503);
    return { ok: database && queue, database, queue, workers: workers ?? 0 };
  }
}
