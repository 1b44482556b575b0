import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { serveProbes, SETTINGS, type Settings } from '#settings';
import { Store } from '#store';
import { SessionConsumer } from '../session/consumer.ts';
import { Leases } from '../session/leases.ts';
import { Sweeper } from './sweeper.ts';

const STALLED_LEASES = 2;

/** /healthz, /readyz and /metrics, if PADDOCK_WORKER_PORT is set. */
@Injectable()
export class Health implements OnApplicationShutdown {
  private server: Server | undefined;

  constructor(
    private readonly store: Store,
    private readonly leases: Leases,
    private readonly consumer: SessionConsumer,
    private readonly sweeper: Sweeper,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  async listen(): Promise<number | undefined> {
    this.server = await serveProbes(this.settings, 'PADDOCK_WORKER_PORT', {
      '/healthz': () => Promise.resolve({ ok: true }),
      '/readyz': () => this.readiness(),
    });
    return (this.server?.address() as AddressInfo | undefined)?.port;
  }

  private async readiness() {
    const database = this.leases.alive;
    const queue = await this.store.queues.reachable(this.settings.PADDOCK_WORKER_POOL);
    // A queue can be reachable and still deliver nothing, so this also checks whether waiting work reaches this worker.
    const stalledMs = Math.min(this.sweeper.longestQueuedMs, performance.now() - this.consumer.lastMessageAt);
    const starved = stalledMs > this.leases.leaseMs * STALLED_LEASES;
    const consuming = this.consumer.open && !starved;
    return { ok: database && queue && consuming, database, queue, consuming };
  }

  onApplicationShutdown(): void {
    this.server?.close();
  }
}
