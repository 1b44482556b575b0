import { JOIN_ROOT_OF_S, type QueryScope } from '../tenancy/scope.ts';

const PURGE = `
  INSERT INTO purges (tenant_id, session_id, tenant_number, runner_id, due_at, mounts_only)
  SELECT s.tenant_id, s.id, t.number, root.runner_id, coalesce($3, s.lease_until, now()), $4
  FROM sessions s JOIN tenants t ON t.id = s.tenant_id ${JOIN_ROOT_OF_S}
  WHERE s.tenant_id = $1 AND ($2::text IS NULL OR s.id = $2) AND (root.runner_id IS NOT NULL OR root.has_files AND root.files_version = 0)
  ON CONFLICT (tenant_id, session_id, below_version) DO UPDATE SET mounts_only = $4, due_at = greatest(purges.due_at, excluded.due_at)`;

/** Has runners remove the folders of one session, or of all the tenant's. Call it before their rows are deleted. */
export function requestPurge(
  { tx, tenantId }: QueryScope,
  { sessionId, dueAt, mountsOnly }: { sessionId?: string; dueAt?: Date; mountsOnly: boolean },
): void {
  tx.send(PURGE, [tenantId, sessionId, dueAt, mountsOnly]);
}
