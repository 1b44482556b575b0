// The calls of one reply run in order, and each gets exactly one result.
import type { Draft } from '#protocol';
import { costLeftUsd } from './budgets.ts';
import { closed, finished, postponed, shown, started } from './call-events.ts';
import { waitsForChild } from './clock.ts';
import { timeLeftMs, type Ending } from './ending.ts';
import { ask, isReadOnly, pass, rulingOf, rulingOn, type Judged } from './gate.ts';
import { toolFor } from './offer.ts';
import type { Call, InTurn, Refused } from './state.ts';
import type { Needs } from './tool.ts';
import { record, type Step, type World } from './world.ts';

/** Of a call whose start changes nothing, so that one which kills its workers is not started for ever. */
const MAX_HARMLESS_STARTS = 2;
const LONGEST_TIMER_MS = 24 * 86_400_000;

const LOST: Refused = {
  outcome: 'unknown',
  text: 'Interrupted, outcome unknown: the worker was lost while this call ran. It may have had some or all of its effect, and was not run again.',
};

const CUT_SHORT: Refused = {
  outcome: 'unknown',
  text: 'Outcome unknown: the harness did this without asking, and its result was not read.',
};

const isPending = ({ approval, result }: Call): boolean => approval?.status === 'pending' && !result;
const isCustom = ({ origin }: Call): boolean => origin?.type === 'custom';
const isWithClient = (call: Call): boolean => isCustom(call) && call.starts > 0 && !call.result;

/** The result of a call that can no longer run, whatever the gate would say. */
function foregone(call: Call): Refused | null {
  const { approval } = call;
  if (approval?.status === 'denied') {
    if (!approval.by) return { outcome: 'denied', text: `Denied, so the call did not run. ${approval.reason}` };
    const reason = approval.reason ? `Their reason: ${approval.reason}` : 'They gave no reason.';
    return { outcome: 'denied', text: `Denied by the approver, so the call did not run. ${reason}` };
  }
  if (approval?.status === 'expired')
    return { outcome: 'expired', text: 'The approval expired with no answer, so the call did not run.' };
  return call.refused;
}

/** What has happened to a call elsewhere, and must be recorded even if the turn is being cut short. */
export function catchUp(state: InTurn, world: World): Step | null {
  for (const call of state.turn.calls) {
    if (call.result) continue;
    if (call.away && call.answer) return record(finished(call, state, world, call.answer, call.answer.outcome));
    // A client runs a call that it has been shown as soon as it is allowed, so it is too late to judge it again.
    if (isCustom(call) && !call.queued && call.starts === 0 && call.approval?.status === 'allowed') {
      const passage = pass(call, state, world);
      return record(started(call, state, world, rulingOf('verdict' in passage ? passage.verdict : undefined, world)));
    }
  }
  return null;
}

export function closeCalls(state: InTurn, world: World, { outcome }: Ending): Draft[] {
  const why = outcome === 'timed_out' ? 'timed out' : outcome === 'failed' ? 'failed' : 'was interrupted';
  const cancelled: Refused = {
    outcome: 'not_started',
    text: `Cancelled: the turn ${why} before this call started, so it did not run.`,
  };
  const abandoned: Refused = {
    outcome: 'unknown',
    text: `Interrupted, outcome unknown: the turn ${why} while this call was running elsewhere. It may have had some or all of its effect.`,
  };
  const endingOf = (call: Call): Refused => {
    if (call.away || isWithClient(call)) return abandoned;
    if (call.unasked) return CUT_SHORT;
    return call.starts > 0 && !toolFor(call, state, world)?.handsOff ? LOST : (foregone(call) ?? cancelled);
  };
  return state.turn.calls.flatMap((call) => (call.result ? [] : closed(call, state, world, endingOf(call))));
}

/** The first call without a result, and those that may run beside it. */
function front(state: InTurn, world: World): Call[] {
  const open = state.turn.calls.filter(({ result }) => !result);
  const alone = open.findIndex((call) => toolFor(call, state, world)?.handsOff !== 'together');
  return alone === -1 ? open : open.slice(0, Math.max(1, alone));
}

export function nextCallStep(state: InTurn, world: World): Step {
  const { turn } = state;
  const group = front(state, world);
  const call = group.find(({ away }) => !away);
  if (!call) return turn.runningSince === null ? running() : pauseUntil(Infinity, state, world);
  if (isWithClient(call)) return waitForClient(call, state, world);

  const tool = toolFor(call, state, world);
  const harmless = tool?.effect === 'reads' || tool?.handsOff;
  const settled = call.starts >= (harmless ? MAX_HARMLESS_STARTS : 1) ? LOST : foregone(call);
  const passage = settled ? undefined : pass(call, state, world);
  if (passage?.kind === 'consult') return passage;
  if (passage && passage.kind !== 'refuse' && isPending(call)) {
    // A client goes by a call's first confirmation, so one that asks a second time is shown only once that is settled.
    const showing = call.queued && call.asks === 1;
    return showing ? record(shown(call, { ...passage, kind: 'ask' }, world)) : waitForPeople(state, null);
  }
  if (turn.runningSince === null) return running();

  if (!passage || passage.kind === 'refuse')
    return record(...closed(call, state, world, passage?.refused ?? settled ?? LOST, passage));
  if (passage.kind === 'ask') return record(ask(call, passage, state, world, turn.lastText));
  if (tool?.hosted && !state.harness.live)
    return call.unasked ? record(...closed(call, state, world, CUT_SHORT)) : record(postponed(call));
  const intent = started(call, state, world, rulingOn(passage, world));
  if (call.queued) return record(shown(call, passage, world), intent);
  const waitUntil = endOfWait(state, passage.needs);
  return waitUntil > world.now ? pauseUntil(waitUntil, state, world) : run(call, passage, intent, group, state, world);
}

function run(call: Call, { needs }: Judged, intent: Draft, group: Call[], state: InTurn, world: World): Step {
  const left = costLeftUsd(state, world);
  return {
    kind: 'perform',
    intent,
    effect: {
      kind: 'call',
      call,
      hosted: world.tools.some(({ name, hosted }) => hosted && name === call.name),
      readOnly: isReadOnly(state, world),
      shell: state.shell,
      files: state.files,
      maxJobMs: Math.min(world.policies.limits.maxMonitorSeconds * 1000, LONGEST_TIMER_MS),
      openHosts: needs.escalation ?? [],
      requesters: state.turn.requesters,
      maxCostUsd: left === null ? null : left / group.length,
      timeLeftMs: timeLeftMs(state.turn, world),
    },
    withinMs: timeLeftMs(state.turn, world),
  };
}

const running = (): Step => record({ type: 'session.status_running' });

function pauseUntil(time: number, { turn }: InTurn, world: World): Step {
  const left = waitsForChild(turn) ? null : timeLeftMs(turn, world);
  const until = Math.min(time, world.now + (left ?? Infinity));
  return { kind: 'pause', until: until === Infinity ? null : until };
}

/** A message that steers cuts a wait for a job short, since it could not be read before the wait is over. */
function endOfWait({ turn, jobs, queued }: InTurn, { endOfJob }: Needs): number {
  if (!endOfJob || !jobs.live.some(({ id }) => id === endOfJob.id) || queued.some(({ steer }) => steer)) return 0;
  return turn.progressAt + endOfJob.withinMs;
}

/** A client has as long for a result as a person has for an approval. */
function waitForClient(call: Call, state: InTurn, world: World): Step {
  const seconds = world.policies.approvals.expireAfterSeconds;
  const until = state.turn.progressAt + seconds * 1000;
  if (until > world.now) return waitForPeople(state, until);
  const text = `Outcome unknown: the client sent no result within ${seconds} s (the policy's approvals.expire_after_seconds).`;
  return record(...closed(call, state, world, { outcome: 'unknown', text }));
}

function waitForPeople({ turn }: InTurn, until: number | null): Step {
  const awaited = turn.calls.filter((call) => isWithClient(call) || (isPending(call) && !call.queued));
  const event_ids = awaited.map(({ id }) => id);
  if (turn.runningSince === null && turn.waitingOn?.join() === event_ids.join()) return { kind: 'pause', until };
  return record({
    type: 'session.status_idle',
    stop_reason: { type: 'requires_action', event_ids },
    stop_details: null,
  });
}
