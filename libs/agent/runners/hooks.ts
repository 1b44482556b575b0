// A session's sandbox is on a runner, which may be away, and whose commands go on when a worker is lost.
import { isCheckpointSettled } from '../checkpoints/hooks.ts';
import { hasChangedFiles, type WithCheckpoints } from '../checkpoints/state.ts';
import type { Hooks, StepContext } from '../contracts/step-context.ts';
import { load, notice, perform, record, type Lazy, type Step } from '../contracts/step.ts';
import type { WithOutputs } from '../files/hooks.ts';
import { allTools, toolFor } from '../gate/tools.ts';
import { timeLeftMs } from '../state/clock.ts';
import { privateFields } from '../state/private.ts';
import type { InTurn } from '../state/state.ts';
import { closeEvents } from '../step/call-events.ts';
import { needsPreparing } from '../step/prepare.ts';
import { pauseUntil } from '../step/waiting.ts';

const RECHECK_MS = 1000;

export interface SessionRunner {
  /** Why the sandbox cannot be used now, in words for the user and the model. `lasting` means that waiting is of no use. */
  problem: { message: string; lasting: boolean } | null;
  /** Whether the session's last checkpoint has yet to be put on its runner. */
  needsRestore: boolean;
  /** Set if another runner would serve the session better. */
  departure: 'before the turn' | 'before a call' | null;
  /** A runner that drains starts no call, but still stores files. */
  isDraining: boolean;
  /** The runner's present boot, if the session has a runner. */
  boot?: string;
  /** Whether the turn's preparation uses the sandbox. */
  neededToPrepare: boolean;
  /** Whether no step can be taken without it, because the agent is a program that has yet to be started there. */
  neededToStep: boolean;
  /** The waiting calls whose commands no worker is following. */
  unfollowed: Lazy<string[]>;
}

interface WithRunner extends WithCheckpoints, WithOutputs {
  runner?: {
    /** The problem that the user was last told of in this turn. */
    noticed?: string;
    /** The runner's boot at the start of each open call, by the call's id. */
    boots?: Record<string, string | undefined>;
  };
}

export const runnerHooks = (runner: SessionRunner): Hooks<WithRunner> => {
  const { boot, needsRestore, departure, isDraining, neededToPrepare, neededToStep, unfollowed } = runner;

  /** The runner's own, or that of a restore which has just failed. */
  const problemIn = ({ finishedTask }: StepContext): SessionRunner['problem'] =>
    runner.problem ?? (finishedTask?.name === 'restore' ? (finishedTask.value as SessionRunner['problem']) : null);

  /** Says once what the problem is. Unless it lasts, the turn then waits for it to pass. */
  function hold(state: InTurn<WithRunner>, context: StepContext): Step | undefined {
    const problem = problemIn(context);
    if (!problem) return undefined;
    const { message, lasting } = problem;
    if (state.runner?.noticed !== message)
      return record(notice(lasting ? 'workspace_out_of_reach' : 'waiting_for_runner', message));
    if (lasting) return undefined;
    if (state.turn.runningSince === null) return record({ type: 'session.status_running' });
    return pauseUntil(context.now + RECHECK_MS * (1 + context.jitter), state, context);
  }

  /** Moves the session if it should, puts its files on its runner, and then puts back what is attached. */
  function bringFiles(state: InTurn<WithRunner>, context: StepContext, isNeeded: boolean): Step | undefined {
    const { turn, checkpoints } = state;
    const { finishedTask, session, hasAttachments } = context;
    const isAtStart = !session.turnProgress?.steps;
    const leaves =
      departure === 'before a call' ? isNeeded && !turn.finished : departure !== null && isAtStart && !turn.prepared;
    if (leaves && !finishedTask) return perform({ kind: 'task', name: 'release' });
    if (!isNeeded || runner.problem) return undefined;
    if (needsRestore)
      return finishedTask?.name === 'restore' || isCheckpointSettled(context)
        ? undefined
        : perform({ kind: 'task', name: 'restore' });
    const preparesAgain = checkpoints?.unprepared && hasAttachments && !isAtStart && !turn.finished;
    return preparesAgain ? perform({ kind: 'prepare' }, timeLeftMs(turn, context.now)) : undefined;
  }

  function resumeCall(state: InTurn<WithRunner>, context: StepContext, cutShort: boolean): Step | undefined {
    for (const call of state.turn.calls) {
      if (call.starts === 0 || call.answer || call.result) continue;
      const tool = allTools(state, context).find(({ name }) => name === call.name);
      if (tool?.sandbox !== 'durable') continue;
      if (call.wait && !cutShort && !unfollowed.value) return load(unfollowed);
      if (call.wait && !cutShort && !unfollowed.value?.includes(call.id)) continue;
      const withinMs = cutShort ? null : timeLeftMs(state.turn, context.now);
      const requirements = tool.requirements?.(call.input) ?? {};
      const resume = cutShort ? 'stop' : 'follow';
      const meantFor = call.wait ? undefined : state.runner?.boots?.[call.id];
      return perform(
        { kind: 'call', call, tool, requirements, maxCostUsd: null, timeLeftMs: withinMs, resume, meantFor },
        withinMs,
      );
    }
    return undefined;
  }

  return {
    startFields: (tool) => (tool.sandbox === 'durable' && boot ? { boot } : undefined),

    fold({ runner: known, turn }, entry) {
      const { event } = entry;
      const set = (fields: WithRunner['runner']) => ({ runner: { ...known, ...fields } });
      if (event.type === 'turn.started') return known && set({ noticed: undefined });
      if (event.type === 'tool.started') {
        const open = Object.fromEntries((turn?.calls ?? []).map(({ id }) => [id, known?.boots?.[id]]));
        const boots = { ...open, [event.tool_use_id]: privateFields<{ boot: string }>(entry).boot };
        return set({ noticed: undefined, boots });
      }
      const isProblem =
        event.type === 'notice' && ['waiting_for_runner', 'workspace_out_of_reach'].includes(event.code);
      return isProblem ? set({ noticed: event.message }) : undefined;
    },

    reasonToEnd(_state, context) {
      const problem = problemIn(context);
      return neededToStep && problem?.lasting ? { outcome: 'failed', message: problem.message } : undefined;
    },

    beforeStep(state, context, cutShort) {
      const resumed = resumeCall(state, context, cutShort);
      if (resumed || cutShort) return resumed;
      const { turn } = state;
      const next = turn.calls.find(({ result }) => !result);
      if (next)
        return bringFiles(state, context, next.starts === 0 && toolFor(next, state, context)?.sandbox !== undefined);
      const hasChanged = hasChangedFiles(state);
      // A turn that has changed files, or has outputs to collect, does not end while nobody knows whether they still exist.
      const waits = turn.finished
        ? (hasChanged || state.uncollected === true) && !isDraining
        : neededToStep || (neededToPrepare && needsPreparing(state, context));
      return bringFiles(state, context, waits || hasChanged) ?? (waits ? hold(state, context) : undefined);
    },

    beforeCall(state, context, call, { kind, tool }) {
      const problem = problemIn(context);
      if (kind !== 'allow' || !tool.sandbox || !problem) return undefined;
      const refused = { outcome: 'not_started', text: `The call did not start. ${problem.message}` } as const;
      return hold(state, context) ?? record(...closeEvents(call, state, context, refused));
    },
  };
};
