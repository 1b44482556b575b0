import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Egress } from '#egress';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { FairShare } from '#shares';
import { Store, unlessOutage, type ClaimedDelivery, type Consumer, type WebhookRef } from '#store';
import { PeriodicTasks } from '../common/periodic-tasks.ts';
import { bodyOf } from './body.ts';
import { post } from './post.ts';

const MESSAGES_AT_ONCE = 4;
const LOOPS_PER_WEBHOOK = 4;
const ATTEMPTS_AT_ONCE = 512;
const RETRY_SECONDS = [5, 30, 120, 600, 1800, 3600, 7200, 14_400, 28_800, 28_800];

/**
 * Sends webhook deliveries. A queue message only starts a loop, which sends one webhook's due deliveries outside the queue.
 * An endpoint that hangs therefore blocks only its own loops, within its tenant's share of the attempts.
 */
@Injectable()
export class WebhookSender implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly loops = new Map<string, Set<Promise<void>>>();
  private readonly shares = new FairShare(ATTEMPTS_AT_ONCE);
  private readonly stopping = new AbortController();
  private draining = false;
  private consumer: Consumer | undefined;

  constructor(
    private readonly store: Store,
    private readonly egress: Egress,
    private readonly tasks: PeriodicTasks,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    const { deliveries, queues } = this.store;
    const pool = this.settings.PADDOCK_WORKER_POOL;
    this.consumer = await queues.consume('webhooks', pool, MESSAGES_AT_ONCE, async (webhook) =>
      this.startLoop(webhook),
    );
    this.tasks.every(1000, 'Queueing due deliveries', () => deliveries.enqueueDue(pool));
    this.tasks.every(60_000, 'Bounding waiting deliveries', () => deliveries.giveUpExcess());
    this.tasks.every(600_000, 'Deleting old deliveries', () => deliveries.deleteOld());
  }

  private startLoop(webhook: WebhookRef): void {
    const { webhookId } = webhook;
    const open = this.loops.get(webhookId) ?? new Set();
    if (open.size >= LOOPS_PER_WEBHOOK) return;
    const loop = unlessOutage(this.sendDue(webhook))
      .catch((err: unknown) => this.logger.error({ err, ...webhook }, 'A delivery was dropped; it will come due again'))
      .finally(() => {
        open.delete(loop);
        if (open.size === 0) this.loops.delete(webhookId);
      });
    this.loops.set(webhookId, open.add(loop));
  }

  private async sendDue(webhook: WebhookRef): Promise<void> {
    while (await this.shares.within(webhook.tenantId, () => this.sendNext(webhook)));
  }

  /** Resolves to whether there was a delivery to send. */
  private async sendNext(webhook: WebhookRef): Promise<boolean> {
    if (this.draining) return false;
    const { PADDOCK_WORKER_POOL: pool, PADDOCK_WEBHOOK_SECONDS, PADDOCK_LEASE_SECONDS } = this.settings;
    const marginMs = PADDOCK_LEASE_SECONDS * 1000;
    const startBy = performance.now() + marginMs;
    const claim = await this.store.deliveries.claim(webhook, pool, PADDOCK_WEBHOOK_SECONDS * 1000 + marginMs);
    if (!claim) return false;
    const body = await bodyOf(claim, this.store, this.settings);
    // After a stall the attempt could outlast its claim, and overlap another worker's.
    if (performance.now() < startBy) await this.attempt(claim, body);
    return true;
  }

  private async attempt(claim: ClaimedDelivery, body: string): Promise<void> {
    const result = await post(claim, body, {
      fetch: this.egress.fetchFor(claim.quotas.private_hosts ?? [], claim.tenantId),
      timeoutSeconds: this.settings.PADDOCK_WEBHOOK_SECONDS,
      stopping: this.stopping.signal,
    });
    const isFinal = result.error === null || claim.payload.subject.type === 'webhook.test';
    const seconds = isFinal ? undefined : RETRY_SECONDS[claim.attempt - 1];
    await this.store.deliveries.record(claim, result, seconds && seconds * 1000);
  }

  async onModuleDestroy(): Promise<void> {
    this.draining = true;
    const deadline = setTimeout(() => this.stopping.abort(), this.settings.PADDOCK_DRAIN_SECONDS * 1000);
    const loops = [...this.loops.values()].flatMap((open) => [...open]);
    await Promise.all([this.consumer?.close(), ...loops]);
    clearTimeout(deadline);
  }
}
