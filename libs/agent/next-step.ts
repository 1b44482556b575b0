import { newId, type Draft } from '#protocol';
import { overBudget } from './budgets.ts';
import { catchUp, closeCalls, nextCallStep } from './calls.ts';
import { chore, needsPreparing } from './chores.ts';
import { planRequest } from './context.ts';
import { endTurn, timeLeftMs, type Ending } from './ending.ts';
import { fallBack, modelOf } from './fallback.ts';
import { inTurn } from './fold.ts';
import { isReadOnly } from './gate.ts';
import { briefOf, closeIfStale, harnessChore, harnessObjection, listens, relayed } from './harness.ts';
import type { ModelInfo } from './model.ts';
import { requestLost } from './reply.ts';
import { afterFailure } from './retry.ts';
import { needsDevices, situationAtStart } from './situation.ts';
import { snapshotOf } from './snapshot.ts';
import type { InTurn, State } from './state.ts';
import { notice, record, type Step, type World } from './world.ts';

const MAX_CUT_OFFS = 3;

/** What to do next, from the log alone. Whatever the log shows as begun and not ended was lost with its worker. */
export function nextStep(state: State, world: World): Step {
  if (!inTurn(state)) return startTurn(state, world);
  const { turn } = state;
  if (turn.request) return record(requestLost(turn.request));
  if (turn.compacted) return record(snapshotOf(state));

  const cutShort = interruption(state, world);
  const stale = cutShort ? null : closeIfStale(state, world);
  if (stale) return stale;
  if (turn.calls.length > 0) {
    return (
      catchUp(state, world) ?? (cutShort ? record(...closeCalls(state, world, cutShort)) : nextCallStep(state, world))
    );
  }
  if (cutShort) return endTurn(state, world, cutShort);
  if (turn.failure) return afterFailure(state, world, turn.failure);
  if (turn.retryAt !== null && turn.retryAt > world.now) {
    return { kind: 'pause', until: Math.min(turn.retryAt, world.now + (timeLeftMs(turn, world) ?? Infinity)) };
  }

  const listening = listens(state, world);
  const steers = state.queued.filter(({ steer }) => steer && listening).map(({ id }) => id);
  if (turn.finished && steers.length === 0) return endTurn(state, world, { outcome: turn.finished });
  if (world.policies.limits.monthlyCostUsd !== null && world.monthToDateUsd === null)
    return { kind: 'consult', about: 'month' };

  const model = modelOf(state, world);
  const fallback = model.ok || turn.finished ? null : fallBack(state, world, model.message);
  if (fallback) return fallback;
  const allowed = allowance(state, world);
  if ('outcome' in allowed) return endTurn(state, world, turn.finished ? { outcome: turn.finished } : allowed);
  if (turn.runningSince === null || turn.retryAt !== null) return record({ type: 'session.status_running' });
  if (steers.length > 0) return record({ type: 'turn.steered', input_ids: steers });
  if (state.jobs.news.length > 0 && listening) return record(...deliveries(state));
  if (needsPreparing(state, world)) return chore('prepare', isReadOnly(state, world), timeLeftMs(turn, world));
  if (world.harness && !state.harness.live)
    return harnessChore({ kind: 'open', brief: briefOf(state, world) }, timeLeftMs(turn, world));
  return request(state, world, allowed);
}

function startTurn(state: State, world: World): Step {
  const { queued, jobs } = state;
  const [first] = queued;
  const trigger = first
    ? 'message'
    : state.budget === 'changed'
      ? 'budget'
      : jobs.waking && jobs.news.length > 0
        ? 'jobs'
        : null;
  if (!trigger || world.session.archivedAt) return { kind: 'pause', until: null };
  const { maxWakesWithoutUser: maxWakes } = world.policies.limits;
  if (trigger === 'jobs' && jobs.wakes >= maxWakes) {
    const message = `Jobs have woken the agent ${jobs.wakes} times with no message from a person (the policy's limits.max_wakes_without_user), so it is paused. Its jobs go on, and the next message brings it their news.`;
    return jobs.paused ? { kind: 'pause', until: null } : record(notice('wakes_paused', message));
  }
  if (needsDevices(world)) return { kind: 'consult', about: 'devices' };
  const different = queued.findIndex(
    (input) => input.readOnly !== first?.readOnly || input.interrupted !== first.interrupted,
  );
  const inputs = different === -1 ? queued : queued.slice(0, different);
  const mode = (first ?? state.last).readOnly ? 'read_only' : world.session.mode;
  // Delivered at once, so that a turn which ends before its first step does not leave the same news to start another.
  return record(
    {
      type: 'turn.started',
      input_ids: inputs.map(({ id }) => id),
      mode,
      trigger,
      private: situationAtStart(state, world),
    },
    { type: 'session.status_running' },
    ...deliveries(state),
  );
}

const deliveries = ({ jobs }: State): Draft[] =>
  jobs.news.length > 0 ? [{ type: 'jobs.delivered', job_ids: jobs.news.map(({ id }) => id) }] : [];

function interruption({ turn }: InTurn, world: World): Ending | null {
  if (turn.interrupted) return { outcome: 'interrupted', message: 'The turn was interrupted.' };
  if (turn.fatal && !turn.finished) return { outcome: 'failed', message: turn.fatal };
  if (turn.finished || (timeLeftMs(turn, world) ?? Infinity) > 0) return null;
  return {
    outcome: 'timed_out',
    message: `The turn reached its timeout of ${turn.limits?.timeout_seconds} s. Raise timeout_seconds.`,
  };
}

/** The model, if the turn may make one more request of it. */
function allowance(state: InTurn, world: World): ModelInfo | Ending {
  const { turn } = state;
  const { session, policies } = world;
  const model = modelOf(state, world);
  if (turn.cutOffs >= MAX_CUT_OFFS) {
    const message = `The model's reply was cut off by the output limit ${MAX_CUT_OFFS} times running. Ask for smaller pieces, or for a lower effort.`;
    return { outcome: 'failed', message, error: 'tool_use_limit_reached_error' };
  }
  const steps = [
    { limit: turn.limits?.max_steps ?? session.agent.paddock.max_steps, name: 'max_steps' },
    { limit: policies.limits.maxSteps, name: "the policy's limits.max_steps" },
    { limit: policies.limits.maxSteps === null ? world.limits.maxSteps : null, name: 'PADDOCK_MAX_STEPS' },
  ].find(({ limit }) => limit !== null && turn.steps >= limit);
  if (steps) {
    const message = `The turn reached its limit of ${steps.limit} steps (${steps.name}). Send a message to go on.`;
    return { outcome: 'max_steps', message, error: 'tool_use_limit_reached_error' };
  }

  if (!model.ok) return { outcome: 'failed', message: model.message, error: 'model_request_failed_error' };
  if (!policies.allowsModel(model.info.id)) {
    const message = `The policy does not allow the model ${model.info.id}. An admin can add it to the policy's models.`;
    return { outcome: 'failed', message, error: 'model_request_failed_error' };
  }

  return harnessObjection(state, world) ?? overBudget(state, world, model.info) ?? model.info;
}

function request(state: InTurn, world: World, model: ModelInfo): Step {
  const once = (code: string, message: string) => (state.notices.includes(code) ? [] : [notice(code, message)]);
  const readOnly = isReadOnly(state, world);
  const writers = state.jobs.live.filter((job) => !job.readOnly).map(({ id }) => id);
  if (readOnly && writers.length > 0 && !state.turn.warnedOfWriters) {
    return record(
      notice(
        'writable_jobs',
        `This turn is read-only, but jobs from earlier go on and can still write: ${writers.join(', ')}.`,
      ),
    );
  }
  const plan = world.harness
    ? { ...relayed(state, world), shortened: false }
    : planRequest(state, world, model, readOnly);
  if ('outcome' in plan) return endTurn(state, world, plan);

  const notices = [
    ...(model.scripted
      ? once(
          'scripted_model',
          'The model "demo" follows a script and is no real model. `paddock provider add` connects one.',
        )
      : []),
    ...(plan.shortened
      ? once(
          'context_shortened',
          `A message or result is too long for the context window of ${model.id}, which sees only its start and end.`,
        )
      : []),
  ];
  if (notices.length > 0) return record(...notices);

  const id = newId('sevt');
  const purpose = plan.compaction ? 'compaction' : 'step';
  return {
    kind: 'perform',
    intent: { id, type: 'span.model_request_start', paddock: { model: model.id, scripted: model.scripted, purpose } },
    effect: {
      kind: 'request',
      id,
      model,
      request: plan.request,
      estimatedTokens: plan.estimatedTokens,
      compaction: plan.compaction,
      shell: state.shell,
    },
    withinMs: timeLeftMs(state.turn, world),
  };
}
