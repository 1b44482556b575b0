import pg from 'pg';
import type { Logger } from '#settings';
import { FairShare } from '#shares';
import { messageOf } from '#protocol';
import { codeOf, CommitOutcomeUnknown, ConnectionFailure, isOutage } from './errors.ts';
import { outages, transactions } from './metrics.ts';
import { APP_ROLE } from './migrate.ts';
import { OrmPool } from './orm.ts';
import { Transaction } from './transaction.ts';

const POOL_SIZE = 12;
const CONNECT_TIMEOUT_MS = 10_000;
const MAINTENANCE_STALL_MS = 60_000;
/**
 * A transaction that takes one of the pool's last connections waits only briefly for locks, so blocked tenants cannot
 * hold them all.
 */
const LAST_CONNECTIONS = 2;
const BRIEF_LOCK_WAIT = "SET LOCAL lock_timeout = '1s'";
/**
 * Most queries across tenants poll an index for rows that are briefly due. A plain index scan marks the entries of dead
 * rows, so that they are read once. A bitmap scan would read them every time, until the next vacuum.
 */
const ACROSS_TENANTS = "SET LOCAL paddock.all_tenants = 'on'; SET LOCAL enable_bitmapscan = off";

const busy = (): Error => new ConnectionFailure("The tenant's share of the Postgres connections stayed in use");

/** Whose rows a transaction may see. Row-level security reads it from the transaction's settings. */
export type TenantScope = { tenantId: string } | 'all tenants';

function openPool(url: string, max: number, stallMs: number, logger: Logger): pg.Pool {
  const pool = new pg.Pool({
    connectionString: url,
    application_name: 'paddock',
    max,
    pipeline: true,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    idleTimeoutMillis: 300_000,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
  });
  pool.on('error', (err) => logger.warn({ err }, 'An idle Postgres connection was lost'));
  pool.on('connect', (client) => {
    // A connection that breaks while in use also emits `error`, which would end the process if nothing listened.
    client.on('error', () => undefined);
    // Poolers refuse these as startup parameters. The second covers a frozen process that stops reading a long reply,
    // since Postgres does not count that time as idle.
    for (const name of ['idle_in_transaction_session_timeout', 'tcp_user_timeout'])
      client.query(`SET ${name} = ${stallMs}`).catch(() => undefined);
  });
  return pool;
}

export class Database {
  private readonly orm = new OrmPool();
  private readonly shares = new FairShare(POOL_SIZE, { ms: CONNECT_TIMEOUT_MS, error: busy });

  private constructor(
    private readonly pool: pg.Pool,
    private readonly urgentPool: pg.Pool,
    private readonly bypassesRowSecurity: boolean,
    private readonly logger: Logger,
  ) {}

  /** @param stallMs How long a frozen process may keep a transaction, and so a session's lock, before Postgres ends it. */
  static async open(url: string, stallMs: number, logger: Logger): Promise<Database> {
    const pool = openPool(url, POOL_SIZE, stallMs, logger);
    const { rows } = await pool.query<{ bypasses: boolean }>(
      'SELECT rolsuper OR rolbypassrls AS bypasses FROM pg_roles WHERE rolname = current_user',
    );
    return new Database(pool, openPool(url, 1, stallMs, logger), rows[0]?.bypasses ?? true, logger);
  }

  /**
   * For the operator's commands. It needs neither the tables nor the role that migrations create, so it must never serve
   * a tenant.
   */
  static forMaintenance(url: string, logger: Logger): Database {
    const open = (size: number): pg.Pool => openPool(url, size, MAINTENANCE_STALL_MS, logger);
    return new Database(open(2), open(1), false, logger);
  }

  async transact<T>(scope: TenantScope, work: (tx: Transaction) => Promise<T>): Promise<T> {
    const run = (): Promise<T> => {
      const crowded = scope !== 'all tenants' && this.shares.free < LAST_CONNECTIONS;
      return this.transactOn(this.pool, scope, (tx) => {
        if (crowded) tx.send(BRIEF_LOCK_WAIT);
        return work(tx);
      });
    };
    transactions.inc();
    try {
      return await (scope === 'all tenants' ? run() : this.shares.within(scope.tenantId, run));
    } catch (error) {
      if (isOutage(error)) outages.inc();
      throw error;
    } finally {
      transactions.dec();
    }
  }

  private async transactOn<T>(pool: pg.Pool, scope: TenantScope, work: (tx: Transaction) => Promise<T>): Promise<T> {
    const client = await pool.connect().catch((cause: unknown) => {
      // pg gives no code to a timeout, or to a connection that closes while it is being made.
      throw codeOf(cause) || pool.ending ? cause : new ConnectionFailure(messageOf(cause), { cause });
    });
    const tx = new Transaction(client, this.orm, this.beginStatement(scope));
    let result: T;
    try {
      result = await work(tx);
      await tx.commit();
    } catch (thrown) {
      // Prisma wraps an error, and the statements after a failed one fail with a code of their own. Both would hide an outage.
      const error = isOutage(tx.firstError) ? tx.firstError : thrown;
      tx.release(await tx.rollback());
      throw tx.commitSent && isOutage(error)
        ? new CommitOutcomeUnknown('Postgres was lost during a commit', { cause: error })
        : error;
    }
    tx.release(true);
    this.runAfterCommit(tx);
    return result;
  }

  runAfterCommit(tx: Transaction): void {
    const warn = (err: unknown): void => this.logger.warn({ err }, 'A wake-up was lost; the sweeper will repeat it');
    for (const hook of tx.afterCommitHooks) Promise.resolve(hook()).catch(warn);
  }

  /** Runs one statement as a transaction of its own, in a single round trip. */
  query<Row>(scope: TenantScope, text: string, values: unknown[] = []): Promise<Row[]> {
    return this.transact(scope, (tx) => tx.lastQuery<Row>(text, values));
  }

  /** Like `query`, on a reserved connection, so that a full pool cannot delay it. The statement must not wait for a lock. */
  urgentQuery<Row>(scope: TenantScope, text: string, values: unknown[]): Promise<Row[]> {
    return this.transactOn(this.urgentPool, scope, (tx) => tx.lastQuery<Row>(text, values));
  }

  /** For `paddock doctor`, which reads a database without migrating it. */
  async hasTable(name: string): Promise<boolean> {
    return (await this.query('all tenants', 'SELECT WHERE to_regclass($1) IS NOT NULL', [name])).length > 0;
  }

  private beginStatement(scope: TenantScope): string {
    const role = this.bypassesRowSecurity ? `SET LOCAL ROLE ${APP_ROLE};` : '';
    const settings =
      scope === 'all tenants' ? ACROSS_TENANTS : `SET LOCAL paddock.tenant = ${pg.escapeLiteral(scope.tenantId)}`;
    return `BEGIN; ${role} ${settings}`;
  }

  async close(): Promise<void> {
    await Promise.all([this.pool.end(), this.urgentPool.end()]);
  }
}
