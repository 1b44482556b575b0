// A session's sandbox is on a runner, which may be away, and whose commands go on when a worker is lost.
import type { SessionEvent } from '#protocol';
import type { Hooks, StepContext } from '../contracts/step-context.ts';
import { load, notice, perform, record, type Lazy, type Step } from '../contracts/step.ts';
import { allTools } from '../gate/tools.ts';
import { note } from '../messages/content.ts';
import { timeLeftMs } from '../state/clock.ts';
import { privateFields } from '../state/private.ts';
import type { InTurn, State } from '../state/state.ts';
import { closeEvents } from '../step/call-events.ts';
import { needsPreparing } from '../step/prepare.ts';
import { pauseUntil } from '../step/waiting.ts';

const RECHECK_MS = 1000;

export interface SessionRunner {
  /** Why the sandbox cannot be used now, in words for the user and the model. `lasting` means that waiting is of no use. */
  problem: { message: string; lasting: boolean } | null;
  /** The runner's present boot, if the session has a runner. */
  boot?: string;
  /** Whether the turn's preparation uses the sandbox. */
  neededToPrepare: boolean;
  /** Whether no step can be taken without it, because the agent is a program that has yet to be started there. */
  neededToStep: boolean;
  /** The waiting calls whose commands no worker is following. */
  unfollowed: Lazy<string[]>;
}

interface WithRunner extends State {
  runner?: {
    /** The problem that the user was last told of in this turn. */
    noticed?: string;
    /** The model has yet to learn that its files are gone. */
    untold?: boolean;
    /** The runner's boot at the start of each open call, by the call's id. */
    boots?: Record<string, string | undefined>;
  };
}

export const WORKSPACE_LOST = notice(
  'workspace_lost',
  "The session's files are gone from its runner, so it goes on in an empty workspace. Its attached files and repositories come back at the next turn.",
);

export const isWorkspaceLost = (event: SessionEvent): boolean =>
  event.type === 'notice' && event.code === 'workspace_lost';

const FILES_GONE =
  'your earlier files were lost with the disk that held them, and /workspace has started empty. Tell the user, and do not assume that any file is still there.';

export const runnerHooks = ({
  problem,
  boot,
  neededToPrepare,
  neededToStep,
  unfollowed,
}: SessionRunner): Hooks<WithRunner> => {
  /** Says once what the problem is. Unless it lasts, the turn then waits for it to pass. */
  function hold(state: InTurn<WithRunner>, context: StepContext): Step | undefined {
    if (!problem) return undefined;
    const { message, lasting } = problem;
    if (state.runner?.noticed !== message)
      return record(notice(lasting ? 'workspace_out_of_reach' : 'waiting_for_runner', message));
    if (lasting) return undefined;
    if (state.turn.runningSince === null) return record({ type: 'session.status_running' });
    return pauseUntil(context.now + RECHECK_MS * (1 + context.jitter), state, context);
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

    fold({ runner, history, turn }, entry) {
      const { event } = entry;
      const set = (fields: WithRunner['runner']) => ({ runner: { ...runner, ...fields } });
      // Nothing may come between a call and its result.
      const mayTell = !turn || (turn.calls.length === 0 && turn.request === null);
      if (mayTell && (runner?.untold || isWorkspaceLost(event)))
        return { ...set({ untold: false }), history: [...history, note(FILES_GONE)] };
      if (isWorkspaceLost(event)) return set({ untold: true });
      if (event.type === 'turn.started') return runner && set({ noticed: undefined });
      if (event.type === 'tool.started') {
        const open = Object.fromEntries((turn?.calls ?? []).map(({ id }) => [id, runner?.boots?.[id]]));
        const boots = { ...open, [event.tool_use_id]: privateFields<{ boot: string }>(entry).boot };
        return set({ noticed: undefined, boots });
      }
      const isProblem =
        event.type === 'notice' && ['waiting_for_runner', 'workspace_out_of_reach'].includes(event.code);
      return isProblem ? set({ noticed: event.message }) : undefined;
    },

    reasonToEnd: () => (neededToStep && problem?.lasting ? { outcome: 'failed', message: problem.message } : undefined),

    beforeStep(state, context, cutShort) {
      const resumed = resumeCall(state, context, cutShort);
      if (resumed || cutShort || state.turn.calls.length > 0 || state.turn.finished) return resumed;
      const isNeeded = neededToStep || (neededToPrepare && needsPreparing(state, context));
      return isNeeded ? hold(state, context) : undefined;
    },

    beforeCall(state, context, call, { kind, tool }) {
      if (kind !== 'allow' || !tool.sandbox || !problem) return undefined;
      const refused = { outcome: 'not_started', text: `The call did not start. ${problem.message}` } as const;
      return hold(state, context) ?? record(...closeEvents(call, state, context, refused));
    },
  };
};
