// A turn whose model cannot be used goes on with the next of its agent's fallback models. The next turn starts afresh.
import { overBudget } from './budgets.ts';
import type { InTurn } from './state.ts';
import { record, type Step, type World } from './world.ts';

export function modelOf({ turn: { fallback } }: InTurn, { model, fallbacks }: World): World['model'] {
  if (fallback === null) return model;
  const info = fallbacks.find(({ id }) => id === fallback);
  return info ? { ok: true, info } : { ok: false, message: `The fallback model ${fallback} no longer exists.` };
}

/** Null if no model is left that the policy allows and the budgets can be held to. */
export function fallBack(state: InTurn, world: World, reason: string): Step | null {
  const { fallbacks, model, policies, session } = world;
  const first = model.ok ? model.info.id : session.agent.model.id;
  const from = state.turn.fallback ?? first;
  // Two names can stand for one model, which is tried only at the first of them.
  const distinct = fallbacks.filter((info, index) => fallbacks.findIndex(({ id }) => id === info.id) === index);
  const untried = distinct.slice(distinct.findIndex(({ id }) => id === state.turn.fallback) + 1);
  if (untried.length > 0 && policies.limits.monthlyCostUsd !== null && world.monthToDateUsd === null)
    return { kind: 'consult', about: 'month' };
  const next = untried.find(
    (info) => info.id !== first && policies.allowsModel(info.id) && !overBudget(state, world, info),
  );
  return next ? record({ type: 'turn.model_changed', from, to: next.id, reason }) : null;
}
