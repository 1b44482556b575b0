// Every column whose name begins with `sealed_` holds sealed values, so one that is added later is rotated too.
import pg from 'pg';
import { OPERATOR, type SecretKeyStatus } from '#protocol';
import { SetupError } from '#settings';
import { sealedPrefix } from '../secrets/sealer.ts';
import { audit } from '../tenancy/audit.ts';
import { CrossTenant } from '../tenancy/cross-tenant.ts';
import { OPERATOR_TENANT } from '../tenancy/scope.ts';

const BATCH = 100;

/** SQL for the owner that a table's values are sealed for. The default is the row's id. */
const OWNERS: Partial<Record<string, string>> = { idempotency_keys: "concat_ws(' ', tenant_id, actor_id, key)" };

const COLUMNS = `
  SELECT relname AS "table", attname AS "column" FROM pg_attribute JOIN pg_class ON attrelid = oid
  WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND starts_with(attname, 'sealed_') ORDER BY 1, 2`;

const RECORD_KEYS = 'INSERT INTO secret_keys SELECT unnest($1::text[]) ON CONFLICT DO NOTHING';

interface SealedColumn {
  table: string;
  column: string;
  owner: string;
}

export class SealedSecrets extends CrossTenant<'sealer'> {
  /** Throws a SetupError if the database's servers have used a key that this one lacks. Changes nothing. */
  async check(): Promise<void> {
    const { current, spare } = this.services.sealer.keyIds;
    const used = await this.usedKeys();
    const lacking = used.filter((id) => id !== current && !spare.includes(id));
    if (used.length > 0 && lacking.length === 0) return;
    const { secrets } = await this.status();
    // If the database lists no key yet, its secrets decide. A few unreadable ones may be left from a key that was lost
    // long ago.
    if (used.length === 0 && (secrets.unreadable === 0 || secrets.current + secrets.spare > 0)) return;
    throw new SetupError(
      `The secret key (${current}) is not the one that this database uses${lacking.length > 0 ? ` (${lacking.join(', ')})` : ''}, ` +
        `and ${secrets.unreadable} of its stored secrets would not open. Give that key as PADDOCK_SECRET_KEY or ` +
        'PADDOCK_SPARE_SECRET_KEY, or put back its keys.json. If it is lost for good, run `paddock secret-key adopt`.',
    );
  }

  /** Checks the keys, and records that this server seals with the current one, so that every later server must have it. */
  async register(): Promise<void> {
    await this.transact(async (tx) => {
      // If two servers start together with different keys, the second must see the first one's key.
      tx.lock('secret keys');
      await tx.query('SELECT');
      await this.check();
      const { current, spare } = this.services.sealer.keyIds;
      const inherited = (await this.usedKeys()).length === 0 && (await this.status()).secrets.spare > 0;
      tx.send(RECORD_KEYS, [inherited ? [current, ...spare] : [current]]);
    });
  }

  /** Lets servers start with only these keys. Values sealed under another key stay, and open again if that key is found. */
  async adopt(): Promise<Pick<SecretKeyStatus, 'key_id' | 'secrets'>> {
    const { key_id: targetId, secrets: details } = await this.status();
    const spare = details.spare > 0 ? this.services.sealer.keyIds.spare : [];
    await this.transact(async (tx) => {
      tx.send('DELETE FROM secret_keys');
      await tx.query(RECORD_KEYS, [[targetId, ...spare]]);
      audit({ tx, tenantId: OPERATOR_TENANT }, { action: 'secret_key.adopted', actor: OPERATOR, targetId, details });
    });
    return { key_id: targetId, secrets: details };
  }

  private async usedKeys(): Promise<string[]> {
    if (!(await this.services.database.hasTable('secret_keys'))) return [];
    const rows = await this.query<{ id: string }>('SELECT id FROM secret_keys ORDER BY id');
    return rows.map(({ id }) => id);
  }

  async status(): Promise<Pick<SecretKeyStatus, 'key_id' | 'secrets'>> {
    const { current, spare } = this.services.sealer.keyIds;
    const secrets = { current: 0, spare: 0, unreadable: 0 };
    for (const { table, column } of await this.columns()) {
      const rows = await this.query<{ prefix: string; count: number }>(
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

  /** Moves values from the spare keys to the current one until `signal` aborts, and counts them. It is safe to repeat. */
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
    const { key_id, secrets } = await this.status();
    // Nothing needs the spare keys any more, so servers may start without them.
    if (secrets.spare === 0) {
      const text = `WITH old AS (DELETE FROM secret_keys WHERE id = ANY($2)) ${RECORD_KEYS}`;
      await this.query(text, [[key_id], this.services.sealer.keyIds.spare]);
    }
    return total;
  }

  /** The row locks keep a secret that is being changed from being overwritten with its old value. */
  private resealBatch({ table, column, owner }: SealedColumn, damaged: string[]): Promise<number> {
    const { sealer } = this.services;
    const prefixes = sealer.keyIds.spare.map(sealedPrefix);
    return this.transact(async (tx) => {
      const rows = await tx.query<{ ctid: string; sealed: string; owner: string }>(
        `SELECT ctid::text AS ctid, ${column} AS sealed, ${owner} AS owner FROM ${table}
         WHERE substr(${column}, 1, $1) = ANY($2) AND ctid <> ALL($3::tid[]) LIMIT ${BATCH} FOR NO KEY UPDATE SKIP LOCKED`,
        [prefixes[0]?.length ?? 0, prefixes, damaged],
      );
      let moved = 0;
      for (const row of rows) {
        const secret = sealer.tryOpen(row.sealed, row.owner);
        if (secret === null) {
          damaged.push(row.ctid);
          continue;
        }
        tx.send(`UPDATE ${table} SET ${column} = $2 WHERE ctid = $1::tid`, [row.ctid, sealer.seal(secret, row.owner)]);
        moved++;
      }
      return moved;
    });
  }

  private async columns(): Promise<SealedColumn[]> {
    const rows = await this.query<Omit<SealedColumn, 'owner'>>(COLUMNS);
    return rows.map(({ table, column }) => ({
      table: pg.escapeIdentifier(table),
      column: pg.escapeIdentifier(column),
      owner: OWNERS[table] ?? 'id',
    }));
  }
}
