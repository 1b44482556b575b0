import { SYSTEM } from '#protocol';
import type { Settings } from '#settings';
import type { SessionLog, Store, TenantTx } from '#store';

const DAY_MS = 86_400_000;

function isUnused({ session, now }: SessionLog, days: number): boolean {
  const isBusy = session.turnId !== null || session.queuedInputs > 0 || session.runningJobs > 0;
  return !isBusy && now.getTime() - session.updatedAt.getTime() > days * DAY_MS;
}

/** Decides again under the lock, since a message may have come. */
async function deleteIfUnused(tx: TenantTx, sessionId: string, days: number): Promise<boolean> {
  const log = await tx.sessions.lock(sessionId);
  if (!log) return false;
  const family = [log, ...(await tx.children.lockBelow(log, 'all'))];
  if (!family.every((member) => isUnused(member, days))) return false;
  for (const member of family) {
    const { id, title } = member.session;
    const details = { title, retention_days: days };
    tx.audit.record({ action: 'session.deleted', actor: SYSTEM, targetId: id, sessionId: id, details });
    tx.files.keepOutputs(id, 'attached');
    tx.sessions.delete(member);
  }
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
