import { z } from 'zod';
import { collection } from '../common/collection.ts';
import { deleted, pageOf, PageQuery } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { Finding, FindingFilter, FindingQuery, FindingReport, TriageFinding } from './findings.ts';

const findings = collection('/v1/findings', Finding, { read: 'viewer', write: 'developer' });

export const findingRoutes = defineRoutes({
  listFindings: findings.list('List findings', FindingQuery),
  exportFindings: {
    method: 'GET',
    path: '/v1/findings/export',
    access: 'viewer',
    summary: 'Download every finding that matches',
    query: FindingFilter.extend({ format: z.enum(['json', 'csv']).default('json') }),
    reply: z.array(Finding),
    produces: ['text/csv'],
  },
  getFinding: findings.get('Get a finding'),
  listFindingReports: {
    method: 'GET',
    path: '/v1/findings/:id/reports',
    access: 'viewer',
    summary: 'List the submissions that were merged into a finding, newest first',
    query: PageQuery,
    reply: pageOf(FindingReport),
  },
  triageFinding: findings.update("Set a finding's status, severity or note", TriageFinding),
  deleteFinding: findings.delete('Delete a finding; a repeat then starts a new one', deleted('finding_deleted')),
});
