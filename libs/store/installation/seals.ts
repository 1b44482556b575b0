// Every column whose name begins with `sealed_` holds sealed values, so one that is added later is rotated too.
import pg from 'pg';
import type { SecretKeyStatus } from '#protocol';
import type { Database } from '../database.ts';
import { sealedPrefix, type Sealer } from '../secrets.ts';

const BATCH = 100;

/** Whom a table's values are sealed for, as SQL, where that is not the row's id. */
const OWNERS: Partial<Record<string, string>> = { idempotency_keys: "concat_ws(' ', tenant_id, actor_id, key)" };

const COLUMNS = `
  SELECT relname AS "table", attname AS "column" FROM pg_attribute JOIN pg_class ON attrelid = oid
  WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND starts_with(attname, 'sealed_') ORDER BY 1, 2`;

interface SealedColumn {
  table: string;
  column: string;
  owner: string;
}

export class Seals {
  constructor(
    private readonly database: Database,
    private readonly sealer: Sealer,
  ) {}

  async status(): Promise<Pick<SecretKeyStatus, 'key_id' | 'secrets'>> {
    const { current, spare } = this.sealer.keyIds;
    const secrets = { current: 0, spare: 0, unreadable: 0 };
    for (const { table, column } of await this.columns()) {
      const rows = await this.database.query<{ prefix: string; count: number }>(
        'all tenants',
        `SELECT substr(${column}, 1, $1) AS prefix, count(*)::int FROM ${table} WHERE ${column} IS NOT NULL GROUP BY 1`,
        [sealedPrefix(current).length],
      );
      for (const { prefix, count } of rows) {
        const under = (id: string): boolean => prefix === sealedPrefix(id);
        secrets[under(current) ? 'current' : spare.some(under) ? 'spare' : 'unreadable'] += count;
      }
    }
    return { key_id: current, secrets };
  }

  /** Moves values from the spare keys to the current one until `signal` aborts, and says how many. Safe to stop or repeat. */
  async reseal(signal: AbortSignal): Promise<number> {
    let total = 0;
    for (const column of await this.columns()) {
      const damaged: string[] = [];
      for (let more = true; more && !signal.aborted;) {
        const known = damaged.length;
        const moved = await this.resealBatch(column, damaged);
        total += moved;
        more = moved + damaged.length - known === BATCH;
      }
    }
    return total;
  }

  /** The row locks keep a secret that is being changed from being overwritten with its old value. */
  private resealBatch({ table, column, owner }: SealedColumn, damaged: string[]): Promise<number> {
    const prefixes = this.sealer.keyIds.spare.map(sealedPrefix);
    return this.database.transact('all tenants', async (tx) => {
      const rows = await tx.query<{ place: string; sealed: string; owner: string }>(
        `SELECT ctid::text AS place, ${column} AS sealed, ${owner} AS owner FROM ${table}
         WHERE substr(${column}, 1, $1) = ANY($2) AND ctid <> ALL($3::tid[]) LIMIT ${BATCH} FOR NO KEY UPDATE SKIP LOCKED`,
        [prefixes[0]?.length ?? 0, prefixes, damaged],
      );
      let moved = 0;
      for (const row of rows) {
        const secret = this.opened(row);
        if (secret === null) {
          damaged.push(row.place);
          continue;
        }
        tx.send(`UPDATE ${table} SET ${column} = $2 WHERE ctid = $1::tid`, [
          row.place,
          this.sealer.seal(secret, row.owner),
        ]);
        moved++;
      }
      return moved;
    });
  }

  private opened({ sealed, owner }: { sealed: string; owner: string }): string | null {
    try {
      return this.sealer.open(sealed, owner);
    } catch {
      return null;
    }
  }

  private async columns(): Promise<SealedColumn[]> {
    const rows = await this.database.query<Omit<SealedColumn, 'owner'>>('all tenants', COLUMNS);
    return rows.map(({ table, column }) => ({
      table: pg.escapeIdentifier(table),
      column: pg.escapeIdentifier(column),
      owner: OWNERS[table] ?? 'id',
    }));
  }
}
