import { Injectable } from '@nestjs/common';
import {
  authorityOf,
  found,
  meets,
  Refusal,
  type Actor,
  type Approval,
  type ApprovalDecision,
  type ApprovalStatus,
  type LogEntry,
} from '#protocol';
import {
  presentApproval,
  Store,
  unlessOutage,
  type ApprovalRow,
  type Caller,
  type SessionLog,
  type TenantTx,
} from '#store';
import { PublicUrl } from '../http/public-url.ts';
import { TenantPolicies } from '../policy/tenant-policies.ts';
import { giveGrant, refuseIfDeniedNow, settleCovered, wasGranted } from './granting.ts';

const MAX_SETTLED_BY_A_GRANT = 10_000;

/** Pending approvals end here and now, so that no answer can be accepted after the interrupt was. */
export async function interrupt(tx: TenantTx, log: SessionLog, actor: Actor): Promise<LogEntry> {
  const entry = log.append({ type: 'user.interrupt', paddock: { actor } });
  await tx.approvals.cancelAll(log, actor, 'The turn was interrupted.');
  await tx.children.interrupt(log, actor);
  return entry;
}

function checkApprover({ question }: ApprovalRow, actor: Actor): void {
  if (meets(authorityOf(actor, question.requested_by), question.approver)) return;
  const message =
    actor.type === 'member'
      ? 'The policy wants this call answered by a member other than the one who sent the message. Ask a colleague.'
      : 'The policy wants this call answered by a member, and an API key is not one. Sign in as a member to answer.';
  throw new Refusal('approver_not_allowed', message);
}

function tooLate({ decidedBy }: ApprovalRow, status: ApprovalStatus): Refusal {
  const how = status === 'expired' ? 'has expired' : `was already ${status}${decidedBy ? ` by ${decidedBy.name}` : ''}`;
  return new Refusal('approval_settled', `This approval ${how}, so this answer changed nothing.`, { status });
}

/** Every answer to an approval comes through here, whatever its route. */
@Injectable()
export class Decisions {
  constructor(
    private readonly store: Store,
    private readonly policies: TenantPolicies,
    private readonly publicUrl: PublicUrl,
  ) {}

  /** @param commit Runs the transaction in which the answer is given. */
  async decide(
    caller: Caller,
    id: string,
    decision: ApprovalDecision,
    commit: (work: (tx: TenantTx) => Promise<Approval>) => Promise<Approval>,
  ): Promise<Approval> {
    const approval = await commit(async (tx) => {
      const current = async (): Promise<ApprovalRow> => found(await tx.approvals.get(id), 'approval', id);
      const { sessionId } = await current();
      const [log, row] = await Promise.all([tx.sessions.lock(sessionId), current()]);
      await this.answer(tx, found(log, 'approval', id), row, caller, decision);
      return presentApproval(await current(), this.publicUrl.value);
    });
    // The answer has counted by now, so an outage here must not be reported as its failure.
    if (decision.scope === 'ttl') await unlessOutage(this.settleOtherSessions(caller.tenantId, approval));
    return approval;
  }

  /** What the answer appended: nothing if it repeats the one that counted. `approval` must be read under the lock. */
  async answer(
    tx: TenantTx,
    log: SessionLog,
    approval: ApprovalRow,
    { actor }: Caller,
    answer: ApprovalDecision,
  ): Promise<LogEntry[]> {
    checkApprover(approval, actor);
    const status = answer.decision === 'allow' ? 'allowed' : 'denied';
    if (approval.status === status && (await this.isRepeat(tx, log, approval, answer))) return [];
    if (approval.status !== 'pending') throw tooLate(approval, approval.status);
    if (approval.expiresAt <= log.now) throw tooLate(approval, 'expired');

    // A client runs a custom call the moment it is allowed, so this is the last chance to judge it again.
    if (status === 'allowed' && approval.question.tool.startsWith('custom:'))
      refuseIfDeniedNow(approval, await this.policies.inForce(tx, log.tenant.versions));

    if (answer.scope === 'once') {
      const entries = tx.approvals.settle(log, approval, { status, by: actor, reason: answer.reason });
      if (answer.interrupt) await interrupt(tx, log, actor);
      return entries;
    }
    const policies = await this.policies.inForce(tx, log.tenant.versions);
    const grant = await giveGrant(tx, log, approval, policies, actor, { ...answer, scope: answer.scope });
    const entries = tx.approvals.settle(log, approval, { status, by: actor, reason: answer.reason, grantId: grant.id });
    await settleCovered(tx, log, policies);
    return entries;
  }

  /** A late answer that asks for more than the first one did, such as a grant or an interrupt, must not seem to have got it. */
  private async isRepeat(
    tx: TenantTx,
    log: SessionLog,
    approval: ApprovalRow,
    answer: ApprovalDecision,
  ): Promise<boolean> {
    if (answer.interrupt) return tx.approvals.turnWasInterrupted(approval);
    if (answer.scope === 'once') return true;
    return wasGranted(tx, log, approval, await this.policies.inForce(tx, log.tenant.versions), answer);
  }

  /** One transaction for each, since none may hold the locks of two unrelated sessions. An approval that this misses simply stays pending. */
  private async settleOtherSessions(tenantId: string, { agent }: Approval): Promise<void> {
    const pending = await this.store.tenant(tenantId, (tx) => tx.approvals.pending(MAX_SETTLED_BY_A_GRANT, agent.id));
    for (const sessionId of new Set(pending.map((approval) => approval.sessionId))) {
      await this.store.tenant(tenantId, async (tx) => {
        const log = await tx.sessions.lock(sessionId);
        if (log) await settleCovered(tx, log, await this.policies.inForce(tx, log.tenant.versions));
      });
    }
  }
}
