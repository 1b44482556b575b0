import { z } from 'zod';
import { collection } from '../common/collection.ts';
import { ArchiveQuery, deleted } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { CreateEnvironment, Environment, UpdateEnvironment } from './environments.ts';

const environments = collection('/v1/environments', Environment, { read: 'developer', write: 'developer' });

export const environmentRoutes = defineRoutes({
  createEnvironment: environments.create('Create an environment', CreateEnvironment),
  listEnvironments: environments.list('List environments', ArchiveQuery),
  getEnvironment: environments.get('Get an environment'),
  updateEnvironment: environments.update('Change an environment', UpdateEnvironment),
  archiveEnvironment: environments.archive('Archive an environment; its sessions go on'),
  deleteEnvironment: environments.delete(
    'Delete an environment that no session uses',
    deleted('environment_deleted').extend({ environment_id: z.string() }),
  ),
});
