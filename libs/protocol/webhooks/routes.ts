import { collection } from '../common/collection.ts';
import { deleted, pageOf, PageQuery } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { CreateWebhook, NewWebhook, Webhook, WebhookDelivery } from './webhooks.ts';

const webhooks = collection('/v1/webhooks', Webhook, { read: 'admin', write: 'admin' });

export const webhookRoutes = defineRoutes({
  createWebhook: { ...webhooks.create('Add a webhook', CreateWebhook), reply: NewWebhook },
  listWebhooks: webhooks.list('List webhooks, newest first', PageQuery),
  getWebhook: webhooks.get('Get a webhook'),
  deleteWebhook: webhooks.delete('Delete a webhook with its deliveries', deleted('webhook_deleted')),
  testWebhook: {
    method: 'POST',
    path: '/v1/webhooks/:id/test',
    access: 'admin',
    summary: 'Queue a test event, whose one attempt shows in the delivery log',
    reply: WebhookDelivery,
  },
  listWebhookDeliveries: {
    method: 'GET',
    path: '/v1/webhooks/:id/deliveries',
    access: 'admin',
    summary: "List a webhook's deliveries with their attempts, newest first",
    query: PageQuery.extend({ status: WebhookDelivery.shape.status.optional() }),
    reply: pageOf(WebhookDelivery),
  },
});
