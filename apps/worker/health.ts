import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { messageOf } from '#protocol';
import { SETTINGS, SetupError, type Settings } from '#settings';
import { Store } from '#store';
import { Driver } from './driver.ts';
import { Leases } from './leases.ts';
import { Sweeper } from './sweeper.ts';

const STALLED_LEASES = 2;

/** /healthz and /readyz, if PADDOCK_WORKER_PORT is set. */
@Injectable()
export class Health implements OnApplicationShutdown {
  private readonly server = createServer((request, response) => {
    void this.report(request.url).then(({ status, body }) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
    );
  });

  constructor(
    private readonly store: Store,
    private readonly leases: Leases,
    private readonly driver: Driver,
    private readonly sweeper: Sweeper,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  async listen(): Promise<number | undefined> {
    const { PADDOCK_WORKER_PORT: port, PADDOCK_HOST: host } = this.settings;
    if (port === undefined) return undefined;
    await once(this.server.listen(port, host), 'listening').catch((error: unknown) => {
      throw new SetupError(
        `Cannot listen on ${host}:${port}: ${messageOf(error)}. Set PADDOCK_WORKER_PORT to a free port.`,
      );
    });
    return (this.server.address() as AddressInfo).port;
  }

  private async report(path: string | undefined): Promise<{ status: number; body: object }> {
    if (path === '/healthz') return { status: 200, body: { ok: true } };
    if (path !== '/readyz') return { status: 404, body: { ok: false } };
    const database = this.leases.alive;
    const queue = await this.store.queues.reachable(this.settings.PADDOCK_WORKER_POOL);
    // A queue can answer and still hand out nothing, so readiness also asks whether waiting work reaches this worker.
    const stalledMs = Math.min(this.sweeper.longestWaitMs, performance.now() - this.driver.lastJobAt);
    const starved = stalledMs > this.leases.leaseMs * STALLED_LEASES;
    const consuming = this.driver.full || !starved;
    const ok = database && queue && consuming;
    return { status: ok ? 200 : 503, body: { ok, database, queue, consuming } };
  }

  onApplicationShutdown(): void {
    this.server.close();
  }
}
