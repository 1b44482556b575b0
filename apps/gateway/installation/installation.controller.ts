import { setTimeout as sleep } from 'node:timers/promises';
import { Controller } from '@nestjs/common';
import { DEFAULT_POOL } from '#store';
import { Serves, type ApiRequest } from '../http/route.ts';
import { Service } from '../http/service.ts';

/** A Postgres that is unreachable, unlike one that is down, never answers. */
const READINESS_TIMEOUT_MS = 2000;
const RESEAL_MS = 10_000;

@Controller()
export class InstallationController extends Service {
  @Serves('health')
  health() {
    return Promise.resolve({ ok: true });
  }

  /** A gateway is ready even without a worker or a runner, because the work that it accepts waits in Postgres. */
  @Serves('readiness')
  async readiness(request: ApiRequest<'readiness'>) {
    const [counts, queue] = await Promise.all([
      Promise.race([this.countServers().catch(() => null), sleep(READINESS_TIMEOUT_MS, null, { ref: false })]),
      this.store.queues.reachable(DEFAULT_POOL),
    ]);
    const database = counts !== null;
    if (!database || !queue) request.reply.status(503);
    return { ok: database && queue, database, queue, ...(counts ?? { workers: 0, runners: 0 }) };
  }

  @Serves('listWorkers')
  workers(request: ApiRequest<'listWorkers'>) {
    return this.store.workers.list(request.query, this.settings.PADDOCK_LEASE_SECONDS * 1000);
  }

  @Serves('getSecretKey')
  async secretKey() {
    return { ...(await this.store.sealedSecrets.status()), keys_file: !this.settings.PADDOCK_SECRET_KEY };
  }

  @Serves('resealSecrets')
  async reseal(request: ApiRequest<'resealSecrets'>) {
    const resealed = await this.store.sealedSecrets.reseal(AbortSignal.timeout(RESEAL_MS));
    const status = await this.secretKey();
    return request.commit((tx) => {
      if (resealed > 0) request.audit(tx, 'secret_key.resealed', status.key_id, { resealed, ...status.secrets });
      return Promise.resolve({ ...status, resealed });
    });
  }

  private async countServers(): Promise<{ workers: number; runners: number }> {
    const workers = await this.store.workers.countLive(this.settings.PADDOCK_LEASE_SECONDS * 1000);
    return { workers, runners: (await this.store.runnerStatuses.countByState()).online };
  }
}
