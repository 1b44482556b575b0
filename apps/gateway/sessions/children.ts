// What a request to one session means for its parent and its children.
import { ApiError, type Actor, type Mode } from '#protocol';
import type { SessionLog, TenantTx } from '#store';

/** A child takes its one task and all its freedom from its parent. */
export function refuseIfChild({ session }: SessionLog, field: string): void {
  if (session.parentId === null) return;
  throw new ApiError(
    'child_session',
    `${field}: cannot be sent to a child session, which does one task under its parent's settings. Send it to ${session.lineage?.rootId} instead.`,
  );
}

/** Children follow their parent when it becomes stricter, and stay as they are when it becomes freer. */
export async function restrictChildren(
  tx: TenantTx,
  log: SessionLog,
  actor: Actor,
  change: { mode?: Mode; unattended?: boolean },
): Promise<void> {
  if (change.mode !== 'read_only' && !change.unattended) return;
  for (const child of await tx.children.lockBelow(log, 'open')) {
    const stricter = {
      ...(change.mode === 'read_only' && child.session.mode !== 'read_only' && { mode: change.mode }),
      ...(change.unattended && !child.session.unattended && { unattended: true }),
    };
    if (Object.keys(stricter).length > 0) child.append({ type: 'session.updated', paddock: { actor, ...stricter } });
  }
}

/** The session and all below it. A child's parent may be waiting for it, so one that has not answered is refused. */
async function lockFamily(tx: TenantTx, log: SessionLog, done: string): Promise<SessionLog[]> {
  if (log.session.owedCallId === null) return [log, ...(await tx.children.lockBelow(log, 'all'))];
  throw new ApiError(
    'session_running',
    `A child session cannot be ${done} before it has answered its parent. Send it a user.interrupt, and wait for it to end.`,
  );
}

export async function archiveFamily(tx: TenantTx, log: SessionLog, actor: Actor): Promise<void> {
  const family = await lockFamily(tx, log, 'archived');
  const stopping = family.find(({ session }) => session.owedCallId !== null);
  if (stopping) {
    throw new ApiError(
      'session_running',
      `A session cannot be archived while its child ${stopping.session.id} is still stopping. Try again when that has ended.`,
    );
  }
  for (const member of family.filter(({ session }) => !session.archivedAt)) {
    tx.jobs.requestStop(member, actor);
    const audit = { action: 'session.archived', actor, targetId: member.session.id } as const;
    member.append({ type: 'session.status_terminated', audit });
    tx.sessions.unmount(member);
  }
}

export async function deleteFamily(
  tx: TenantTx,
  log: SessionLog,
  actor: Actor,
  { delete_outputs }: { delete_outputs: boolean },
): Promise<void> {
  const family = await lockFamily(tx, log, 'deleted');
  // A child's command runs in its parent's workspace.
  const quietAt = new Date(
    family.reduce((last, { session }) => Math.max(last, session.leaseUntil?.getTime() ?? 0), log.now.getTime()),
  );
  for (const member of family) {
    const { id, title } = member.session;
    await tx.approvals.cancelAll(member, actor, 'The session was deleted.');
    tx.audit.record({
      action: 'session.deleted',
      actor,
      targetId: id,
      sessionId: id,
      details: { title, delete_outputs },
    });
    if (!delete_outputs) tx.files.keepOutputs(id, 'all');
    tx.sessions.delete(member, quietAt);
  }
}
