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

/** The insert waits for a commit that is in progress. If the transaction has not written its receipt yet, it now fails to. */
const READ_RECEIPT = `
  INSERT INTO commit_receipts (id, tenant_id, committed) VALUES ($1, $2, false)
  ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING committed`;

/** The message may reach a tenant, so it names no address. */
export class LongOutage extends ConnectionFailure {
  constructor(cause: unknown) {
    super('Paddock could not reach its database.', { cause });
  }
}

/** Retries `attempt` for up to a minute during an outage. A failed attempt must have changed nothing. */
export async function retryDuringOutage<T>(attempt: () => Promise<T>): Promise<T> {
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
 * Runs a transaction that writes a receipt, which shows whether it committed if the reply to the commit is lost.
 * `pg_xact_status` cannot tell that: after a crash, Postgres may reuse the id of a transaction that was lost.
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
    const [row] = await retryDuringOutage(() =>
      database.query<{ committed: boolean }>({ tenantId }, READ_RECEIPT, receipt),
    );
    if (!row?.committed) throw error.cause;
    database.runAfterCommit(done.tx);
    return done.result;
  }
}
