import { z } from 'zod';
import { deleted, pageOf, PageQuery } from '../common/fields.ts';
import { conditional, defineRoutes } from '../common/route.ts';
import { Finding, FindingFilter, FindingQuery, FindingReport, TriageFinding } from './findings.ts';

export const findingRoutes = defineRoutes({
  listFindings: {
    method: 'GET',
    path: '/v1/findings',
    access: 'viewer',
    summary: 'List findings',
    query: FindingQuery,
    reply: pageOf(Finding),
  },
  exportFindings: {
    method: 'GET',
    path: '/v1/findings/export',
    access: 'viewer',
    summary: 'Download every finding that matches',
    query: FindingFilter.extend({ format: z.enum(['json', 'csv']).default('json') }),
    reply: z.array(Finding),
    produces: ['text/csv'],
  },
  getFinding: {
    method: 'GET',
    path: '/v1/findings/:id',
    access: 'viewer',
    summary: 'Get a finding',
    reply: Finding,
  },
  listFindingReports: {
    method: 'GET',
    path: '/v1/findings/:id/reports',
    access: 'viewer',
    summary: 'List the submissions that were merged into a finding, newest first',
    query: PageQuery,
    reply: pageOf(FindingReport),
  },
  triageFinding: {
    method: 'POST',
    path: '/v1/findings/:id',
    access: 'developer',
    summary: "Set a finding's status, severity or note",
    body: conditional(TriageFinding),
    reply: Finding,
  },
  deleteFinding: {
    method: 'DELETE',
    path: '/v1/findings/:id',
    access: 'developer',
    summary: 'Delete a finding; a repeat then starts a new one',
    reply: deleted('finding_deleted'),
  },
});
