// What a worker does for a turn besides requests and calls. A chore is safe to repeat, so it has no intent in the log.
import { isDeepStrictEqual } from 'node:util';
import type { InTurn, Private } from './state.ts';
import { record, type Outcome, type Step, type World } from './world.ts';

/** A session with nothing attached goes straight to its first request. */
export function needsPreparing({ turn, provisions }: InTurn, { session }: World): boolean {
  const { agent, resources, vaultIds } = session;
  const lists = [
    agent.paddock.delegates,
    agent.mcp_servers,
    agent.skills,
    resources,
    vaultIds,
    provisions.briefing,
    provisions.mcpTools,
  ];
  return !turn.prepared && lists.some(({ length }) => length > 0);
}

export const chore = (kind: 'prepare' | 'collect', readOnly: boolean, withinMs: number | null): Step => ({
  kind: 'perform',
  intent: null,
  effect: { kind, readOnly },
  withinMs,
});

/** A chore that was cut short is left undone in the log, so the next worker does it unless the turn is ending. */
export function concludeChore(state: InTurn, outcome: Extract<Outcome, { kind: 'prepare' | 'collect' }>): Step {
  if (!outcome.done) return record();
  if (outcome.kind === 'collect') {
    const { drafts, fileIds } = outcome.done;
    return state.turn.uncollected ? record(...drafts, { type: 'outputs.collected', file_ids: fileIds }) : record();
  }
  if (state.turn.prepared) return record();
  const { drafts, provisions } = outcome.done;
  const changed: Private['turn.prepared'] = isDeepStrictEqual(provisions, state.provisions) ? {} : { provisions };
  return record(...drafts, { type: 'turn.prepared', private: changed });
}
