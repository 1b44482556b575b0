import type { Bus } from './bus/bus.ts';
import type { Queues } from './queue.ts';
import type { Sealer } from './secrets.ts';
import type { Transaction } from './transaction.ts';

/** The tenant that owns what the operator makes: shared providers, the baseline policy and their audit trail. */
export const OPERATOR_TENANT = 'operator';

export const DEFAULT_POOL = 'default';

/** What each part of a tenant's transaction works with. */
export interface Scope {
  tenantId: string;
  tx: Transaction;
  bus: Bus;
  queues: Queues;
  sealer: Sealer;
}

export abstract class Scoped {
  constructor(protected readonly scope: Scope) {}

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
}

export function announceAccessChange({ tx, bus, tenantId }: Scope): void {
  tx.afterCommit(() => bus.publish('tenant', tenantId, { type: 'access' }));
}
