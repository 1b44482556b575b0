import { z } from 'zod';
import { deleted, pageOf, PageQuery, QueryInt } from '../common/fields.ts';
import { conditional, defineRoutes } from '../common/route.ts';
import { ResourceParams, SessionResource, UpdateResource } from './resources.ts';

export const resourceRoutes = defineRoutes({
  addResource: {
    method: 'POST',
    path: '/v1/sessions/:id/resources',
    access: 'developer',
    summary: 'Give a session a file, a repository or a memory store, from its next turn on',
    body: ResourceParams,
    reply: SessionResource,
  },
  listResources: {
    method: 'GET',
    path: '/v1/sessions/:id/resources',
    access: 'viewer',
    summary: "List a session's resources, oldest first",
    query: PageQuery.extend({ limit: QueryInt(1, 1000).default(1000) }),
    reply: pageOf(SessionResource),
  },
  getResource: {
    method: 'GET',
    path: '/v1/sessions/:id/resources/:resource',
    access: 'viewer',
    summary: "Get a session's resource",
    reply: SessionResource,
  },
  updateResource: {
    method: 'POST',
    path: '/v1/sessions/:id/resources/:resource',
    access: 'developer',
    summary: "Replace a repository's token, or change whether it is trusted",
    body: conditional(UpdateResource),
    reply: SessionResource,
  },
  deleteResource: {
    method: 'DELETE',
    path: '/v1/sessions/:id/resources/:resource',
    access: 'developer',
    summary: 'Take a resource from a session',
    reply: deleted('session_resource_deleted').extend({ session_resource_id: z.string() }),
  },
});
