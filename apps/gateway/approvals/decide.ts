import { Injectable } from '@nestjs/common';
import {
  authorityOf,
  found,
  meets,
  ApiError,
  type Actor,
  type Approval,
  type ApprovalDecision,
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
import { TenantPolicies } from '../policy/documents.ts';
import { giveGrant, newDenial, settleCovered, wasGranted } from './granting.ts';

const MAX_SETTLED_BY_A_GRANT = 10_000;

/** Pending approvals end here and now, so that no answer can be accepted after the interrupt was. */
export async function interrupt(tx: TenantTx, log: SessionLog, actor: Actor): Promise<LogEntry> {
  const entry = log.append({ type: 'user.interrupt', paddock: { actor } });
  await tx.approvals.cancelAll(log, actor, 'The turn was interrupted.');
  await tx.children.interrupt(log, actor);
  return entry;
}

type Ending = Pick<Approval, 'status' | 'decided_by' | 'reason'>;

function checkApprover({ question }: ApprovalRow, actor: Actor): void {
  if (meets(authorityOf(actor, question.requested_by), question.approver)) return;
  const message =
    actor.type === 'member'
      ? 'The policy wants this call answered by a member other than the one who sent the message. Ask a colleague.'
      : 'The policy wants this call answered by a member, and an API key is not one. Sign in as a member to answer.';
  throw new ApiError('approver_not_allowed', message);
}

function tooLate({ status, decided_by, reason }: Ending, callStarted = false): ApiError {
  const how =
    status === 'expired' ? 'has expired' : `was already ${status}${decided_by ? ` by ${decided_by.name}` : ''}`;
  const fate = callStarted
    ? 'The call has run, or is running.'
    : status === 'allowed'
      ? 'The call has not started. To keep it from running, interrupt its turn.'
      : 'The call did not run.';
  const message =
    status === 'denied' && !decided_by
      ? `Refused. ${reason} The call did not run, and no grant was made.`
      : `This approval ${how}, so this answer changed nothing. ${fate}`;
  return new ApiError('approval_settled', message, { status, decided_by, call_started: callStarted });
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
    // The policy's denial had to commit before the answer could be refused.
    if (decision.decision === 'allow' && approval.status === 'denied') throw tooLate(approval);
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
    if (approval.status !== 'pending') {
      const started = approval.status === 'allowed' && (await tx.approvals.callStarted(approval));
      throw tooLate({ ...approval, decided_by: approval.decidedBy }, started);
    }
    if (approval.expiresAt <= log.now) throw tooLate({ status: 'expired', decided_by: null, reason: null });

    // No record may say "allowed" of a call that cannot run. Besides, a client runs a custom call the moment it is allowed.
    const policies = await this.policies.inForce(tx, log.tenant.versions);
    const denial = status === 'allowed' && newDenial(approval, policies);
    if (denial) return tx.approvals.settle(log, approval, { status: 'denied', reason: denial });

    if (answer.scope === 'once') {
      const entries = tx.approvals.settle(log, approval, { status, by: actor, reason: answer.reason });
      if (answer.interrupt) await interrupt(tx, log, actor);
      return entries;
    }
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
