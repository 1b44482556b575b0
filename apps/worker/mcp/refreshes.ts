import { Inject, Injectable, type OnApplicationBootstrap, type OnApplicationShutdown } from '@nestjs/common';
import { Egress } from '#egress';
import { TokenSource, finishRefreshes } from '#mcp';
import { policiesInForce } from '#sessions';
import { LOGGER, type Logger } from '#settings';
import { Store } from '#store';
import { PeriodicTasks } from '../common/periodic-tasks.ts';

/**
 * Repeats an OAuth refresh whose process died. Waiting for the token's next use would be too late, since a server that
 * accepts a used refresh token again does so only for some seconds.
 */
@Injectable()
export class McpRefreshes implements OnApplicationBootstrap, OnApplicationShutdown {
  private readonly repeating = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly egress: Egress,
    private readonly tasks: PeriodicTasks,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  onApplicationBootstrap(): void {
    this.tasks.every(2000, 'Looking for abandoned OAuth refreshes', () => this.sweep());
  }

  async onApplicationShutdown(): Promise<void> {
    await finishRefreshes();
  }

  /** This does not wait for the refreshes, so that one slow token endpoint delays no other. */
  private async sweep(): Promise<void> {
    for (const { tenantId, vaultId, id } of await this.store.vaults.abandonedRefreshes()) {
      if (this.repeating.has(id)) continue;
      this.repeating.add(id);
      void this.repeat(tenantId, vaultId, id)
        .catch((err: unknown) =>
          this.logger.warn({ err, tenantId }, 'An abandoned OAuth refresh could not be repeated'),
        )
        .finally(() => this.repeating.delete(id));
    }
  }

  private async repeat(tenantId: string, vaultId: string, id: string): Promise<void> {
    const { store } = this;
    const bearer = await store.tenant(tenantId, async (tx) => {
      const credential = (await tx.credentials.usable([vaultId])).find((usable) => usable.id === id);
      const policies = await policiesInForce(tx);
      const fetch = this.egress.fetchFor((await tx.account.get()).quotas.private_hosts ?? [], tenantId);
      return credential && new TokenSource({ store, tenantId, policies, fetch }, credential);
    });
    await bearer?.refresh();
  }
}
