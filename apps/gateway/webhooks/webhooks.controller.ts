import { Controller, Inject } from '@nestjs/common';
import { Egress } from '#egress';
import { found, ApiError, type Webhook } from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import type { Call } from '../http/call.ts';
import { Serves } from '../http/route.ts';

const audited = ({ url, enabled_events, format }: Webhook) => ({ url, enabled_events, format });

@Controller()
export class WebhooksController {
  constructor(
    private readonly egress: Egress,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  @Serves('createWebhook')
  async create(call: Call<'createWebhook'>) {
    const { quotas } = await call.read((tx) => tx.account.get());
    const check = await this.egress.check(call.body.url, quotas.private_hosts ?? [], call.caller.tenantId);
    // A name that does not resolve yet passes, since every attempt is checked as it connects.
    if (!check.ok && check.cause === 'refused') throw new ApiError('address_refused', `url: ${check.reason}`);
    return call.commit(async (tx) => {
      const limit = this.settings.PADDOCK_MAX_WEBHOOKS;
      const webhook = await tx.webhooks.create(call.body, limit);
      if (!webhook) {
        throw new ApiError(
          'limit_reached',
          `A tenant can have ${limit} webhooks (PADDOCK_MAX_WEBHOOKS). Delete one before adding another.`,
        );
      }
      call.audit(tx, 'webhook.created', webhook.id, audited(webhook));
      return webhook;
    });
  }

  @Serves('listWebhooks')
  list(call: Call<'listWebhooks'>) {
    return call.read((tx) => tx.webhooks.list(call.query));
  }

  @Serves('getWebhook')
  async get(call: Call<'getWebhook'>) {
    return found(await call.read((tx) => tx.webhooks.get(call.params.id)), 'webhook', call.params.id);
  }

  @Serves('deleteWebhook')
  delete(call: Call<'deleteWebhook'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      const webhook = found(await tx.webhooks.lock(id), 'webhook', id);
      await tx.webhooks.delete(id);
      call.audit(tx, 'webhook.deleted', id, audited(webhook));
      return { id, type: 'webhook_deleted' as const };
    });
  }

  @Serves('testWebhook')
  test(call: Call<'testWebhook'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      const webhook = found(await tx.webhooks.lock(id), 'webhook', id);
      call.audit(tx, 'webhook.tested', id, audited(webhook));
      return tx.webhooks.test(id, (await tx.account.get()).quotas);
    });
  }

  @Serves('listWebhookDeliveries')
  deliveries(call: Call<'listWebhookDeliveries'>) {
    const { id } = call.params;
    return call.read(async (tx) => {
      found(await tx.webhooks.get(id), 'webhook', id);
      return tx.webhooks.deliveries(id, call.query);
    });
  }
}
