import { SYSTEM } from '#protocol';
import { deleteFamily, isBusy, lockFamily } from '#sessions';
import type { Settings } from '#settings';
import type { SessionLog, Store, TenantTx } from '#store';

const DAY_MS = 86_400_000;

function isUnused(log: SessionLog, days: number): boolean {
  const { session, now } = log;
  return !isBusy(log) && session.runningJobs === 0 && now.getTime() - session.updatedAt.getTime() > days * DAY_MS;
}

/** Checks again under the lock, since a message may have arrived after the session was selected. */
async function deleteIfUnused(tx: TenantTx, sessionId: string, days: number): Promise<boolean> {
  const log = await tx.sessions.lock(sessionId);
  if (!log) return false;
  const family = await lockFamily(tx, log);
  if (!family.every((member) => isUnused(member, days))) return false;
  await deleteFamily(tx, family, { actor: SYSTEM, keepOutputs: 'attached', details: { retention_days: days } });
  return true;
}

/** Deletes the sessions of the worker's pool that have been unused for PADDOCK_RETENTION_DAYS, if that is set. */
export async function applyRetention(store: Store, settings: Settings, until: AbortSignal): Promise<void> {
  const { PADDOCK_RETENTION_DAYS: days, PADDOCK_WORKER_POOL: pool } = settings;
  if (days === undefined) return;
  let deleted: number;
  do {
    deleted = 0;
    for (const { tenantId, sessionId } of await store.retention.unusedSessions(pool, days)) {
      if (until.aborted) return;
      if (await store.tenant(tenantId, (tx) => deleteIfUnused(tx, sessionId, days))) deleted++;
    }
  } while (deleted > 0);
}
