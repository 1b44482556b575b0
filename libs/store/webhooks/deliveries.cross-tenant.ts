import type { Quotas, WebhookAttempt, WebhookDelivery, WebhookFormat } from '#protocol';
import type { WebhookRef } from '../messaging/messages.ts';
import type { Queues } from '../messaging/queues.ts';
import { CrossTenant } from '../tenancy/cross-tenant.ts';
import { joinTenantOf, notifyChange, POOL, poolOf } from '../tenancy/scope.ts';
import type { WebhookPayload } from './payloads.ts';

/** A delivery that one worker has taken for one attempt. */
export interface ClaimedDelivery extends WebhookRef {
  id: string;
  payload: WebhookPayload;
  format: WebhookFormat;
  quotas: Quotas;
  createdAt: Date;
  /** Counted from 1. */
  attempt: number;
  /** Throws a SetupError if the webhook was stored under another PADDOCK_SECRET_KEY. */
  endpoint(): { url: string; secret: string };
}

export type AttemptResult = Omit<WebhookAttempt, 'started_at'>;

interface DueDelivery extends Omit<ClaimedDelivery, 'attempt' | 'endpoint'> {
  attempts: WebhookAttempt[];
  sealedUrl: string;
  sealedSecret: string;
  now: Date;
}

const SWEEP_BATCH = 500;
const KEPT_DAYS = 7;
const MAX_PENDING = 10_000;
const CROWDED_OUT = `It was given up, because the webhook had ${MAX_PENDING} newer deliveries waiting.`;
const LOST = 'The worker was lost during this attempt, so the endpoint may or may not have received it.';

const DUE_IN_POOL = `
  d.due_at <= now()::timestamptz(3) AND t.suspended_at IS NULL AND ${POOL} = $1`;

const NEXT_DUE = `
  SELECT d.tenant_id AS "tenantId", d.webhook_id AS "webhookId", d.id, d.payload, d.attempts,
    d.created_at AS "createdAt", w.format, w.sealed_url AS "sealedUrl", w.sealed_secret AS "sealedSecret", t.quotas, now()
  FROM webhook_deliveries d JOIN webhooks w ON (w.tenant_id, w.id) = (d.tenant_id, d.webhook_id) JOIN tenants t ON t.id = d.tenant_id
  WHERE ${DUE_IN_POOL} AND d.tenant_id = $2 AND d.webhook_id = $3
  ORDER BY d.due_at, d.id LIMIT 1 FOR NO KEY UPDATE OF d SKIP LOCKED`;

// The order is random, because webhooks that hang always have the oldest deliveries and could fill every batch.
const WITH_DUE_DELIVERIES = `
  SELECT d.tenant_id AS "tenantId", d.webhook_id AS "webhookId", t.quotas
  FROM webhook_deliveries d ${joinTenantOf('d')}
  WHERE ${DUE_IN_POOL} GROUP BY d.tenant_id, d.webhook_id, t.quotas ORDER BY random() LIMIT ${SWEEP_BATCH}`;

const GIVE_UP_EXCESS = `
  UPDATE webhook_deliveries SET status = 'failed', due_at = NULL, attempts = attempts || $1::jsonb
  WHERE due_at IS NOT NULL AND (tenant_id, webhook_id, id) IN (
    SELECT tenant_id, webhook_id, id FROM (
      SELECT tenant_id, webhook_id, id, row_number() OVER (PARTITION BY tenant_id, webhook_id ORDER BY created_at DESC, id DESC) AS place
      FROM webhook_deliveries WHERE due_at IS NOT NULL
    ) AS pending WHERE place > ${MAX_PENDING})`;

const SET_HEALTH = `
  UPDATE webhooks SET last_error = $3, failing_since = CASE WHEN $3::text IS NOT NULL THEN coalesce(failing_since, now()) END
  WHERE tenant_id = $1 AND id = $2 AND last_error IS DISTINCT FROM $3 RETURNING id`;

export function enqueueWebhook(queues: Queues, { tenantId, webhookId }: WebhookRef, quotas: Quotas, delay = 0) {
  return queues.add('webhooks', poolOf(quotas), { tenantId, webhookId }, { delay });
}

/** Webhook deliveries as workers see them. */
export class Deliveries extends CrossTenant<'bus' | 'queues' | 'sealer'> {
  /**
   * Logs an attempt at the webhook's most overdue delivery, and postpones the delivery for `holdMs`. No other worker
   * tries it meanwhile, and it comes due again if this worker dies.
   */
  claim({ tenantId, webhookId }: WebhookRef, pool: string, holdMs: number): Promise<ClaimedDelivery | undefined> {
    return this.services.database.transact({ tenantId }, async (tx) => {
      const [due] = await tx.query<DueDelivery>(NEXT_DUE, [pool, tenantId, webhookId]);
      if (!due) return undefined;
      const { attempts: earlier, sealedUrl, sealedSecret, now, ...delivery } = due;
      const attempts: WebhookAttempt[] = [
        ...earlier.map((attempt) => (attempt.duration_ms === null ? { ...attempt, error: LOST } : attempt)),
        { started_at: now.toISOString(), duration_ms: null, status: null, error: null },
      ];
      tx.send(
        `UPDATE webhook_deliveries SET attempts = $4, due_at = clock_timestamp() + $5 * interval '1 ms'
         WHERE tenant_id = $1 AND webhook_id = $2 AND id = $3`,
        [tenantId, webhookId, due.id, JSON.stringify(attempts), holdMs],
      );
      const open = (sealed: string): string => this.services.sealer.open(sealed, webhookId);
      const endpoint = () => ({ url: open(sealedUrl), secret: open(sealedSecret) });
      return { ...delivery, attempt: attempts.length, endpoint };
    });
  }

  /** Does nothing if the claim expired and a later attempt has begun. Without `retryInMs`, the delivery is not tried again. */
  async record(claim: ClaimedDelivery, result: AttemptResult, retryInMs: number | undefined): Promise<void> {
    const { tenantId, webhookId, id, attempt } = claim;
    const ending = result.error === null ? 'delivered' : 'failed';
    const status: WebhookDelivery['status'] = retryInMs === undefined ? ending : 'pending';
    await this.services.database.transact({ tenantId }, async (tx) => {
      // The webhook comes before its delivery, as it does when it is deleted. The other order could deadlock.
      const [changed] = await tx.query(SET_HEALTH, [tenantId, webhookId, result.error]);
      if (changed) notifyChange({ tx, tenantId, bus: this.services.bus }, 'webhook');
      if (retryInMs !== undefined)
        tx.afterCommit(() => enqueueWebhook(this.services.queues, claim, claim.quotas, retryInMs));
      return tx.lastQuery(
        `UPDATE webhook_deliveries SET attempts = jsonb_set(attempts, '{-1}', (attempts -> -1) || $5), status = $6,
           due_at = now() + $7 * interval '1 ms'
         WHERE tenant_id = $1 AND webhook_id = $2 AND id = $3 AND jsonb_array_length(attempts) = $4`,
        [tenantId, webhookId, id, attempt, result, status, retryInMs],
      );
    });
  }

  /** Queues every webhook that has a delivery due, in case the queue has lost its message. */
  async enqueueDue(pool: string): Promise<void> {
    const due = await this.query<WebhookRef & { quotas: Quotas }>(WITH_DUE_DELIVERIES, [pool]);
    for (const webhook of due) await enqueueWebhook(this.services.queues, webhook, webhook.quotas);
  }

  /** Caps each webhook's backlog, which would grow for ever if a busy tenant's endpoint hangs. */
  async giveUpExcess(): Promise<void> {
    const last: WebhookAttempt = {
      started_at: new Date().toISOString(),
      duration_ms: 0,
      status: null,
      error: CROWDED_OUT,
    };
    await this.query(GIVE_UP_EXCESS, [JSON.stringify([last])]);
  }

  async deleteOld(): Promise<void> {
    await this.query(
      `DELETE FROM webhook_deliveries WHERE due_at IS NULL AND created_at < now() - interval '${KEPT_DAYS} days'`,
    );
  }
}
