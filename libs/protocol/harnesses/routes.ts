import { pageOf } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { Harness } from './harnesses.ts';

export const harnessRoutes = defineRoutes({
  listHarnesses: {
    method: 'GET',
    path: '/v1/harnesses',
    access: 'viewer',
    summary: 'List the harnesses, and whether agents can use them',
    reply: pageOf(Harness),
  },
});
