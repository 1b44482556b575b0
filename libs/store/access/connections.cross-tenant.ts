import { randomBytes } from 'node:crypto';
import type { Transaction } from '../postgres/transaction.ts';
import { hashToken } from '../secrets/sealer.ts';
import { CrossTenant } from '../tenancy/cross-tenant.ts';

/** How long a connection counts without being renewed, such as after its gateway has died. */
export const CONNECTION_LIFE_MS = 30_000;

const UNTIL = `clock_timestamp() + interval '${CONNECTION_LIFE_MS} ms'`;

// Keys are hexadecimal, so this range holds every key that begins with the tenant's prefix.
const COUNT = "SELECT count(*)::int FROM throttles WHERE key > $1 AND key < $1 || 'g' AND clear_at > clock_timestamp()";

const prefixOf = (tenantId: string): string => hashToken(`connections ${tenantId}`);

/** Counts tenants' open sockets and streams across all gateways. Each is a row of `throttles` that its gateway renews. */
export class Connections extends CrossTenant {
  async count(tenantId: string): Promise<number> {
    const [row] = await this.transactAs(tenantId, (tx) => tx.lastQuery<{ count: number }>(COUNT, [prefixOf(tenantId)]));
    return row?.count ?? 0;
  }

  /** Resolves to the new connection's key, or to null if the tenant has `limit` already. */
  open(tenantId: string, limit: number): Promise<string | null> {
    const prefix = prefixOf(tenantId);
    return this.transactAs(tenantId, async (tx) => {
      tx.lock(`connections of ${tenantId}`);
      const [row] = await tx.lastQuery<{ key: string }>(
        `INSERT INTO throttles (key, clear_at) SELECT $2, ${UNTIL} WHERE (${COUNT}) < $3 RETURNING key`,
        [prefix, prefix + randomBytes(12).toString('hex'), limit],
      );
      return row?.key ?? null;
    });
  }

  async renew(keys: string[]): Promise<void> {
    await this.query(`UPDATE throttles SET clear_at = ${UNTIL} WHERE key = ANY($1)`, [keys]);
  }

  async close(tenantId: string, key: string): Promise<void> {
    await this.transactAs(tenantId, (tx) => tx.lastQuery('DELETE FROM throttles WHERE key = $1', [key]));
  }

  /** Uses the tenant's share of the pool, although `throttles` belongs to no tenant. A crash may lose the write. */
  private transactAs<T>(tenantId: string, work: (tx: Transaction) => Promise<T>): Promise<T> {
    return this.services.database.transact({ tenantId }, (tx) => {
      tx.send("SET LOCAL paddock.all_tenants = 'on'");
      tx.send('SET LOCAL synchronous_commit = off');
      return work(tx);
    });
  }
}
