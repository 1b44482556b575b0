import type { RunnerMachine, RunnerState } from '#protocol';
import type { SessionRef } from '../messaging/messages.ts';
import { hashToken } from '../secrets/sealer.ts';
import { CrossTenant } from '../tenancy/cross-tenant.ts';
import { JOIN_ROOT_OF_S, POOL } from '../tenancy/scope.ts';
import { RUNNER_STATE } from './placements.ts';

/** One WebSocket of a runner. */
export interface RunnerConnection {
  id: string;
  runnerId: string;
  pool: string;
  /** Null for PADDOCK_RUNNER_TOKEN. */
  tokenId: string | null;
  boot: string;
}

export interface RunnerLoad {
  busy: number;
  capacity: number;
  diskFull: boolean;
  draining: boolean;
  retired: boolean;
}

/** A session whose folders a runner must remove. */
export interface Purge extends SessionRef {
  tenantNumber: number;
  /** The session was archived, so its workspace stays. */
  mountsOnly: boolean;
  /** Unless it is 0, the session has moved, and the purge is only for an older version of its family's files than this. */
  belowVersion: number;
  rootId: string | null;
}

const RELAY_OWNER = 'relay to a runner';

// Another process of the same runner must wait until this one's connection has ended, or the two would take turns.
const CONNECT = `
  INSERT INTO runners (id, pool, boot, connection_id, name, machine, gateway_urls, online_until, busy, capacity, disk_full, draining, retired, connected_at, seen_at)
  VALUES ($1, $2, $3, $4, $5, $6, $7, now() + $8 * interval '1 ms', $9, $10, $11, $12, $13, now(), now())
  ON CONFLICT (id) DO UPDATE SET boot = $3, connection_id = $4, name = $5, machine = $6, gateway_urls = $7,
    online_until = excluded.online_until, busy = $9, capacity = $10, disk_full = $11, draining = $12, retired = $13,
    connected_at = now(), seen_at = now(), lost = false
  WHERE runners.boot = $3 OR runners.connection_id IS NULL OR runners.online_until <= now() RETURNING id`;

const REPORT = `
  UPDATE runners SET online_until = now() + $4 * interval '1 ms', seen_at = now(), lost = false, busy = $5, capacity = $6, disk_full = $7, draining = $8, retired = $9
  WHERE id = $1 AND connection_id = $2 AND ($3::text IS NULL OR EXISTS (SELECT FROM runner_tokens WHERE id = $3))
  RETURNING EXISTS (SELECT FROM purges WHERE runner_id = $1 AND due_at <= now()) AS "hasPurges"`;

const SILENT = "NOT lost AND seen_at < now() - $1 * interval '1 ms'";
const LISTED = 'unnest($2::text[], $3::text[]) AS listed (tenant_id, id)';

const TAKE_OVER = `
  WITH purged AS (
    UPDATE purges p SET runner_id = $1 FROM ${LISTED}
    WHERE p.runner_id IS NULL AND (p.tenant_id, p.session_id) = (listed.tenant_id, listed.id))
  UPDATE sessions s SET runner_id = $1, has_files = true FROM ${LISTED}, tenants t
  WHERE (s.tenant_id, s.id) = (listed.tenant_id, listed.id) AND s.runner_id IS NULL AND s.files_version = 0 AND s.parent_id IS NULL
    AND t.id = s.tenant_id AND ${POOL} = $4 AND (s.has_files OR s.sandbox IS NOT NULL)`;

// A process is needed while its call has no result, or its job has not ended. The job for what a call has left running
// starts with the call's result, and so later than the answer of a call that waited.
const UNNEEDED = `
  SELECT p.id FROM unnest($2::text[], $3::text[], $4::text[], $5::int[], $6::text[]) AS p (tenant_id, session_id, id, seq, left_by)
  WHERE NOT EXISTS (
    SELECT FROM sessions s ${JOIN_ROOT_OF_S}
    WHERE (s.tenant_id, s.id) = (p.tenant_id, p.session_id) AND root.runner_id = $1 AND s.last_seq >= p.seq
      AND (EXISTS (SELECT FROM jobs j WHERE (j.tenant_id, j.session_id) = (s.tenant_id, s.id) AND j.process_id = p.id AND j.ended_at IS NULL)
        OR NOT EXISTS (
          SELECT FROM events e WHERE (e.tenant_id, e.session_id) = (s.tenant_id, s.id) AND e.seq > p.seq
            AND e.type IN ('agent.tool_result', 'tool.answered') AND e.body ->> 'tool_use_id' = coalesce(p.left_by, p.id)
            AND (p.left_by IS NULL OR e.type = 'agent.tool_result'))))`;

const TAKE_PURGES = `
  UPDATE purges SET due_at = now() + interval '1 minute' WHERE (tenant_id, session_id, below_version) IN (
    SELECT tenant_id, session_id, below_version FROM purges WHERE runner_id = $1 AND due_at <= now() ORDER BY due_at LIMIT 20 FOR UPDATE SKIP LOCKED)
  RETURNING tenant_id AS "tenantId", session_id AS "sessionId", tenant_number AS "tenantNumber", mounts_only AS "mountsOnly",
    below_version AS "belowVersion", root_id AS "rootId"`;

const columns = <Row>(rows: Row[], ...names: (keyof Row)[]) => names.map((name) => rows.map((row) => row[name]));
const loadOf = ({ busy, capacity, diskFull, draining, retired }: RunnerLoad) => [
  busy,
  capacity,
  diskFull,
  draining,
  retired,
];

/** Runners serve many tenants. Whatever a runner names here is looked up only among the sessions that it may have. */
export class Runners extends CrossTenant<'sealer'> {
  tokenBySecret(secret: string): Promise<{ id: string; pool: string } | undefined> {
    return this.first('SELECT id, pool FROM runner_tokens WHERE token_hash = $1', [hashToken(secret)]);
  }

  async revokedAmong(tokenIds: string[]): Promise<string[]> {
    const text = 'SELECT unnest($1::text[]) AS id EXCEPT SELECT id FROM runner_tokens';
    return (await this.query<{ id: string }>(text, [tokenIds])).map(({ id }) => id);
  }

  /** Changes when the database is restored from a backup. */
  async generation(): Promise<string> {
    return (await this.first<{ written_by: string }>('SELECT written_by FROM live_mark'))?.written_by ?? '';
  }

  /** Resolves to false if another process is connected as this runner. */
  async connect(
    { runnerId, pool, boot, id }: RunnerConnection,
    said: { name: string; machine: RunnerMachine; load: RunnerLoad },
    gateway: { urls: string[]; onlineMs: number },
  ): Promise<boolean> {
    const values = [runnerId, pool, boot, id, said.name, said.machine, gateway.urls, gateway.onlineMs];
    return (await this.query(CONNECT, [...values, ...loadOf(said.load)])).length > 0;
  }

  /** Resolves to undefined if the connection has been replaced, or its token deleted. */
  report(
    connection: RunnerConnection,
    load: RunnerLoad,
    onlineMs: number,
  ): Promise<{ hasPurges: boolean } | undefined> {
    return this.first(REPORT, [connection.runnerId, connection.id, connection.tokenId, onlineMs, ...loadOf(load)]);
  }

  async disconnect({ runnerId, id }: RunnerConnection): Promise<void> {
    await this.query('UPDATE runners SET connection_id = NULL WHERE id = $1 AND connection_id = $2', [runnerId, id]);
  }

  async anySilent(silentMs: number): Promise<boolean> {
    return (await this.query(`SELECT FROM runners WHERE ${SILENT} LIMIT 1`, [silentMs])).length > 0;
  }

  /** Gives up the runners that have been silent for this long, and resolves to their ids. */
  async markLost(silentMs: number): Promise<string[]> {
    const text = `UPDATE runners SET lost = true WHERE ${SILENT} RETURNING id`;
    return (await this.query<{ id: string }>(text, [silentMs])).map(({ id }) => id);
  }

  /** Only a server that has the secret key can make the token, and it opens only this one connection of the runner. */
  async locate(runnerId: string): Promise<{ boot: string; urls: string[]; token: string } | 'away' | 'lost'> {
    const row = await this.first<{ state: RunnerState; boot: string; urls: string[]; connection: string }>(
      `SELECT ${RUNNER_STATE} AS state, boot, gateway_urls AS urls, connection_id AS connection FROM runners r WHERE id = $1`,
      [runnerId],
    );
    if (!row) return 'lost';
    if (row.state === 'away' || row.state === 'lost') return row.state;
    return { boot: row.boot, urls: row.urls, token: this.services.sealer.seal(row.connection, RELAY_OWNER) };
  }

  /** The id of the connection that a token from `locate` opens, or null if it is no such token. */
  connectionOf(token: string): string | null {
    return this.services.sealer.tryOpen(token, RELAY_OWNER);
  }

  /** Whether some folders are still in a worker's data directory, with no runner. */
  async hasUnclaimed(): Promise<boolean> {
    const text = `SELECT WHERE EXISTS (SELECT FROM sessions WHERE runner_id IS NULL AND has_files AND files_version = 0)
      OR EXISTS (SELECT FROM purges WHERE runner_id IS NULL)`;
    return (await this.query(text)).length > 0;
  }

  /** Places on the runner those of these sessions that ran before there were runners, if they are of its pool. */
  async takeOver({ runnerId, pool }: RunnerConnection, sessions: SessionRef[]): Promise<void> {
    await this.query(TAKE_OVER, [runnerId, ...columns(sessions, 'tenantId', 'sessionId'), pool]);
  }

  /** The ids of those of the runner's processes that nothing will read any more. */
  async unneeded(
    runnerId: string,
    processes: (SessionRef & { id: string; seq: number; leftBy?: string })[],
  ): Promise<string[]> {
    const values = [runnerId, ...columns(processes, 'tenantId', 'sessionId', 'id', 'seq', 'leftBy')];
    return (await this.query<{ id: string }>(UNNEEDED, values)).map(({ id }) => id);
  }

  /** Each purge is postponed for a minute, so that a failed one is tried again. */
  takePurges(runnerId: string): Promise<Purge[]> {
    return this.query(TAKE_PURGES, [runnerId]);
  }

  /** If the session was deleted while its mounts were being removed, the row stays, so that its workspace is removed too. */
  async finishPurge({ tenantId, sessionId, mountsOnly, belowVersion }: Purge): Promise<void> {
    const text =
      'DELETE FROM purges WHERE tenant_id = $1 AND session_id = $2 AND mounts_only = $3 AND below_version = $4';
    await this.query(text, [tenantId, sessionId, mountsOnly, belowVersion]);
  }
}
