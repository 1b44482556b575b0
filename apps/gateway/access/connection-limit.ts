import type { EventEmitter } from 'node:events';
import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { Refusal } from '#protocol';
import { CONNECTION_LIFE_MS, Store, type Caller } from '#store';

const RETRY_SECONDS = 5;

const tooMany = (limit: number): Refusal =>
  new Refusal(
    'rate_limited',
    `This tenant may have ${limit} sockets and streams open (its quota max_connections). Close one, or try again in ${RETRY_SECONDS} s.`,
    { retry_after_seconds: RETRY_SECONDS },
  );

/** The quota max_connections. A tenant that has none costs no query. */
@Injectable()
export class ConnectionLimit implements OnApplicationShutdown {
  /** The tenant of each counted connection, by its key. */
  private readonly counted = new Map<string, string>();
  private readonly renewals = setInterval(() => this.renew(), CONNECTION_LIFE_MS / 3).unref();

  constructor(private readonly store: Store) {}

  /** Counts a connection until it closes, or refuses it. */
  async hold({ tenantId, quotas }: Caller, connection: EventEmitter & { destroyed: boolean }): Promise<void> {
    if (quotas.max_connections === undefined) return;
    const key = await this.store.connections.open(tenantId, quotas.max_connections);
    if (!key) throw tooMany(quotas.max_connections);
    this.counted.set(key, tenantId);
    if (connection.destroyed) await this.release(key, tenantId);
    else connection.once('close', () => void this.release(key, tenantId));
  }

  /** A browser cannot read why its socket was refused, so it is told when it asks for the ticket. */
  async requireRoom({ tenantId, quotas: { max_connections: limit } }: Caller): Promise<void> {
    if (limit !== undefined && (await this.store.connections.count(tenantId)) >= limit) throw tooMany(limit);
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
