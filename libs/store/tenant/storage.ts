import { Refusal } from '#protocol';
import type { Scope } from '../scope.ts';

const MB = 1024 * 1024;
/** So that the bound on bytes is also one on rows. */
const LEAST_BYTES_A_FILE = 1024;

const USE = `
  SELECT (quotas->>'storage_mb')::int AS "quotaMb", (
    (SELECT coalesce(sum(greatest(size, $2)), 0) FROM files WHERE tenant_id = $1 AND (expires_at IS NULL OR expires_at > now())) +
    (SELECT coalesce(sum(greatest(size, file_count * $2)), 0) FROM skill_versions WHERE tenant_id = $1))::float8 AS bytes
  FROM tenants WHERE id = $1`;

/** Comes after a write, and undoes it by throwing. The lock makes writers that race count each other. */
export async function refuseIfOverfull({ tx, tenantId }: Scope, defaultMb: number): Promise<void> {
  tx.lock(`storage ${tenantId}`);
  const [use] = await tx.query<{ quotaMb: number | null; bytes: number }>(USE, [tenantId, LEAST_BYTES_A_FILE]);
  const limitMb = use?.quotaMb ?? defaultMb;
  if (!use || use.bytes <= limitMb * MB) return;
  const source = use.quotaMb === null ? 'PADDOCK_STORAGE_MB' : 'the quota storage_mb';
  throw new Refusal(
    'limit_reached',
    `The tenant's files and skills may take ${limitMb} MiB (${source}). Delete some, or ask the operator for more.`,
  );
}
