import { DEFAULT_QUOTAS } from '#protocol';
import { enqueueSession, type DueSession } from '../log/enqueue.ts';
import type { SessionOffer } from '../messaging/messages.ts';
import { CrossTenant } from '../tenancy/cross-tenant.ts';
import { joinTenantOf, POOL } from '../tenancy/scope.ts';
import { FairScheduler, type SchedulerWorker, type TenantBacklog } from './fair-scheduler.ts';

const SWEEP_BATCH = 500;

/** `quotaInForce` as SQL, for the tenant `t`. */
const CAP = `coalesce((t.quotas ->> 'max_concurrent_turns')::int,
  CASE WHEN t.quotas -> 'unlimited' ? 'max_concurrent_turns' THEN NULL ELSE ${DEFAULT_QUOTAS.max_concurrent_turns} END)`;

const WAITING = `
  SELECT "tenantId", "sessionId", epoch, quotas, "harnessWorker", extract(epoch FROM now() - since)::float8 * 1000 AS "waitedMs",
    count(*) OVER ()::int AS total FROM (
    SELECT s.tenant_id AS "tenantId", s.id AS "sessionId", s.lease_epoch AS epoch, t.quotas, s.harness_worker AS "harnessWorker", s.due_at, running,
      ${CAP} AS cap, greatest(s.due_at, s.lease_until) AS since, count(*) OVER (PARTITION BY s.tenant_id) AS all_due,
      row_number() OVER (PARTITION BY s.tenant_id ORDER BY running DESC, s.due_at) AS place
    FROM sessions s ${joinTenantOf('s')}, LATERAL coalesce(s.lease_until > now(), false) AS running
    WHERE s.due_at <= now() AND t.suspended_at IS NULL AND ${POOL} = $1
      AND ($2::text IS NULL OR s.tenant_id = $2)
  ) AS due
  WHERE NOT running AND place <= coalesce(cap, place) AND ($2::text IS NULL OR 2 * all_due >= cap)
  ORDER BY place, due_at LIMIT ${SWEEP_BATCH}`;

const TENANT_BACKLOGS = `
  SELECT * FROM (
    SELECT t.id AS "tenantId", ${CAP} AS cap, count(*) FILTER (WHERE taken)::int AS running,
      (array_agg(s.id ORDER BY s.due_at) FILTER (WHERE NOT taken AND s.due_at <= now() AND s.id <> ALL($4)
        AND coalesce(s.harness_worker = $1, ${POOL} = $2)))[1:$5] AS "sessionIds",
      min(s.due_at) FILTER (WHERE NOT taken) AS since
    FROM sessions s ${joinTenantOf('s')},
      LATERAL coalesce(s.id = ANY($3) OR s.lease_until > now(), false) AS taken
    WHERE s.due_at IS NOT NULL AND t.suspended_at IS NULL GROUP BY t.id, t.quotas
  ) AS tenants WHERE "sessionIds" IS NOT NULL ORDER BY since`;

interface BacklogStats {
  sessions: number;
  /** The longest wait of a session that needs the queue, which is one that is not tied to a worker. */
  longestWaitMs: number;
  /** The longest wait among the sessions that this call queued. */
  longestQueuedMs: number;
}

/** The sessions that are due and that no worker is running. */
export class Backlog extends CrossTenant<'bus' | 'queues'> {
  /**
   * Queues the sessions that are within their tenants' caps, alternating between tenants.
   * @param roomFor How many of a tenant's sessions to queue at most. More would only delay other tenants' sessions.
   * @param tenantId Looks only at this tenant, and only if it is near its cap. The others' sessions are on their way already.
   */
  async enqueue(pool: string, roomFor: (tenantId: string) => number, tenantId?: string): Promise<BacklogStats> {
    type Row = DueSession & { waitedMs: number; total: number };
    const waiting = await this.query<Row>(WAITING, [pool, tenantId]);
    const seen = new Map<string, number>();
    const chosen = waiting.filter((session) => {
      if (session.harnessWorker) return true;
      const ahead = seen.get(session.tenantId) ?? 0;
      seen.set(session.tenantId, ahead + 1);
      return ahead < roomFor(session.tenantId);
    });
    for (const session of chosen) await enqueueSession(this.services, session);
    const longestOf = (rows: Row[]): number =>
      Math.max(0, ...rows.map((row) => (row.harnessWorker ? 0 : row.waitedMs)));
    return { sessions: waiting[0]?.total ?? 0, longestWaitMs: longestOf(waiting), longestQueuedMs: longestOf(chosen) };
  }

  /** Queues a session that was offered to a worker which does not take it. */
  decline(offer: SessionOffer): Promise<void> {
    return enqueueSession(this.services, { ...offer, harnessWorker: null });
  }

  schedulerFor(worker: SchedulerWorker): FairScheduler {
    return new FairScheduler(worker, (skipped, limit) =>
      this.query<TenantBacklog>(TENANT_BACKLOGS, [worker.id, worker.pool, worker.starting(), skipped, limit]),
    );
  }
}
