import { AuditEntry, AuditQuery } from '../audit.ts';
import { pageOf } from '../fields.ts';
import { UsageQuery, UsageReport } from '../usage-report.ts';
import { defineRoutes } from './route.ts';

export const recordRoutes = defineRoutes({
  listAudit: {
    method: 'GET',
    path: '/v1/audit',
    access: 'admin_or_operator',
    summary: 'List or export the audit trail; for the operator, its own',
    query: AuditQuery,
    reply: pageOf(AuditEntry),
    produces: ['application/x-ndjson', 'text/csv'],
  },
  getUsage: {
    method: 'GET',
    path: '/v1/usage',
    access: 'viewer',
    summary: 'Cost and tokens by day, agent and model',
    query: UsageQuery,
    reply: UsageReport,
  },
});
