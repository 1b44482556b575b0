import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { readListing, testProvider } from '#models';
import { withDeadline, type ProviderModel, type ProviderTest, type ReportedModels } from '#protocol';
import { FairShare } from '#shares';
import type { UsableProvider } from '#store';
import { tenantFetch } from '../http/egress.ts';
import { Service } from '../http/service.ts';

const TTL_MS = 3_600_000;
const SWEEP_MS = 30_000;
const CONCURRENCY = 16;
/** Long enough for a local server to load a model. */
const SWEEP_TIMEOUT_MS = 120_000;
const REQUEST_TIMEOUT_MS = 5000;

/** Refreshes each provider's list of models when the provider is saved or tested, and every hour. */
@Injectable()
export class ModelListings extends Service implements OnModuleInit, OnModuleDestroy {
  private readonly stopping = new AbortController();
  private sweeping: Promise<void> | undefined;

  onModuleInit(): void {
    this.sweeping = this.sweep();
  }

  async onModuleDestroy(): Promise<void> {
    this.stopping.abort();
    await this.sweeping;
  }

  /** Never throws, so a slow provider does not fail a request. The listing stays due, and the sweep tries again. */
  async refresh(tenantId: string, id: string, timeoutMs = REQUEST_TIMEOUT_MS): Promise<void> {
    try {
      const found = await this.open(tenantId, id);
      if (!found) return;
      const signal = withDeadline(this.stopping.signal, timeoutMs);
      const listing = await readListing(found.provider, found.access, { signal });
      if (listing.ok) await this.save(tenantId, found.provider, listing.reported);
    } catch (err) {
      this.logger.warn({ err, tenantId, providerId: id }, "A provider's listing could not be refreshed");
    }
  }

  /** Null if the tenant has no such provider. */
  async test(
    tenantId: string,
    id: string,
    options: { model?: string | ProviderModel; signal: AbortSignal },
  ): Promise<ProviderTest | null> {
    const found = await this.open(tenantId, id);
    if (!found) return null;
    const { reported, ...result } = await testProvider(found.provider, { ...found.access, ...options });
    if (reported) await this.save(tenantId, found.provider, reported);
    return result;
  }

  private open(tenantId: string, id: string) {
    return this.store.tenant(tenantId, async (tx) => {
      const provider = (await tx.providers.usable()).find((usable) => usable.id === id);
      return provider && { provider, access: { ...provider.secrets(), fetch: await tenantFetch(this.egress, tx) } };
    });
  }

  private save(tenantId: string, provider: UsableProvider, reported: ReportedModels): Promise<void> {
    return this.store.tenant(tenantId, (tx) => tx.providers.saveReported(provider, reported, TTL_MS));
  }

  /** Refreshes the listings that are due. A provider that hangs blocks only one of its own tenant's slots. */
  private async sweep(): Promise<void> {
    const { signal } = this.stopping;
    const shares = new FairShare(CONCURRENCY);
    const refreshes = new Set<Promise<unknown>>();
    while (!signal.aborted) {
      const running = [...refreshes];
      // If Postgres is unavailable, the next sweep finds the same providers.
      const due =
        shares.free > 0 && (await this.store.providers.claimListing(shares.atLimit(), TTL_MS).catch(() => undefined));
      if (due) {
        const refresh = shares
          .within(due.tenantId, () => this.refresh(due.tenantId, due.id, SWEEP_TIMEOUT_MS))
          .finally(() => refreshes.delete(refresh));
        refreshes.add(refresh);
      } else {
        const woken = new AbortController();
        const pause = AbortSignal.any([signal, woken.signal]);
        await Promise.race([...running, sleep(SWEEP_MS, undefined, { signal: pause }).catch(() => undefined)]);
        woken.abort();
      }
    }
    await Promise.all(refreshes);
  }
}
