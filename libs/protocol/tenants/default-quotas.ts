/** The defaults of the quotas that the operator can make unlimited. */
export const DEFAULT_QUOTAS = {
  max_concurrent_turns: 500,
  requests_per_minute: 12_000,
  max_connections: 2000,
};

export type CountedQuota = keyof typeof DEFAULT_QUOTAS;
export const COUNTED_QUOTAS = Object.keys(DEFAULT_QUOTAS) as CountedQuota[];

type Counts = Partial<Record<CountedQuota, number>> & { unlimited?: CountedQuota[] };

/** Null if the operator has made the quota unlimited. */
export const quotaInForce = (quotas: Counts, name: CountedQuota): number | null =>
  quotas[name] ?? (quotas.unlimited?.includes(name) ? null : DEFAULT_QUOTAS[name]);
