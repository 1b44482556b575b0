// The calls of one reply run in order, and each gets exactly one result.
import { settling, SYSTEM, type AuditDraft, type CallOutcome, type Draft, type Ruling } from '#protocol';
import { timeLeftMs, type Ending } from './ending.ts';
import { ask, isReadOnly, pass, rulingOf } from './gate.ts';
import { text, toContent } from './history.ts';
import type { Call, InTurn, Private, Refused } from './state.ts';
import type { Needs, ToolResult } from './tool.ts';
import { notice, record, type Step, type World } from './world.ts';

const MAX_STARTS_OF_A_READ = 2;
const LONGEST_TIMER_MS = 24 * 86_400_000;

const LOST: Refused = {
  outcome: 'unknown',
  text: 'Interrupted, outcome unknown: the worker was lost while this call ran. It may have had some or all of its effect, and was not run again.',
};

const isPending = ({ approval, result }: Call): boolean => approval?.status === 'pending' && !result;

export function resultOf(call: Call, { parts, isError, shell, jobSeen }: ToolResult, outcome: CallOutcome): Draft {
  const hidden: Private['agent.tool_result'] | undefined = shell || jobSeen ? { shell, jobSeen } : undefined;
  return {
    type: 'agent.tool_result',
    tool_use_id: call.id,
    content: toContent(parts),
    is_error: isError,
    paddock: { outcome },
    private: hidden,
  };
}

function audit(
  action: AuditDraft['action'],
  call: Call,
  { turn }: InTurn,
  details: Record<string, unknown>,
): AuditDraft {
  const { approval } = call;
  return {
    action,
    actor: turn.requesters[0] ?? SYSTEM,
    targetId: call.id,
    details: {
      tool: call.name,
      input: call.input,
      turn_id: turn.id,
      requested_by: turn.requesters,
      approval_id: approval?.id ?? null,
      approver: approval?.by ?? null,
      ...details,
    },
  };
}

function close(call: Call, state: InTurn, refused: Refused, ruling?: Ruling): Draft[] {
  const { outcome, text: reason, rule = ruling?.rule ?? null } = refused;
  const cancelled =
    call.approval && isPending(call)
      ? settling({ id: call.approval.id, toolUseId: call.id, tool: call.name }, { status: 'cancelled', reason })
      : [];
  const result = resultOf(call, { parts: [text(reason)], isError: true }, outcome);
  const audited = outcome !== 'invalid' && call.starts === 0;
  return [
    ...cancelled,
    audited ? { ...result, audit: audit('call.refused', call, state, { ...ruling, rule, outcome, reason }) } : result,
  ];
}

/** The result of a call that can no longer run, whatever the gate would say. */
function foregone(call: Call): Refused | null {
  const { approval } = call;
  if (approval?.status === 'denied') {
    const reason = approval.reason ? `Their reason: ${approval.reason}` : 'They gave no reason.';
    return { outcome: 'denied', text: `Denied by the approver, so the call did not run. ${reason}` };
  }
  if (approval?.status === 'expired')
    return { outcome: 'expired', text: 'The approval expired with no answer, so the call did not run.' };
  return call.refused;
}

export function closeCalls(state: InTurn, { outcome }: Ending): Draft[] {
  const why = outcome === 'timed_out' ? 'timed out' : 'was interrupted';
  const cancelled: Refused = {
    outcome: 'not_started',
    text: `Cancelled: the turn ${why} before this call started, so it did not run.`,
  };
  return state.turn.calls.flatMap((call) =>
    call.result ? [] : close(call, state, call.starts > 0 ? LOST : (foregone(call) ?? cancelled)),
  );
}

export function nextCallStep(state: InTurn, world: World): Step {
  const { turn } = state;
  const call = turn.calls.find(({ result }) => !result);
  if (!call) throw new Error('The fold left a step open whose calls all have results');
  const reads = world.tools.find(({ name }) => name === call.name)?.effect === 'reads';
  const settled = call.starts >= (reads ? MAX_STARTS_OF_A_READ : 1) ? LOST : foregone(call);
  const passage = settled ? null : pass(call, state, world);
  if (passage?.kind === 'consult') return passage;
  if (passage && passage.kind !== 'refuse' && isPending(call)) return waitForApprovals(state);
  if (turn.runningSince === null) return record({ type: 'session.status_running' });

  const ruling = rulingOf(passage?.verdict, world);
  if (!passage || passage.kind === 'refuse')
    return record(...close(call, state, passage?.refused ?? settled ?? LOST, ruling));
  if (passage.kind === 'ask') return record(ask(call, passage, state, world, turn.lastText));
  const waitUntil = endOfWait(state, world, passage.needs);
  if (waitUntil > world.now) return { kind: 'pause', until: waitUntil };
  if (!state.notices.includes('no_network'))
    return record(notice('no_network', "This sandbox has no network, whatever its environment's networking says."));
  return {
    kind: 'perform',
    intent: {
      type: 'tool.started',
      tool_use_id: call.id,
      approval_id: call.approval?.id ?? null,
      ...ruling,
      audit: reads
        ? undefined
        : audit('call.started', call, state, { ...ruling, agent_id: world.session.agent.id, cwd: state.shell.cwd }),
    },
    effect: {
      kind: 'call',
      call,
      readOnly: isReadOnly(state, world),
      shell: state.shell,
      maxJobMs: Math.min(world.policies.limits.maxMonitorSeconds * 1000, LONGEST_TIMER_MS),
    },
    withinMs: timeLeftMs(turn, world),
  };
}

/** A message that steers cuts a wait for a job short, since it could not be read before the wait is over. */
function endOfWait({ turn, jobs, queued }: InTurn, world: World, { endOfJob }: Needs): number {
  if (!endOfJob || !jobs.live.some(({ id }) => id === endOfJob.id) || queued.some(({ steer }) => steer))
    return world.now;
  return Math.min(turn.progressAt + endOfJob.withinMs, world.now + (timeLeftMs(turn, world) ?? Infinity));
}

function waitForApprovals({ turn }: InTurn): Step {
  const event_ids = turn.calls.filter(isPending).map(({ id }) => id);
  if (turn.runningSince === null && turn.waitingOn.join() === event_ids.join()) return { kind: 'pause', until: null };
  return record({
    type: 'session.status_idle',
    stop_reason: { type: 'requires_action', event_ids },
    stop_details: null,
  });
}
