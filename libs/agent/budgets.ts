import { budgetUsd } from '#protocol';
import type { Ending } from './ending.ts';
import type { ModelInfo } from './model.ts';
import type { InTurn } from './state.ts';
import type { World } from './world.ts';

const SESSION_BUDGET = "the session's budget";

const ownBudgets = ({ turn }: InTurn, { session }: World) => [
  { limit: turn.limits?.max_cost_usd ?? null, spent: turn.spend.cost_usd, name: "the run's max_cost_usd" },
  { limit: session.budget && budgetUsd(session.budget), spent: session.spend.cost_usd, name: SESSION_BUDGET },
  { limit: session.ceilingUsd ?? null, spent: session.spend.cost_usd, name: "its part of its parent's budget" },
];

/** What the run's and the session's budgets leave, or null if there is neither. */
export function costLeftUsd(state: InTurn, world: World): number | null {
  const left = ownBudgets(state, world).flatMap(({ limit, spent }) =>
    limit === null ? [] : Math.max(0, limit - (spent ?? limit)),
  );
  return left.length > 0 ? Math.min(...left) : null;
}

export function overBudget(state: InTurn, world: World, model: ModelInfo): Ending | null {
  const monthly = {
    limit: world.policies.limits.monthlyCostUsd,
    spent: world.monthToDateUsd,
    name: "the policy's limits.monthly_cost_usd",
  };
  for (const { limit, spent, name } of [...ownBudgets(state, world), monthly]) {
    if (limit === null) continue;
    if (!model.price || spent === null) {
      return {
        outcome: 'budget_reached',
        message: `Spending cannot be held to ${name}, because ${model.id} has or had no price. Give the model a price, or remove the limit.`,
      };
    }
    if (spent >= limit)
      return {
        outcome: 'budget_reached',
        message: `Spending has reached ${name} of $${limit}. Raise it, and ${name === SESSION_BUDGET ? 'the turn goes on' : 'send a message to go on'}.`,
      };
  }
  return null;
}
