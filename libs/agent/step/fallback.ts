// A turn whose model cannot be used goes on with the next of its agent's fallback models. The next turn starts afresh.
import type { StepContext } from '../contracts/step-context.ts';
import { load, record, type Step } from '../contracts/step.ts';
import type { InTurn } from '../state/state.ts';
import { lacksMonthToDate, overBudget } from './limits.ts';

export function modelOf({ turn: { fallback } }: InTurn, { model, fallbacks }: StepContext): StepContext['model'] {
  if (fallback === null) return model;
  const info = fallbacks.find(({ id }) => id === fallback);
  return info ? { ok: true, info } : { ok: false, message: `The fallback model ${fallback} no longer exists.` };
}

/** Returns null if no model is left that the policy and the budgets allow. */
export function fallBack(state: InTurn, context: StepContext, reason: string): Step | null {
  const { fallbacks, model, policies, session } = context;
  const first = model.ok ? model.info.id : session.agent.model.id;
  const from = state.turn.fallback ?? first;
  // Two names can stand for one model, which is tried only once.
  const distinct = fallbacks.filter((info, index) => fallbacks.findIndex(({ id }) => id === info.id) === index);
  const untried = distinct.slice(distinct.findIndex(({ id }) => id === state.turn.fallback) + 1);
  if (untried.length > 0 && lacksMonthToDate(context)) return load(context.monthToDateUsd);
  const next = untried.find(
    (info) => info.id !== first && policies.allowsModel(info.id) && !overBudget(state, context, info),
  );
  return next ? record({ type: 'turn.model_changed', from, to: next.id, reason }) : null;
}
