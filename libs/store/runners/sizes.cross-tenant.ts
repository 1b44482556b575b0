import type { SessionRef } from '../messaging/messages.ts';
import { CrossTenant } from '../tenancy/cross-tenant.ts';
import { JOIN_ROOT_OF_S, POOL } from '../tenancy/scope.ts';
import type { RunnerConnection } from './cross-tenant.ts';

// Only a session that is being deleted is skipped, and it needs no size.
const RECORD = `
  INSERT INTO workspace_sizes (tenant_id, session_id, runner_id, kb)
  SELECT s.tenant_id, s.id, $1, said.kb FROM unnest($2::text[], $3::text[], $4::bigint[]) AS said (tenant_id, id, kb)
    JOIN sessions s ON (s.tenant_id, s.id) = (said.tenant_id, said.id) ${JOIN_ROOT_OF_S}
  WHERE root.runner_id = $1 FOR KEY SHARE OF s SKIP LOCKED
  ON CONFLICT (tenant_id, session_id) DO UPDATE SET runner_id = $1, kb = excluded.kb`;

const FULL = `
  SELECT t.id AS "tenantId", quota.mb AS "limitMb"
  FROM tenants t, LATERAL (SELECT coalesce((t.quotas ->> 'workspaces_mb')::int, $4::int) AS mb) AS quota,
    LATERAL (SELECT sum(kb) AS kb, bool_or(runner_id = $1) AS is_here FROM workspace_sizes WHERE tenant_id = t.id) AS used
  WHERE t.id = ANY($3) AND (${POOL} = $2 OR used.is_here) 
    AND coalesce(used.kb, 0) + coalesce((SELECT bytes / 1024 FROM checkpoint_totals WHERE tenant_id = t.id), 0) >= quota.mb * 1024::bigint`;

/** The disk that each session takes on its runner. A runner is believed only about its own sessions. */
export class WorkspaceSizes extends CrossTenant {
  async record({ runnerId }: RunnerConnection, sizes: (SessionRef & { kb: number })[]): Promise<void> {
    const columns = (['tenantId', 'sessionId', 'kb'] as const).map((name) => sizes.map((size) => size[name]));
    await this.query(RECORD, [runnerId, ...columns]);
  }

  /** Those of the runner's tenants that have reached their quota `workspaces_mb`, with their checkpoints. */
  fullAmong(
    { runnerId, pool }: RunnerConnection,
    tenantIds: string[],
    defaultMb: number,
  ): Promise<{ tenantId: string; limitMb: number }[]> {
    return this.query(FULL, [runnerId, pool, tenantIds, defaultMb]);
  }
}
