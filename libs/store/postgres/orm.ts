import { PrismaPg } from '@prisma/adapter-pg';
import pg from 'pg';
import { PrismaClient, type Prisma } from '../generated/client.ts';

export type Orm = Prisma.TransactionClient;

type Send = (query: pg.QueryConfig) => Promise<pg.QueryResult>;
type Adapter = Awaited<ReturnType<PrismaPg['connect']>>;

/** Prisma's adapter for a connection that is already in a transaction, which Prisma must neither begin nor end. */
class WithinOurTransaction extends PrismaPg {
  override async connect(): Promise<Adapter> {
    const adapter = await super.connect();
    const nothing = (): Promise<void> => Promise.resolve();
    adapter.startTransaction = () =>
      Promise.resolve({
        provider: adapter.provider,
        adapterName: adapter.adapterName,
        options: { usePhantomQuery: true },
        queryRaw: (query) => adapter.queryRaw(query),
        executeRaw: (query) => adapter.executeRaw(query),
        commit: nothing,
        rollback: nothing,
      });
    return adapter;
  }
}

export class PooledOrm {
  send: Send | null = null;
  readonly orm: PrismaClient;

  constructor(private readonly free: PooledOrm[]) {
    // The adapter accepts nothing but a pool. This one never connects: it passes each query to the transaction.
    const pool = Object.assign(new pg.Pool(), {
      query: (query: pg.QueryConfig) =>
        this.send?.(query) ?? Promise.reject(new Error('A query outlived its transaction')),
    });
    this.orm = new PrismaClient({ adapter: new WithinOurTransaction(pool) });
  }

  release(): void {
    this.send = null;
    this.free.push(this);
  }
}

/**
 * Lets Prisma and plain SQL share a transaction. Each Prisma client serves one transaction at a time, so Prisma cannot
 * batch one tenant's query with another's. There are never more clients than connections.
 */
export class OrmPool {
  private readonly free: PooledOrm[] = [];

  acquire(send: Send): PooledOrm {
    const pooled = this.free.pop() ?? new PooledOrm(this.free);
    pooled.send = send;
    return pooled;
  }
}

/** Casts a JSON column to the type that Paddock validated before writing it. */
export const stored = <T>(column: Prisma.JsonValue): T => column as T;

export const json = (value: object): Prisma.InputJsonValue => value as Prisma.InputJsonValue;

/** The API's three timestamps of a resource that can be archived. */
export const timestampsOf = (row: { createdAt: Date; updatedAt: Date; archivedAt: Date | null }) => ({
  created_at: row.createdAt.toISOString(),
  updated_at: row.updatedAt.toISOString(),
  archived_at: row.archivedAt?.toISOString() ?? null,
});

/** A select list that gives plain SQL's rows the same fields as Prisma's. */
export const selectList = (alias: string, fields: string[]): string =>
  fields.map((field) => `${alias}.${field.replaceAll(/[A-Z]/g, '_$&').toLowerCase()} AS "${field}"`).join(', ');
