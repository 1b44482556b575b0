// What a worker does for a turn besides requests and calls. A chore is safe to repeat, so it has no intent in the log.
import { isDeepStrictEqual } from 'node:util';
import { FRESH_SHELL } from '#policy';
import { toolsOf } from './offer.ts';
import type { InTurn, Private, Provisions } from './state.ts';
import { deniedAmong } from './usable.ts';
import { record, type Outcome, type Step, type World } from './world.ts';

/** A session with nothing attached goes straight to its first request. What it gains after that waits for the next turn. */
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
  return !turn.prepared && turn.steps === 0 && lists.some(({ length }) => length > 0);
}

/** The state after `turn.prepared`. */
export function provided(state: InTurn, { provisions = state.provisions }: Private['turn.prepared']): InTurn {
  const { startIn } = provisions;
  const shell = startIn && startIn !== state.provisions.startIn ? { ...state.shell, cwd: startIn } : state.shell;
  return { ...state, turn: { ...state.turn, prepared: true }, provisions, shell };
}

export const chore = (kind: 'prepare' | 'collect', readOnly: boolean, withinMs: number | null): Step => ({
  kind: 'perform',
  intent: null,
  effect: { kind, readOnly },
  withinMs,
});

/** A shell that has been used stays where it is, since the model would not know that it had moved. */
function settled(state: InTurn, world: World, { startIn, ...provisions }: Provisions): Provisions {
  const unused = isDeepStrictEqual(state.shell, FRESH_SHELL) && !state.history.some(({ role }) => role === 'tool');
  const starts = startIn !== undefined && !world.harness && (unused || startIn === state.provisions.startIn);
  const ofServers = toolsOf({ ...state, provisions }, world).filter(({ origin }) => origin?.type === 'mcp');
  const deniedTools = deniedAmong(ofServers, world);
  return { ...provisions, ...(starts && { startIn }), ...(deniedTools.length > 0 && { deniedTools }) };
}

/** A chore that was cut short is left undone in the log, so the next worker does it unless the turn is ending. */
export function concludeChore(
  state: InTurn,
  world: World,
  outcome: Extract<Outcome, { kind: 'prepare' | 'collect' }>,
): Step {
  if (!outcome.done) return record();
  if (outcome.kind === 'collect') {
    const { drafts, fileIds } = outcome.done;
    return state.turn.uncollected ? record(...drafts, { type: 'outputs.collected', file_ids: fileIds }) : record();
  }
  if (state.turn.prepared) return record();
  const { drafts } = outcome.done;
  const provisions = settled(state, world, outcome.done.provisions);
  const changed: Private['turn.prepared'] = isDeepStrictEqual(provisions, state.provisions) ? {} : { provisions };
  return record(...drafts, { type: 'turn.prepared', private: changed });
}
