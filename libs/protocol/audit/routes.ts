import { pageOf } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { AuditEntry, AuditQuery } from './audit.ts';

export const auditRoutes = defineRoutes({
  listAudit: {
    method: 'GET',
    path: '/v1/audit',
    access: 'admin_or_operator',
    summary: 'List or export the audit trail; for the operator, its own',
    query: AuditQuery,
    reply: pageOf(AuditEntry),
    produces: ['application/x-ndjson', 'text/csv'],
  },
});
