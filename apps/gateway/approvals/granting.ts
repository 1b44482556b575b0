import type { Private } from '#agent';
import { coverageFor, judge, standingGrants, type CallToJudge, type Policies } from '#policy';
import { Refusal, type Actor, type ApprovalDecision, type Coverage, type Grant } from '#protocol';
import type { ApprovalRow, SessionLog, TenantTx } from '#store';

type StandingAnswer = ApprovalDecision & { scope: Grant['scope'] };

/** The call as the gate judged it when it asked. */
function asked({ question, context, agent }: ApprovalRow, grants: readonly Grant[]) {
  const { shell, permission } = context as Private['approval.requested'];
  const call: CallToJudge = { tool: question.tool, input: question.input, agentId: agent.id, shell };
  return { call, options: { permission, grants: standingGrants(grants, question.requested_by) } };
}

function coverage(
  approval: ApprovalRow,
  policies: Policies,
  held: readonly Grant[],
  commands: string[] | undefined,
): Coverage {
  const suggested = approval.question.suggested_grant;
  if (!suggested) {
    throw new Refusal(
      'invalid_request',
      'scope: this call asks every time, because its rule is not grantable or part of it cannot be read. Use the scope once.',
    );
  }
  if (!commands) return suggested;
  const { call, options } = asked(approval, held);
  const edited = coverageFor(call, policies, options, commands);
  if (!edited.ok) throw new Refusal('invalid_request', `commands: ${edited.message}`);
  return edited.covers;
}

export async function giveGrant(
  tx: TenantTx,
  log: SessionLog,
  approval: ApprovalRow,
  policies: Policies,
  actor: Actor,
  answer: StandingAnswer,
): Promise<Grant> {
  const { scope, ttl_seconds: seconds, commands } = answer;
  const { maxGrantSeconds } = policies.approvals;
  if (seconds !== undefined && seconds > maxGrantSeconds) {
    throw new Refusal(
      'invalid_request',
      `ttl_seconds: may be ${maxGrantSeconds} at most (the policy's approvals.max_grant_seconds).`,
    );
  }
  tx.approvals.lockInbox();
  return tx.grants.create({
    scope,
    covers: coverage(approval, policies, await tx.grants.heldBy(log), commands),
    agent_id: approval.agent.id,
    session_id: scope === 'ttl' ? null : approval.sessionId,
    turn_id: scope === 'turn' ? approval.turnId : null,
    approval_id: approval.id,
    created_by: actor,
    expires_at: seconds === undefined ? null : new Date(log.now.getTime() + seconds * 1000).toISOString(),
  });
}

/** Allows the session's pending approvals that its grants now cover, in the name of whoever gave the grant. */
export async function settleCovered(tx: TenantTx, log: SessionLog, policies: Policies): Promise<void> {
  const [grants, pending] = await Promise.all([tx.grants.heldBy(log), tx.approvals.pendingIn(log)]);
  for (const approval of pending) {
    const { call, options } = asked(approval, grants);
    const { decision, parts } = judge(call, policies, options);
    const grant = grants.findLast(({ id }) => parts.some(({ grant_id }) => grant_id === id));
    if (decision === 'allow' && grant && approval.expiresAt > log.now) {
      tx.approvals.settle(log, approval, { status: 'allowed', by: grant.created_by, grantId: grant.id });
    }
  }
}
