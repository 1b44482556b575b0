import type { Quotas } from '#protocol';
import type { Bus } from '../messaging/bus.ts';
import type { Queues } from '../messaging/queues.ts';
import type { Transaction } from '../postgres/transaction.ts';
import type { Sealer } from '../secrets/sealer.ts';

/** The tenant that owns what the operator makes: shared providers, the baseline policy and their audit trail. */
export const OPERATOR_TENANT = 'operator';

export const DEFAULT_POOL = 'default';

/** The pool of workers and runners that serves a tenant. */
export const poolOf = (quotas: Quotas): string => quotas.pool ?? DEFAULT_POOL;

/** `poolOf` as SQL, for the tenant `t`. */
export const POOL = `coalesce(t.quotas ->> 'pool', '${DEFAULT_POOL}')`;

/**
 * SQL that joins the root of the family of the session `s`, as `root`. Its id is worked out in a subquery of its own.
 * Under row-level security, Postgres looks up only plain values in an index, and would read all the tenant's sessions.
 */
export const JOIN_ROOT_OF_S = `CROSS JOIN LATERAL (SELECT coalesce(s.lineage ->> 'rootId', s.id) AS root_id OFFSET 0) AS its
  JOIN sessions root ON root.tenant_id = s.tenant_id AND root.id = its.root_id`;

/**
 * SQL that joins a row's tenant, as `t`, for a query that looks for work across tenants. Postgres expects few tenants to
 * pass a filter, so with a plain join it would begin with them, and search once for each.
 */
export const joinTenantOf = (alias: string): string =>
  `CROSS JOIN LATERAL (SELECT * FROM tenants WHERE id = ${alias}.tenant_id OFFSET 0) AS t`;

/** One tenant's transaction, with the services that its queries use. */
export interface QueryScope {
  tenantId: string;
  tx: Transaction;
  bus: Bus;
  queues: Queues;
  sealer: Sealer;
}

/** Runs `work` in a new transaction. */
export type TransactWith<Tx> = <T>(work: (tx: Tx) => Promise<T>) => Promise<T>;

/** The base class for one tenant's queries. In the SQL of its methods, $1 is the tenant and `values` start at $2. */
export abstract class Scoped {
  constructor(protected readonly scope: QueryScope) {}

  protected get tenantId(): string {
    return this.scope.tenantId;
  }

  protected get orm() {
    return this.scope.tx.orm;
  }

  /** Prisma's `where` for the tenant's row with this id. */
  protected key(id: string) {
    return { tenantId_id: { tenantId: this.tenantId, id } };
  }

  protected query<Row>(text: string, values: unknown[] = []): Promise<Row[]> {
    return this.scope.tx.query(text, [this.tenantId, ...values]);
  }

  /** Sends the commit along with the statement, which saves a round trip. */
  protected lastQuery<Row>(text: string, values: unknown[]): Promise<Row[]> {
    return this.scope.tx.lastQuery(text, [this.tenantId, ...values]);
  }

  protected async first<Row>(text: string, values?: unknown[]): Promise<Row | undefined> {
    return (await this.query<Row>(text, values))[0];
  }

  /** The values of a query that selects one column. */
  protected async column<Value>(text: string, values?: unknown[]): Promise<Value[]> {
    return (await this.query<Record<string, Value>>(text, values)).flatMap((row) => Object.values(row));
  }

  protected async scalar<Value>(text: string, values?: unknown[]): Promise<Value | undefined> {
    return (await this.column<Value>(text, values))[0];
  }

  protected async exists(text: string, values?: unknown[]): Promise<boolean> {
    return (await this.query(text, values)).length > 0;
  }

  /** Sends a statement without waiting for its result. If it fails, so does the commit. */
  protected send(text: string, values: unknown[] = []): void {
    this.scope.tx.send(text, [this.tenantId, ...values]);
  }

  /** Locks a row until the transaction ends. Statements that are sent after this one run with the lock held. */
  protected lockRow(table: string, id: string, mode: 'UPDATE' | 'NO KEY UPDATE' | 'KEY SHARE' = 'NO KEY UPDATE'): void {
    this.send(`SELECT FROM ${table} WHERE tenant_id = $1 AND id = $2 FOR ${mode}`, [id]);
  }
}

/** Makes the tenant's open streams check their callers' access again after the commit. */
export function notifyAccessChange({ tx, bus, tenantId }: Pick<QueryScope, 'tx' | 'bus' | 'tenantId'>): void {
  tx.afterCommit(() => bus.publish('tenant', tenantId, { type: 'access' }));
}

/** Tells the subscribers of the tenant's `changes` channel after the commit. Whatever is audited does this by itself. */
export function notifyChange({ tx, bus, tenantId }: Pick<QueryScope, 'tx' | 'bus' | 'tenantId'>, kind: string): void {
  tx.afterCommit(() => bus.publish('tenant', tenantId, { type: 'changed', kind }));
}
