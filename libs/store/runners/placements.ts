import type { RunnerMachine, RunnerState } from '#protocol';
import type { SessionLog } from '../log/session-log.ts';
import { IS_ROOT_OF_S, POOL, Scoped } from '../tenancy/scope.ts';

/** The `RunnerState` of the runner `r`, as SQL. */
export const RUNNER_STATE = `CASE WHEN r.lost THEN 'lost' WHEN r.connection_id IS NULL OR r.online_until <= now() THEN 'away'
  WHEN r.draining THEN 'draining' ELSE 'online' END`;

/** SQL that is true if the runner `r` takes new sessions. */
export const HAS_ROOM = `(${RUNNER_STATE} = 'online' AND NOT r.disk_full AND r.busy < r.capacity)`;

export interface PlacedRunner {
  id: string;
  /** Different each time that the runner starts. */
  boot: string;
  state: RunnerState;
  machine: RunnerMachine;
}

export interface SessionImage {
  name: string;
  /** Null until the session has had the image. Until then, `name` follows its environment. */
  digest: string | null;
}

/** Where a session's workspace is, and where it could go. A child's is that of its family's root. */
export interface Placement {
  rootId: string;
  tenantNumber: number;
  /** The tenant's pool. */
  pool: string;
  hasFiles: boolean;
  /** Null if it runs on its runner's own system. */
  image: SessionImage | null;
  /** Null if it has none yet, or has no files and its tenant has changed pool. */
  runner: PlacedRunner | null;
  /** Whether the operator has deleted the runner that it was on. */
  runnerDeleted: boolean;
  /** Unless it has both files and a runner: the runner of its pool that it would go to, if any is connected. */
  candidate: (PlacedRunner & { hasRoom: boolean; connectedMs: number }) | null;
}

const RUNNER = `'id', r.id, 'boot', r.boot, 'state', ${RUNNER_STATE}, 'machine', r.machine`;
const RUNNER_DELETED = '(root.runner_id IS NOT NULL AND NOT EXISTS (SELECT FROM runners WHERE id = root.runner_id))';
const IMAGE = `COALESCE(root.image, (
  SELECT CASE WHEN e.image IS NULL THEN 'null' ELSE jsonb_build_object('name', e.image, 'digest', NULL) END
  FROM environments e WHERE e.tenant_id = root.tenant_id AND e.id = root.environment_id))`;

// Runners report their load only once a beat. Chance, weighted by room, keeps a burst of sessions from all choosing one.
const PLACEMENT = `
  SELECT root.id AS "rootId", t.number AS "tenantNumber", ${POOL} AS pool, root.has_files AS "hasFiles",
    (SELECT json_build_object(${RUNNER}) FROM runners r WHERE r.id = root.runner_id AND (root.has_files OR r.pool = ${POOL})) AS runner,
    ${RUNNER_DELETED} AS "runnerDeleted", ${IMAGE} AS image,
    (SELECT json_build_object(${RUNNER}, 'hasRoom', ${HAS_ROOM}, 'connectedMs', extract(epoch FROM now() - r.connected_at) * 1000)
     FROM runners r WHERE (root.runner_id IS NULL OR NOT root.has_files OR ${RUNNER_DELETED}) AND r.pool = ${POOL} AND ${RUNNER_STATE} = 'online'
     ORDER BY ${HAS_ROOM} DESC, -ln(1 - random()) / greatest(r.capacity - r.busy, 1) LIMIT 1) AS candidate
  FROM sessions s JOIN sessions root ON ${IS_ROOT_OF_S} JOIN tenants t ON t.id = s.tenant_id
  WHERE s.tenant_id = $1 AND s.id = $2`;

/** A change needs the lock of a session of the family, which includes that of its root. */
export class Placements extends Scoped {
  of(sessionId: string): Promise<Placement | undefined> {
    return this.first(PLACEMENT, [sessionId]);
  }

  /** A family whose environment has no image at this point stays on its runner's own system. */
  assign({ session }: SessionLog, runnerId: string): void {
    const text = `UPDATE sessions root SET runner_id = $3, image = CASE WHEN ${IMAGE} = 'null' THEN 'null' ELSE image END
      WHERE tenant_id = $1 AND id = $2`;
    this.send(text, [session.lineage?.rootId ?? session.id, runnerId]);
  }

  /** Settles the family's system, unless that has been done. */
  keepImage({ session }: SessionLog, image: SessionImage | null): void {
    const text = 'UPDATE sessions SET image = $3::text::jsonb WHERE tenant_id = $1 AND id = $2 AND image IS NULL';
    this.send(text, [session.lineage?.rootId ?? session.id, JSON.stringify(image)]);
  }

  setHasFiles({ session }: SessionLog, hasFiles: boolean): void {
    const text = 'UPDATE sessions SET has_files = $3 WHERE tenant_id = $1 AND id = $2';
    this.send(text, [session.lineage?.rootId ?? session.id, hasFiles]);
  }

  /** What the newest runner of the tenant's pool has, if any runner is left. */
  machineOfPool(): Promise<RunnerMachine | undefined> {
    return this.scalar(
      `SELECT r.machine FROM runners r JOIN tenants t ON t.id = $1 AND r.pool = ${POOL}
       WHERE NOT r.lost ORDER BY r.connected_at DESC LIMIT 1`,
    );
  }
}
