import { z } from 'zod';
import { collection } from '../common/collection.ts';
import { deleted, PageQuery, QueryInt } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { ResourceParams, SessionResource, UpdateResource } from './resources.ts';

const resources = collection('/v1/sessions/:id/resources', SessionResource, {
  read: 'viewer',
  write: 'developer',
  id: 'resource',
});

export const resourceRoutes = defineRoutes({
  addResource: resources.create(
    'Give a session a file, a repository or a memory store, from its next turn on',
    ResourceParams,
  ),
  listResources: resources.list(
    "List a session's resources, oldest first",
    PageQuery.extend({ limit: QueryInt(1, 1000).default(1000) }),
  ),
  getResource: resources.get("Get a session's resource"),
  updateResource: resources.update("Replace a repository's token, or change whether it is trusted", UpdateResource),
  deleteResource: resources.delete(
    'Take a resource from a session',
    deleted('session_resource_deleted').extend({ session_resource_id: z.string() }),
  ),
});
