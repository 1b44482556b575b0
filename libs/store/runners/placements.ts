import type { RunnerMachine, RunnerState } from '#protocol';
import { ExclusiveLockNeeded, type SessionLog } from '../log/session-log.ts';
import { JOIN_ROOT_OF_S, POOL, Scoped } from '../tenancy/scope.ts';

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
  /** It has drained, and all its sessions' files are stored. */
  retired: boolean;
  /** Whether it is of the tenant's pool, and takes new sessions. */
  hasRoom: boolean;
}

export interface SessionImage {
  name: string;
  /** Null until the session has had the image. Until then, `name` follows its environment. */
  digest: string | null;
}

/** Where a session's workspace is, and where it could go. A child's is that of its family's root. */
export interface Placement {
  rootId: string;
  /** Such a session never has a runner. */
  selfHosted: boolean;
  tenantNumber: number;
  /** The tenant's pool. */
  pool: string;
  hasFiles: boolean;
  /** Raised whenever the family leaves a runner, or is given other files. */
  version: number;
  /** Whether its last checkpoint has yet to be put on its runner. */
  needsRestore: boolean;
  /** False if a turn has ended whose files are only on its runner. It is looked up only while that runner is not online. */
  isStored: boolean;
  /** Null if it runs on its runner's own system. */
  image: SessionImage | null;
  /** Whether its environment has packages or scripts to run. */
  hasSetup: boolean;
  /** Null if it has none yet, has left one, or has no files and its tenant has changed pool. */
  runner: PlacedRunner | null;
  /** Whether the operator has deleted the runner that it was on. */
  runnerDeleted: boolean;
  /** Unless it has files on a runner that has room: the runner of its pool that it would go to, if any is connected. */
  candidate: (PlacedRunner & { connectedMs: number }) | null;
}

const RUNNER = `'id', r.id, 'boot', r.boot, 'state', ${RUNNER_STATE}, 'machine', r.machine, 'retired', r.retired,
  'hasRoom', r.pool = ${POOL} AND ${HAS_ROOM}`;
const RUNNER_DELETED = '(root.runner_id IS NOT NULL AND NOT EXISTS (SELECT FROM runners WHERE id = root.runner_id))';
const IMAGE = `COALESCE(root.image, (
  SELECT CASE WHEN e.image IS NULL THEN 'null' ELSE jsonb_build_object('name', e.image, 'digest', NULL) END
  FROM environments e WHERE e.tenant_id = root.tenant_id AND e.id = root.environment_id))`;

// Runners report their load only once a beat. Chance, weighted by room, keeps a burst of sessions from all choosing one.
const PLACEMENT = `
  SELECT root.id AS "rootId", root.self_hosted AS "selfHosted", t.number AS "tenantNumber", ${POOL} AS pool, root.has_files AS "hasFiles",
    root.files_version AS version, root.placed_version <> root.files_version AS "needsRestore",
    CASE WHEN EXISTS (SELECT FROM runners r WHERE r.id = root.runner_id AND ${RUNNER_STATE} = 'online') THEN true ELSE coalesce((
      SELECT status <> 'failed' FROM checkpoints c WHERE c.tenant_id = $1 AND c.session_id = root.id ORDER BY number DESC LIMIT 1), true) END AS "isStored",
    (SELECT json_build_object(${RUNNER}) FROM runners r WHERE r.id = root.runner_id AND (root.has_files OR r.pool = ${POOL})) AS runner,
    ${RUNNER_DELETED} AS "runnerDeleted", ${IMAGE} AS image,
    (SELECT e.packages <> '{}' OR num_nonnulls(e.setup, e.refresh) > 0 FROM environments e
     WHERE e.tenant_id = root.tenant_id AND e.id = root.environment_id) AS "hasSetup",
    (SELECT json_build_object(${RUNNER}, 'connectedMs', extract(epoch FROM now() - r.connected_at) * 1000)
     FROM runners r WHERE NOT (root.has_files AND EXISTS (SELECT FROM runners r WHERE r.id = root.runner_id AND r.pool = ${POOL} AND ${HAS_ROOM}))
       AND r.pool = ${POOL} AND ${RUNNER_STATE} = 'online'
     ORDER BY ${HAS_ROOM} DESC, -ln(1 - random()) / greatest(r.capacity - r.busy, 1) LIMIT 1) AS candidate
  FROM sessions s ${JOIN_ROOT_OF_S} JOIN tenants t ON t.id = s.tenant_id
  WHERE s.tenant_id = $1 AND s.id = $2`;

/** SQL that is true if nothing of the session `s` or its children is under way in its sandbox. */
export const IS_UNUSED = `(s.running_jobs = 0 AND s.harness_id IS NULL
  AND NOT EXISTS (SELECT FROM terminals WHERE tenant_id = s.tenant_id AND session_id = s.id)
  AND NOT EXISTS (SELECT FROM waiting_commands WHERE tenant_id = s.tenant_id AND session_id = s.id)
  AND NOT EXISTS (SELECT FROM sessions child WHERE child.tenant_id = s.tenant_id AND child.parent_id = s.id AND child.owed_call_id IS NOT NULL))`;

// The runner that a family leaves deletes its copy, at once or when it is next connected.
const ASSIGN = `
  WITH RECURSIVE family AS (
    SELECT id FROM sessions WHERE tenant_id = $1 AND id = $2
    UNION ALL SELECT s.id FROM family JOIN sessions s ON s.tenant_id = $1 AND s.parent_id = family.id),
  purged AS (
    INSERT INTO purges (tenant_id, session_id, root_id, tenant_number, runner_id, due_at, below_version)
    SELECT $1, family.id, root.id, t.number, root.runner_id, now(), root.files_version + 1 FROM family, sessions root, tenants t
    WHERE root.tenant_id = $1 AND root.id = $2 AND t.id = $1 AND root.runner_id IS NOT NULL AND root.has_files),
  uncounted AS (DELETE FROM workspace_sizes WHERE tenant_id = $1 AND session_id IN (SELECT id FROM family))
  UPDATE sessions root SET runner_id = $3, files_version = files_version + has_files::int,
    image = CASE WHEN ${IMAGE} = 'null' THEN 'null' ELSE image END
  WHERE tenant_id = $1 AND id = $2`;

/** The row that has a family's placement. A change rests on what was read, so no relative may be deciding the same. */
function rootOf({ session, sharesFamily }: SessionLog): string {
  if (sharesFamily) throw new ExclusiveLockNeeded();
  return session.lineage?.rootId ?? session.id;
}

export class Placements extends Scoped {
  of(sessionId: string): Promise<Placement | undefined> {
    return this.first(PLACEMENT, [sessionId]);
  }

  /**
   * A family that has files gets a new version of them, which is restored from its last checkpoint. One whose environment
   * has no image at this point stays on its runners' own systems.
   */
  assign(log: SessionLog, runnerId: string | null): void {
    this.send(ASSIGN, [rootOf(log), runnerId]);
  }

  /** Records whether the family's runner has the present version of its files. */
  setRestored(log: SessionLog, isRestored: boolean): void {
    const text = `UPDATE sessions SET placed_version = CASE WHEN $3 THEN files_version ELSE -1 END WHERE tenant_id = $1 AND id = $2`;
    this.send(text, [rootOf(log), isRestored]);
  }

  isUnused(sessionId: string): Promise<boolean> {
    return this.exists(`SELECT FROM sessions s WHERE tenant_id = $1 AND id = $2 AND ${IS_UNUSED}`, [sessionId]);
  }

  /** Settles the family's system, unless that has been done. */
  keepImage(log: SessionLog, image: SessionImage | null): void {
    const text = 'UPDATE sessions SET image = $3::text::jsonb WHERE tenant_id = $1 AND id = $2 AND image IS NULL';
    this.send(text, [rootOf(log), JSON.stringify(image)]);
  }

  setHasFiles(log: SessionLog): void {
    this.send('UPDATE sessions SET has_files = true WHERE tenant_id = $1 AND id = $2', [rootOf(log)]);
  }

  /** What the newest runner of the tenant's pool has, if any runner is left. */
  machineOfPool(): Promise<RunnerMachine | undefined> {
    return this.scalar(
      `SELECT r.machine FROM runners r JOIN tenants t ON t.id = $1 AND r.pool = ${POOL}
       WHERE NOT r.lost ORDER BY r.connected_at DESC LIMIT 1`,
    );
  }
}
