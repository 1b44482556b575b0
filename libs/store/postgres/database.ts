import pg from 'pg';
import type { Logger } from '#settings';
import { FairShare } from '#shares';
import { outages, transactions } from './metrics.ts';
import { APP_ROLE } from './migrate.ts';
import { OrmLender } from './orm.ts';
import { Transaction } from './transaction.ts';

const POOL_SIZE = 12;
const PATIENCE_MS = 10_000;
const MAINTENANCE_STALL_MS = 60_000;
/** Whoever takes one of the pool's last connections waits only briefly for a lock, so stuck tenants can never hold them all. */
const LAST_CONNECTIONS = 2;
const BRIEF_LOCK_WAIT = "SET LOCAL lock_timeout = '1s'";

/** The code is Postgres's own for too many connections, so that this counts as an outage. */
const busy = (): Error =>
  Object.assign(new Error("The tenant's share of the Postgres connections stayed in use"), { code: '53300' });

/** Whose rows a transaction may see. Row-level security reads it from the transaction's settings. */
export type TenantScope = { tenantId: string } | 'all tenants';

/** The connection broke after the commit was sent, so the transaction may or may not have happened. */
export class CommitOutcomeUnknown extends Error {}

function openPool(url: string, max: number, stallMs: number, logger: Logger): pg.Pool {
  const pool = new pg.Pool({
    connectionString: url,
    application_name: 'paddock',
    max,
    pipeline: true,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    idleTimeoutMillis: 300_000,
    connectionTimeoutMillis: PATIENCE_MS,
  });
  pool.on('error', (err) => logger.warn({ err }, 'An idle Postgres connection was lost'));
  pool.on('connect', (client) => {
    // A connection that breaks while in use fails its queries, and would also end the process if nobody listened.
    client.on('error', () => undefined);
    // Poolers refuse these as startup parameters. The second is for a long reply that a frozen process is not reading,
    // during which Postgres does not count as idle.
    for (const name of ['idle_in_transaction_session_timeout', 'tcp_user_timeout'])
      client.query(`SET ${name} = ${stallMs}`).catch(() => undefined);
  });
  return pool;
}

export class Database {
  private readonly orm = new OrmLender();
  private readonly shares = new FairShare(POOL_SIZE, { ms: PATIENCE_MS, error: busy });

  private constructor(
    private readonly pool: pg.Pool,
    private readonly reserve: pg.Pool,
    private readonly bypassesRowSecurity: boolean,
    private readonly logger: Logger,
  ) {}

  /** @param stallMs How long a frozen process may keep a transaction, and so a session's lock, before Postgres ends it. */
  static async open(url: string, stallMs: number, logger: Logger): Promise<Database> {
    const pool = openPool(url, POOL_SIZE, stallMs, logger);
    const { rows } = await pool.query<{ bypasses: boolean }>(
      'SELECT rolsuper OR rolbypassrls AS bypasses FROM pg_roles WHERE rolname = current_user',
    );
    const database = new Database(pool, openPool(url, 1, stallMs, logger), rows[0]?.bypasses ?? true, logger);
    await database.orm.warmUp(pool);
    return database;
  }

  /** For the operator's commands. It assumes neither tables nor the role that migrations make, so it must serve no tenant. */
  static forMaintenance(url: string, logger: Logger): Database {
    const open = (size: number): pg.Pool => openPool(url, size, MAINTENANCE_STALL_MS, logger);
    return new Database(open(2), open(1), false, logger);
  }

  async transact<T>(reach: TenantScope, work: (tx: Transaction) => Promise<T>): Promise<T> {
    const run = (): Promise<T> => {
      const crowded = reach !== 'all tenants' && this.shares.free < LAST_CONNECTIONS;
      return this.transactOn(this.pool, reach, (tx) => {
        if (crowded) tx.send(BRIEF_LOCK_WAIT);
        return work(tx);
      });
    };
    transactions.inc();
    try {
      return await (reach === 'all tenants' ? run() : this.shares.within(reach.tenantId, run));
    } catch (error) {
      if (isOutage(error)) outages.inc();
      throw error;
    } finally {
      transactions.dec();
    }
  }

  private async transactOn<T>(pool: pg.Pool, reach: TenantScope, work: (tx: Transaction) => Promise<T>): Promise<T> {
    const client = await pool.connect();
    const tx = new Transaction(client, this.orm, this.opening(reach));
    let result: T;
    try {
      result = await work(tx);
      await tx.commit();
    } catch (error) {
      tx.release(await tx.rollback());
      throw tx.commitSent && isOutage(error)
        ? new CommitOutcomeUnknown('Postgres was lost during a commit', { cause: error })
        : error;
    }
    tx.release(true);
    for (const effect of tx.effects) {
      Promise.resolve(effect()).catch((err: unknown) =>
        this.logger.warn({ err }, 'A wake-up was lost; the sweeper will repeat it'),
      );
    }
    return result;
  }

  /** One statement as a transaction of its own, in a single round trip. */
  query<Row>(reach: TenantScope, text: string, values: unknown[] = []): Promise<Row[]> {
    return this.transact(reach, (tx) => tx.lastQuery<Row>(text, values));
  }

  /** Like `query`, on a connection that is kept for it, so that a full pool cannot delay it. It must wait for no lock. */
  urgentQuery<Row>(reach: TenantScope, text: string, values: unknown[]): Promise<Row[]> {
    return this.transactOn(this.reserve, reach, (tx) => tx.lastQuery<Row>(text, values));
  }

  /** For `paddock doctor`, which reads a database without migrating it. */
  async hasTable(name: string): Promise<boolean> {
    return (await this.query('all tenants', 'SELECT WHERE to_regclass($1) IS NOT NULL', [name])).length > 0;
  }

  private opening(reach: TenantScope): string {
    const role = this.bypassesRowSecurity ? `SET LOCAL ROLE ${APP_ROLE};` : '';
    const scope =
      reach === 'all tenants' ? "paddock.all_tenants = 'on'" : `paddock.tenant = ${pg.escapeLiteral(reach.tenantId)}`;
    return `BEGIN; ${role} SET LOCAL ${scope}`;
  }

  async close(): Promise<void> {
    await Promise.all([this.pool.end(), this.reserve.end()]);
  }
}

const OUTAGE_CODES =
  /^(08|53|55P03|57P|25P03|40P01|ECONN|EPIPE|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|P1001|P1008|P1017)/;
const OUTAGE_MESSAGES =
  /connection (terminated|error|is closed)|not queryable|timeout exceeded when trying to connect|terminating connection/i;

/** Whether an error means that Postgres was away or busy, so that the same request may work later. */
export function isOutage(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  if (error instanceof CommitOutcomeUnknown) return true;
  return ('code' in error && OUTAGE_CODES.test(String(error.code))) || OUTAGE_MESSAGES.test(error.message);
}

/** Undefined if Postgres is away, for a reader that will read again anyway. */
export function unlessOutage<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch((error: unknown) => {
    if (!isOutage(error)) throw error;
    return undefined;
  });
}
