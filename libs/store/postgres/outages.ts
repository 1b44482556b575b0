// How a worker gets through a short loss of Postgres without dropping or repeating anything.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Database } from './database.ts';
import { CommitOutcomeUnknown, ConnectionFailure, isOutage } from './errors.ts';
import type { Transaction } from './transaction.ts';

const RETRY_MS = 250;
const MAX_OUTAGE_MS = 60_000;

/** A transaction that has written nothing needs no receipt, since it is safe to repeat. */
const WRITE_RECEIPT = `
  INSERT INTO commit_receipts (id, tenant_id, committed) SELECT $1, $2, true WHERE pg_current_xact_id_if_assigned() IS NOT NULL`;

/** This waits for a commit that is still on its way, and makes one fail that has not written its receipt yet. */
const READ_RECEIPT = `
  INSERT INTO commit_receipts (id, tenant_id, committed) VALUES ($1, $2, false)
  ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING committed`;

/** Its message may reach a tenant, so it names no address. The code is Postgres's own, so that it counts as an outage. */
export class LongOutage extends ConnectionFailure {
  constructor(cause: unknown) {
    super('Paddock could not reach its database.', { cause });
  }
}

/** Repeats `attempt` for up to a minute while Postgres is away. A failed attempt must have changed nothing. */
export async function throughOutage<T>(attempt: () => Promise<T>): Promise<T> {
  const giveUpAt = performance.now() + MAX_OUTAGE_MS;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!isOutage(error)) throw error;
      if (performance.now() > giveUpAt) throw new LongOutage(error);
      await sleep(RETRY_MS);
    }
  }
}

/**
 * A transaction that finds out how it ended if the answer to its commit is lost. Postgres's own `pg_xact_status` would
 * not do: after a crash, another transaction may get the id of one that was lost.
 */
export async function transactWithReceipt<T>(
  database: Database,
  tenantId: string,
  work: (tx: Transaction) => Promise<T>,
): Promise<T> {
  const receipt = [randomUUID(), tenantId];
  let done: { result: T; tx: Transaction } | undefined;
  try {
    return await database.transact({ tenantId }, async (tx) => {
      const result = await work(tx);
      if (!tx.commitSent) tx.beforeCommit(() => tx.send(WRITE_RECEIPT, receipt));
      done = { result, tx };
      return result;
    });
  } catch (error) {
    if (!(error instanceof CommitOutcomeUnknown) || !done) throw error;
    const [row] = await throughOutage(() =>
      database.query<{ committed: boolean }>({ tenantId }, READ_RECEIPT, receipt),
    );
    if (!row?.committed) throw error.cause;
    database.runAfterCommit(done.tx);
    return done.result;
  }
}
