// The agent's outputs are collected before the turn ends, so that a client which sees `turn.ended` can list them.
import type { Hooks } from '../contracts/step-context.ts';
import { perform } from '../contracts/step.ts';
import { privateFields } from '../state/private.ts';
import type { State } from '../state/state.ts';

export interface WithOutputs extends State {
  /** The outputs folder may have changed in this turn. */
  uncollected?: boolean;
}

const hasUncollected = ({ uncollected }: WithOutputs): boolean => uncollected === true;

export const fileHooks: Hooks<WithOutputs> = {
  fold(_state, entry) {
    const { type } = entry.event;
    if (type === 'turn.started' || type === 'outputs.collected') return { uncollected: false };
    const hasOutputs = type === 'agent.tool_result' && privateFields<{ outputs: boolean }>(entry).outputs;
    return hasOutputs ? { uncollected: true } : undefined;
  },

  beforeEnd: (state) =>
    hasUncollected(state) ? perform({ kind: 'task', name: 'collect', isStillNeeded: hasUncollected }) : undefined,
};
