import type { EventEmitter } from 'node:events';
import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { ApiError, quotaInForce } from '#protocol';
import { CONNECTION_LIFE_MS, Store, type Caller } from '#store';

const RETRY_SECONDS = 5;

const tooMany = (limit: number): ApiError =>
  new ApiError(
    'rate_limited',
    `This tenant may have ${limit} sockets and streams open (its quota max_connections). Close one, or try again in ${RETRY_SECONDS} s.`,
    { retry_after_seconds: RETRY_SECONDS },
  );

/** The quota max_connections. Its default is counted in memory, by each gateway for itself, and so costs no query. */
@Injectable()
export class ConnectionLimit implements OnApplicationShutdown {
  /** The tenant of each counted connection, by its key. */
  private readonly counted = new Map<string, string>();
  /** How many connections each tenant has to this gateway. */
  private readonly localCounts = new Map<string, number>();
  private readonly renewals = setInterval(() => this.renew(), CONNECTION_LIFE_MS / 3).unref();

  constructor(private readonly store: Store) {}

  /** Counts a connection until it closes, or refuses it. */
  async hold(caller: Caller, connection: EventEmitter & { destroyed: boolean }): Promise<void> {
    const { tenantId, quotas } = caller;
    const whenClosed = (release: () => unknown): unknown =>
      connection.destroyed ? release() : connection.once('close', () => void release());
    this.requireDefaultRoom(caller);
    this.countLocally(tenantId, 1);
    whenClosed(() => this.countLocally(tenantId, -1));
    if (quotas.max_connections === undefined) return;
    const key = await this.store.connections.open(tenantId, quotas.max_connections);
    if (!key) throw tooMany(quotas.max_connections);
    this.counted.set(key, tenantId);
    await whenClosed(() => this.release(key, tenantId));
  }

  /** A browser cannot read why its socket was refused, so it is told when it asks for the ticket. */
  async requireRoom(caller: Caller): Promise<void> {
    this.requireDefaultRoom(caller);
    const limit = caller.quotas.max_connections;
    if (limit !== undefined && (await this.store.connections.count(caller.tenantId)) >= limit) throw tooMany(limit);
  }

  private requireDefaultRoom({ tenantId, quotas }: Caller): void {
    const limit = quotas.max_connections === undefined ? quotaInForce(quotas, 'max_connections') : null;
    if (limit !== null && (this.localCounts.get(tenantId) ?? 0) >= limit) throw tooMany(limit);
  }

  private countLocally(tenantId: string, change: 1 | -1): void {
    const count = (this.localCounts.get(tenantId) ?? 0) + change;
    if (count === 0) this.localCounts.delete(tenantId);
    else this.localCounts.set(tenantId, count);
  }

  /** If this fails, the connection stops counting for want of renewal. */
  private async release(key: string, tenantId: string): Promise<void> {
    await this.store.connections.close(tenantId, key).catch(() => undefined);
    this.counted.delete(key);
  }

  private renew(): void {
    if (this.counted.size > 0) this.store.connections.renew([...this.counted.keys()]).catch(() => undefined);
  }

  /** Our clients are about to connect to another gateway, and need their places for that. */
  async onApplicationShutdown(): Promise<void> {
    clearInterval(this.renewals);
    await Promise.all([...this.counted].map(([key, tenantId]) => this.release(key, tenantId)));
  }
}
