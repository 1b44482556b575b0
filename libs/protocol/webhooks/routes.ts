import { deleted, pageOf, PageQuery } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { CreateWebhook, NewWebhook, Webhook, WebhookDelivery } from './webhooks.ts';

export const webhookRoutes = defineRoutes({
  createWebhook: {
    method: 'POST',
    path: '/v1/webhooks',
    access: 'admin',
    summary: 'Add a webhook',
    body: CreateWebhook,
    reply: NewWebhook,
  },
  listWebhooks: {
    method: 'GET',
    path: '/v1/webhooks',
    access: 'admin',
    summary: 'List webhooks, newest first',
    query: PageQuery,
    reply: pageOf(Webhook),
  },
  getWebhook: {
    method: 'GET',
    path: '/v1/webhooks/:id',
    access: 'admin',
    summary: 'Get a webhook',
    reply: Webhook,
  },
  deleteWebhook: {
    method: 'DELETE',
    path: '/v1/webhooks/:id',
    access: 'admin',
    summary: 'Delete a webhook with its deliveries',
    reply: deleted('webhook_deleted'),
  },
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
