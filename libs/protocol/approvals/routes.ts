import { deleted, Id, pageOf, PageQuery } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { Approval, ApprovalDecision, ApprovalStatus, Grant } from './approvals.ts';

export const approvalRoutes = defineRoutes({
  listApprovals: {
    method: 'GET',
    path: '/v1/approvals',
    access: 'viewer',
    summary: 'List approvals, newest first',
    query: PageQuery.extend({ status: ApprovalStatus.optional(), session_id: Id.optional() }),
    reply: pageOf(Approval),
  },
  getApproval: {
    method: 'GET',
    path: '/v1/approvals/:id',
    access: 'viewer',
    summary: 'Get an approval',
    reply: Approval,
  },
  decideApproval: {
    method: 'POST',
    path: '/v1/approvals/:id/decision',
    access: 'approver',
    summary: 'Allow or deny a call',
    body: ApprovalDecision,
    reply: Approval,
  },
  listGrants: {
    method: 'GET',
    path: '/v1/grants',
    access: 'viewer',
    summary: 'List the grants in force',
    query: PageQuery,
    reply: pageOf(Grant),
  },
  deleteGrant: {
    method: 'DELETE',
    path: '/v1/grants/:id',
    access: 'approver',
    summary: 'Revoke a grant',
    reply: deleted('grant_deleted'),
  },
});
