import type { Hooks } from '../contracts/step-context.ts';
import { updateCall } from '../state/fold-calls.ts';

/** @param ceilingUsd For a child: the most that it may spend under the budget of the session at the top. */
export const childHooks = (mayDelegate: boolean, ceilingUsd?: number): Hooks => ({
  // A child reports its own active time, and works in its parent's workspace.
  fold({ turn, files }, { event }) {
    if (event.type !== 'tool.waiting' || !event.child_session_id || !turn) return undefined;
    return {
      turn: updateCall(turn, event.tool_use_id, ({ wait }) => ({ wait: wait && { ...wait, clockMs: turn.activeMs } })),
      files: { ...files, shared: true },
    };
  },

  usable: ({ session }) => ({ delegate: mayDelegate, 'delegate.agent': session.agent.paddock.delegates.length > 0 }),

  budget: ceilingUsd === undefined ? undefined : { limit: ceilingUsd, name: "its part of its parent's budget" },
});
