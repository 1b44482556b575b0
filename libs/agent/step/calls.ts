// The calls of one reply start in order, and each gets exactly one result. Consecutive calls that cannot disturb each
// other run together. Any other call waits for all before it, and holds back all after it.
import { firstHook, type StepContext } from '../contracts/step-context.ts';
import { perform, record, type EffectResult, type Step, type TurnEnding } from '../contracts/step.ts';
import { decide } from '../gate/gate.ts';
import { approvalRequest } from '../gate/records.ts';
import { judgedShell, toolFor } from '../gate/tools.ts';
import { timeLeftMs } from '../state/clock.ts';
import { openCall } from '../state/fold-calls.ts';
import type { Call, CallError, InTurn } from '../state/state.ts';
import { closeEvents, finishEvents, requeueEvent, startEvent } from './call-events.ts';
import { costLeftUsd } from './limits.ts';
import { waitForAction, waitForAnswers } from './waiting.ts';

/** A call whose start changes nothing may be started again after a crash, but only once, since it may be what crashes the worker. */
const MAX_HARMLESS_STARTS = 2;
const MAX_REQUEUES = 3;
/** How many concurrent calls may be in flight, whether a worker is performing them or they are waiting. */
const MAX_CONCURRENT = 8;

export const AWAIT_RUNNING: Step = { kind: 'pause', until: null };

const LOST: CallError = {
  outcome: 'unknown',
  text: 'Interrupted, outcome unknown: the worker was lost while this call ran. It may have had some or all of its effect, and was not run again.',
};

export function nextCallStep(state: InTurn, context: StepContext, running: ReadonlySet<string>): Step {
  const { turn } = state;
  const { group, concurrent } = currentGroup(state, context);
  const isInFlight = ({ id, wait }: Call): boolean => wait !== undefined || running.has(id);
  const awaitOthers = (): Step => (running.size > 0 ? AWAIT_RUNNING : waitForAnswers(group, state, context));
  const call = group.find((each) => !isInFlight(each));
  if (!call || (running.size > 0 && !concurrent)) return awaitOthers();

  const known = toolFor(call, state, context);
  const maxStarts = known?.effect === 'reads' || known?.remote ? MAX_HARMLESS_STARTS : 1;
  // A feature may yet resume the call, but is asked only when no effect is under way.
  if (call.starts >= maxStarts && running.size > 0) return AWAIT_RUNNING;
  const error = call.starts >= maxStarts ? LOST : earlierRefusal(call);
  const decision = error
    ? ({ kind: 'refuse', code: error.outcome, refused: error } as const)
    : decide(call, state, context);
  if (decision.kind === 'load') return decision;
  if (decision.kind !== 'refuse' && call.approval?.status === 'pending') {
    // The session is not idle while its other calls are at work.
    if (running.size > 0 || (concurrent && group.some(isInFlight))) return awaitOthers();
    const asking = { ...decision, kind: 'ask' } as const;
    return (
      firstHook(context, (hooks) => hooks.beforeCall?.(state, context, call, asking)) ?? waitForAction(state, null)
    );
  }
  if (turn.runningSince === null) return record({ type: 'session.status_running' });

  if (decision.kind === 'refuse') return record(...closeEvents(call, state, context, decision.refused, decision));
  if (decision.kind === 'ask') return record(approvalRequest(call, decision, state, context, turn.lastText));
  const step = firstHook(context, (hooks) => hooks.beforeCall?.(state, context, call, decision));
  if (step) return step;

  const { tool, requirements } = decision;
  const costLeft = costLeftUsd(state, context);
  const maxCostUsd = costLeft === null ? null : costLeft / group.length;
  const withinMs = timeLeftMs(turn, context.now);
  const effect = { kind: 'call', call, tool, requirements, maxCostUsd, timeLeftMs: withinMs, concurrent } as const;
  return perform(effect, withinMs, startEvent(call, state, context, decision));
}

/** The first open call, and those that may run beside it. */
function currentGroup(state: InTurn, context: StepContext): { group: Call[]; concurrent: boolean } {
  const open = state.turn.calls.filter(({ result }) => !result);
  const isConcurrent = (call: Call): boolean => {
    const tool = toolFor(call, state, context);
    return (
      !!tool?.concurrent &&
      tool.input.safeParse(call.input).success &&
      tool.concurrent(call.input, judgedShell(state, context))
    );
  };
  const concurrent = leading(open.slice(0, MAX_CONCURRENT), isConcurrent);
  if (concurrent.length > 0) return { group: concurrent, concurrent: true };
  const remote = leading(open, (call) => toolFor(call, state, context)?.remote?.parallel === true);
  return { group: remote.length > 0 ? remote : open.slice(0, 1), concurrent: false };
}

function leading(calls: Call[], holds: (call: Call) => boolean): Call[] {
  const end = calls.findIndex((call) => !holds(call));
  return end === -1 ? calls : calls.slice(0, end);
}

/** Why a call can no longer run, whatever the gate would say now. */
function earlierRefusal({ approval, refused }: Call): CallError | null {
  if (approval?.status === 'denied') {
    if (!approval.by) return { outcome: 'denied', text: `Denied, so the call did not run. ${approval.reason}` };
    const reason = approval.reason ? `Their reason: ${approval.reason}` : 'They gave no reason.';
    return { outcome: 'denied', text: `Denied by the approver, so the call did not run. ${reason}` };
  }
  if (approval?.status === 'expired')
    return { outcome: 'expired', text: 'The approval expired with no answer, so the call did not run.' };
  return refused;
}

/** Records the result of a call that the worker ran. A call that has begun to wait gets its result from its answer. */
export function concludeCall(
  state: InTurn,
  context: StepContext,
  { call: { id }, result }: Extract<EffectResult, { kind: 'call' }>,
): Step {
  const call = openCall(state.turn, id);
  if (!call?.starts || call.wait || result.pending) return record();
  if (result.retryable && !state.turn.interrupted && call.requeues < MAX_REQUEUES)
    return record(requeueEvent(call, state, context));
  return record(...(result.events ?? []), ...finishEvents(call, state, context, result, result.unfinished ?? 'ran'));
}

/** Ends every open call of a turn that is cut short. */
export function closeCalls(state: InTurn, context: StepContext, { outcome }: TurnEnding): Step {
  const why = outcome === 'timed_out' ? 'timed out' : outcome === 'failed' ? 'failed' : 'was interrupted';
  const cancelled: CallError = {
    outcome: 'not_started',
    text: `Cancelled: the turn ${why} before this call started, so it did not run.`,
  };
  const abandoned: CallError = {
    outcome: 'unknown',
    text: `Interrupted, outcome unknown: the turn ${why} while this call was running elsewhere. It may have had some or all of its effect.`,
  };
  const errorOf = (call: Call): CallError => {
    if (call.wait) return abandoned;
    return call.starts > 0 && !toolFor(call, state, context)?.remote ? LOST : (earlierRefusal(call) ?? cancelled);
  };
  return record(
    ...state.turn.calls.flatMap((call) => (call.result ? [] : closeEvents(call, state, context, errorOf(call)))),
  );
}
