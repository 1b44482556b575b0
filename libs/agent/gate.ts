// The one gate. Every call passes it when the model makes it, and again just before it runs.
import { judge, networkProblem, type Permission, type Verdict } from '#policy';
import {
  diffOf,
  newId,
  read,
  shorten,
  type Draft,
  type Evaluation,
  type JudgedPart,
  type DecisionRecord,
} from '#protocol';
import type { Call, InTurn, Private, Refused } from './state.ts';
import type { Needs, Subject } from './tool.ts';
import type { Topic, World } from './world.ts';
import { blockFor } from './escalation.ts';
import { callableTools, offeredTools, subjectOf, toolFor } from './offer.ts';

export type Judged = {
  subject: Subject;
  permission: Permission;
  verdict: Verdict;
  needs: Needs;
  blockedCallId?: string;
  unasked?: true;
};

export type Passage =
  | ({ kind: 'allow' | 'ask' } & Judged)
  | ({ kind: 'refuse'; refused: Refused; code: string } & Partial<Judged>)
  | { kind: 'consult'; about: Topic };

export const isReadOnly = ({ turn }: InTurn, world: World): boolean =>
  turn.readOnly || world.session.mode === 'read_only';

/** @param raised The calls of the same reply that ask, and whose approvals are not in the log yet. */
export function pass(
  call: Pick<Call, 'id' | 'name' | 'input' | 'approval' | 'unasked'>,
  state: InTurn,
  world: World,
  raised: readonly Judged[] = [],
): Passage {
  const readOnly = isReadOnly(state, world);
  // What has been done is only recorded, whether or not the agent has the tool.
  const offered = call.unasked
    ? world.tools.map((tool) => ({ ...tool, permission: 'always_allow' as const }))
    : callableTools(state, world, readOnly);
  const tool = offered.find(({ name }) => name === call.name);
  if (!tool && toolFor(call, state, world)) {
    return refuse('read_only', 'denied', `Denied: this turn is read-only, so ${call.name} is not available.`);
  }
  if (!tool) {
    const names =
      offeredTools(state, world, readOnly)
        .map(({ name }) => name)
        .join(', ') || 'none';
    return refuse(
      'unknown_tool',
      'invalid',
      `There is no tool named ${JSON.stringify(call.name)}. The tools are: ${names}.`,
    );
  }
  const input = read(tool.input, call.input, 'input');
  const wrong = input.ok ? tool.check?.(call.input) : input.message;
  if (wrong) return refuse('invalid_input', 'invalid', `The call did not run, because its input is wrong. ${wrong}`);

  const { permission } = tool;
  const subject = subjectOf(call, tool, state.shell);
  const options = { permission, grants: world.inbox?.grants ?? [] };
  const verdict = judge({ ...subject, agentId: world.session.agent.id }, world.policies, options);
  const judged: Judged = { subject, permission, verdict, needs: tool.needs?.(call.input) ?? {} };
  if (call.unasked) return { kind: 'allow', ...judged, unasked: true };
  const { decisive } = verdict;
  const refuseJudged = (code: string, outcome: Refused['outcome'], text: string): Passage => ({
    kind: 'refuse',
    code,
    refused: { outcome, text, rule: decisive.rule },
    ...judged,
  });

  if (verdict.decision === 'deny')
    return refuseJudged('tenant_policy', 'denied', `Denied by ${authority(decisive)}: ${quote(decisive)}`);
  const { jobSlot, address, escalation } = judged.needs;
  const { maxJobs } = world.policies.limits;
  if (jobSlot && state.jobs.live.length >= maxJobs) {
    return refuseJudged(
      'max_jobs',
      'denied',
      `Denied: a session may have ${maxJobs} jobs at once (the policy's limits.max_jobs). Kill one, or wait for one to end.`,
    );
  }
  if (address) {
    const problem = networkProblem(address, world.networking, world.policies) ?? world.addressProblem?.(address);
    if (problem) return refuseJudged('network', 'denied', `Denied: ${problem}`);
  }
  if (escalation) {
    const taken = raised.map(({ blockedCallId }) => blockedCallId);
    const block = blockFor(call, escalation, state.turn, world, taken);
    if (typeof block === 'string') return refuseJudged('escalation', 'denied', `Denied: ${block}`);
    judged.blockedCallId = block.callId;
  }
  const { approval } = call;
  const approved =
    approval?.status === 'allowed' && verdict.questions.every((question) => approval.questions.includes(question));
  if (verdict.decision === 'allow' || approved) return { kind: 'allow', ...judged };
  // The reply crossed with the interrupt. Its approval would be announced, only to be cancelled in the same commit.
  if (state.turn.interrupted)
    return refuseJudged(
      'interrupted',
      'not_started',
      'Cancelled: the turn was interrupted, so nobody was asked and the call did not run.',
    );
  if (!world.inbox) return { kind: 'consult', about: 'inbox' };

  const asks = `needs an approval (${authority(decisive)})`;
  if (readOnly)
    return refuseJudged(
      'read_only',
      'denied',
      `Denied: this ${asks}, and nobody is asked in a read-only turn. A session in execute mode would ask: ${quote(decisive)}`,
    );
  if (world.session.unattended)
    return refuseJudged(
      'unattended',
      'denied',
      `Denied: this ${asks}, and nobody is asked in an unattended session. One with paddock.unattended off would ask: ${quote(decisive)}`,
    );
  if (approval?.status !== 'pending' && world.inbox.room <= raised.length) {
    return refuseJudged(
      'inbox_full',
      'inbox_full',
      `The call did not run: it ${asks}, and the approval inbox is full (approvals.max_pending is ${world.policies.approvals.maxPending}).`,
    );
  }
  return { kind: 'ask', ...judged };
}

export const refuse = (code: string, outcome: Refused['outcome'], text: string): Passage => ({
  kind: 'refuse',
  code,
  refused: { outcome, text },
});

function authority({ source, rule, baseline }: JudgedPart): string {
  const policy = baseline ? "the operator's baseline policy" : 'the policy';
  if (source === 'always') return 'as this kind of call always does';
  if (source === 'agent') return "the agent's permission_policy";
  return rule === null ? `the default of ${policy}` : `the rule "${rule}" of ${policy}`;
}

const quote = ({ text, reason }: JudgedPart): string => `\`${shorten(text, 300)}\`${reason ? `\n${reason}` : ''}`;

export function rulingOf(verdict: Verdict | undefined, world: World): DecisionRecord {
  const grant_id = verdict?.parts.find((part) => part.grant_id)?.grant_id;
  return { ...world.versions, rule: verdict?.decisive.rule ?? null, ...(grant_id && { grant_id }) };
}

/** No rule had a say in what a harness did without asking. */
export const rulingOn = ({ verdict, unasked }: Partial<Judged>, world: World): DecisionRecord =>
  unasked ? { ...rulingOf(undefined, world), unasked } : rulingOf(verdict, world);

/** The core's account of a decision: the agent's own policy where that stands, and `auto` where a rule or grant changed it. */
export function evaluationOf(passage: Exclude<Passage, { kind: 'consult' }>): Evaluation | undefined {
  if (!passage.permission) return undefined;
  if (passage.kind === 'refuse')
    return { type: 'auto', evaluated_permission: { type: 'deny', reason_code: passage.code } };
  if (passage.permission === `always_${passage.kind}` && passage.permission !== 'auto')
    return { type: passage.permission };
  if (passage.kind === 'allow') return { type: 'auto', evaluated_permission: { type: 'allow' } };
  const reason_code = passage.verdict.decisive.source === 'agent' ? 'indeterminate' : 'tenant_policy';
  return { type: 'auto', evaluated_permission: { type: 'ask', reason_code } };
}

export function ask(
  call: Pick<Call, 'id' | 'pushes'>,
  { subject, verdict, permission, blockedCallId }: Judged,
  state: InTurn,
  world: World,
  said: string | null,
): Draft {
  const { tool, input, shell } = subject;
  const hidden: Private['approval.requested'] = { questions: verdict.questions, shell, permission, blockedCallId };
  return {
    type: 'approval.requested',
    approval_id: newId('appr'),
    tool_use_id: call.id,
    tool,
    input,
    cwd: shell.cwd,
    parts: verdict.parts,
    diff: diffOf(tool.replace(/^device:[^/]*\//, ''), input),
    pushes: call.pushes,
    approver: verdict.approver,
    suggested_grant: verdict.suggestedGrant,
    requested_by: state.turn.requesters,
    agent_message: said && shorten(said, 2000),
    expires_at: new Date(world.now + world.policies.approvals.expireAfterSeconds * 1000).toISOString(),
    ...world.versions,
    private: hidden,
  };
}
