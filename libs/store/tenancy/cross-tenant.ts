// A query that looks across tenants may only be in a file whose name ends in `cross-tenant.ts`. A test checks this.
import type { Database } from '../postgres/database.ts';
import type { Transaction } from '../postgres/transaction.ts';
import type { QueryScope } from './scope.ts';

export interface Services extends Omit<QueryScope, 'tenantId' | 'tx'> {
  database: Database;
}

/** The base class for queries that see every tenant's rows. Each of its methods is a transaction of its own. */
export abstract class CrossTenant<Needs extends keyof Services = never> {
  constructor(protected readonly services: Pick<Services, 'database' | Needs>) {}

  protected query<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    return this.services.database.query('all tenants', text, values);
  }

  protected async first<Row>(text: string, values?: unknown[]): Promise<Row | undefined> {
    return (await this.query<Row>(text, values))[0];
  }

  protected transact<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    return this.services.database.transact('all tenants', work);
  }
}
