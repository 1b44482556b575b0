import { z } from 'zod';
import { ArchiveQuery, deleted, pageOf } from '../common/fields.ts';
import { conditional, defineRoutes } from '../common/route.ts';
import { CreateEnvironment, Environment, UpdateEnvironment } from './environments.ts';

export const environmentRoutes = defineRoutes({
  createEnvironment: {
    method: 'POST',
    path: '/v1/environments',
    access: 'developer',
    summary: 'Create an environment',
    body: CreateEnvironment,
    reply: Environment,
  },
  listEnvironments: {
    method: 'GET',
    path: '/v1/environments',
    access: 'developer',
    summary: 'List environments',
    query: ArchiveQuery,
    reply: pageOf(Environment),
  },
  getEnvironment: {
    method: 'GET',
    path: '/v1/environments/:id',
    access: 'developer',
    summary: 'Get an environment',
    reply: Environment,
  },
  updateEnvironment: {
    method: 'POST',
    path: '/v1/environments/:id',
    access: 'developer',
    summary: 'Change an environment',
    body: conditional(UpdateEnvironment),
    reply: Environment,
  },
  archiveEnvironment: {
    method: 'POST',
    path: '/v1/environments/:id/archive',
    access: 'developer',
    summary: 'Archive an environment; its sessions go on',
    reply: Environment,
  },
  deleteEnvironment: {
    method: 'DELETE',
    path: '/v1/environments/:id',
    access: 'developer',
    summary: 'Delete an environment that no session uses',
    reply: deleted('environment_deleted').extend({ environment_id: z.string() }),
  },
});
