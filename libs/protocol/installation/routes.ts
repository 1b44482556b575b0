import { z } from 'zod';
import { pageOf, PageQuery } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { ResealResult, SecretKeyStatus, WorkerStatus } from './installation.ts';

export const healthRoutes = defineRoutes({
  health: {
    method: 'GET',
    path: '/healthz',
    access: 'public',
    summary: 'Whether this gateway is alive',
    allowsUnknownQuery: true,
    reply: z.object({ ok: z.boolean() }),
  },
  readiness: {
    method: 'GET',
    path: '/readyz',
    access: 'public',
    summary: 'Whether this gateway can serve, and how many workers and runners are online',
    allowsUnknownQuery: true,
    reply: z.object({ ok: z.boolean(), database: z.boolean(), queue: z.boolean(), workers: z.int(), runners: z.int() }),
  },
});

export const installationRoutes = defineRoutes({
  getSecretKey: {
    method: 'GET',
    path: '/v1/secret_key',
    access: 'operator',
    summary: 'Count the stored secrets by the key that encrypts them',
    reply: SecretKeyStatus,
  },
  resealSecrets: {
    method: 'POST',
    path: '/v1/secret_key/reseal',
    access: 'operator',
    summary: 'Move stored secrets from the spare key to the current one, for up to 10 s',
    reply: ResealResult,
  },
  listWorkers: {
    method: 'GET',
    path: '/v1/workers',
    access: 'operator',
    summary: 'List the workers that are running, and those that fell silent within a day',
    query: PageQuery,
    reply: pageOf(WorkerStatus),
  },
});
