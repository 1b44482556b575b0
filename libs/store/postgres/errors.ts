// Errors are classified by their code alone. Where the driver gives none, the place that catches the error adds one.

/** The connection broke after the commit was sent, so the transaction may or may not have happened. */
export class CommitOutcomeUnknown extends Error {}

/** No connection could be had in time, or one broke. `08006` is Postgres's code for a connection failure. */
export class ConnectionFailure extends Error {
  readonly code = '08006';
}

/**
 * Postgres's codes for a connection failure (08), a lack of resources (53), a shutdown (57P), a timeout of a lock or a
 * transaction (55P03, 25P03, 25P04) and a deadlock (40P01), and then Node's for a server that it cannot reach.
 */
const OUTAGE_CODES = /^(08|53|57P|55P03|25P0[34]|40P01|ECONN|EPIPE|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH)/;

export const codeOf = (error: unknown): string => String((error as { code?: string } | undefined)?.code ?? '');

/** Whether an error means that Postgres was unreachable or busy, so that the same request may work later. */
export const isOutage = (error: unknown): boolean =>
  error instanceof CommitOutcomeUnknown || OUTAGE_CODES.test(codeOf(error));

/** Resolves to undefined if there is an outage. It suits a caller that will try again anyway. */
export function unlessOutage<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch((error: unknown) => {
    if (!isOutage(error)) throw error;
    return undefined;
  });
}
