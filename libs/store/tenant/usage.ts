import { Scoped } from '../scope.ts';

export class Usage extends Scoped {
  /** USD spent in the current calendar month, in UTC. */
  async monthToDate(): Promise<number> {
    const [row] = await this.scope.tx.query<{ usd: number }>(
      `SELECT coalesce(sum(cost_usd), 0) AS usd FROM usage_days
       WHERE tenant_id = $1 AND day >= date_trunc('month', now() AT TIME ZONE 'UTC')::date`,
      [this.tenantId],
    );
    return row?.usd ?? 0;
  }
}
