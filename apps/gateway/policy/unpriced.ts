import { listModels, resolveModel } from '#models';
import type { Policies } from '#policy';
import { shorten, type PolicyProblem } from '#protocol';
import type { TenantTx } from '#store';

/** Warns if a monthly cost limit will stop turns on allowed models because they have no price. */
export async function unpricedModels(tx: TenantTx, policies: Policies): Promise<PolicyProblem[]> {
  if (policies.limits.monthlyCostUsd === null) return [];
  const providers = await tx.providers.usable();
  const names = [
    ...listModels(providers, { demo: false }).flatMap(({ id, price }) => (price ? [] : id)),
    ...providers.flatMap(({ name, models }) => {
      const any = models.length === 0 && resolveModel(`${name}/*`, providers, { demo: false });
      return any && any.ok && !any.info.price ? `${name}/*` : [];
    }),
  ].filter((id) => policies.allowsModel(id));
  if (names.length === 0) return [];
  const message = `Under a cost limit, no turn runs on a model without a price: ${shorten(names.join(', '), 500)}. Set the price in its provider's models, or leave it out of the policy's models.`;
  return [{ line: null, column: null, path: 'limits.monthly_cost_usd', message }];
}
