import { deleted, pageOf, PageQuery } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { ApiKey, CreateApiKey, Identity, NewApiKey, SocketTicket } from './api-keys.ts';

export const apiKeyRoutes = defineRoutes({
  identity: { method: 'GET', path: '/v1/me', access: 'viewer', summary: 'Who the caller is', reply: Identity },
  createSocketTicket: {
    method: 'POST',
    path: '/v1/ws_tickets',
    access: 'viewer',
    summary: 'Get a single-use ticket for /v1/ws',
    reply: SocketTicket,
  },
  createApiKey: {
    method: 'POST',
    path: '/v1/api_keys',
    access: 'admin',
    summary: 'Create an API key',
    body: CreateApiKey,
    reply: NewApiKey,
  },
  listApiKeys: {
    method: 'GET',
    path: '/v1/api_keys',
    access: 'admin',
    summary: 'List API keys',
    query: PageQuery,
    reply: pageOf(ApiKey),
  },
  deleteApiKey: {
    method: 'DELETE',
    path: '/v1/api_keys/:id',
    access: 'admin',
    summary: 'Revoke a key and close its streams',
    reply: deleted('api_key_deleted'),
  },
});
