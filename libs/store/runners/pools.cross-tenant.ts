import { CrossTenant } from '../tenancy/cross-tenant.ts';
import { POOL } from '../tenancy/scope.ts';
import { RUNNER_STATE } from './placements.ts';

export interface PoolRunners {
  pool: string;
  online: number;
  /** Those that are lost and have a workspace. */
  lost: number;
}

const POOLS = `
  SELECT pools.pool, count(r.id) FILTER (WHERE ${RUNNER_STATE} = 'online')::int AS online,
    count(r.id) FILTER (WHERE r.lost AND EXISTS (SELECT FROM sessions s WHERE s.runner_id = r.id AND s.has_files))::int AS lost
  FROM (SELECT DISTINCT ${POOL} AS pool FROM tenants t WHERE t.id <> 'operator') pools LEFT JOIN runners r ON r.pool = pools.pool
  GROUP BY 1 ORDER BY 1`;

export class Pools extends CrossTenant {
  /** The pools that have a tenant. */
  list(): Promise<PoolRunners[]> {
    return this.query(POOLS);
  }
}
