import type { Page, PageQuery, RunnerMachine, RunnerState, RunnerStatus } from '#protocol';
import { CrossTenant } from '../tenancy/cross-tenant.ts';
import { presentPage, readCursor } from '../tenancy/paging.ts';
import { HAS_ROOM, RUNNER_STATE } from './placements.ts';

type Row = Omit<RunnerStatus, keyof RunnerMachine | 'last_seen_at'> & { machine: RunnerMachine; seen_at: Date };

const RUNNERS = `
  SELECT id, name, pool, ${RUNNER_STATE} AS state, ${HAS_ROOM} AS has_room, machine, seen_at,
    json_build_object('busy', busy, 'capacity', capacity, 'disk_full', disk_full) AS load,
    (SELECT count(*)::int FROM sessions s WHERE s.runner_id = r.id AND s.has_files) AS workspaces
  FROM runners r WHERE $1::text IS NULL OR id > $1 ORDER BY id LIMIT $2`;

function present({ machine: { enforcement, missing, harnesses }, seen_at, ...runner }: Row): RunnerStatus {
  return {
    ...runner,
    enforcement,
    missing,
    harnesses: harnesses.map(({ name, version, problem }) => ({ name, version, problem })),
    last_seen_at: seen_at.toISOString(),
  };
}

/** What the operator sees of the runners. */
export class RunnerStatuses extends CrossTenant {
  async list(query: PageQuery): Promise<Page<RunnerStatus>> {
    return presentPage(await this.query<Row>(RUNNERS, [readCursor(query.page)?.key, query.limit + 1]), query, present);
  }

  async countByState(): Promise<Record<RunnerState, number>> {
    const rows = await this.query<{ state: RunnerState; count: number }>(
      `SELECT ${RUNNER_STATE} AS state, count(*)::int FROM runners r GROUP BY 1`,
    );
    const counts = { online: 0, draining: 0, away: 0, lost: 0 };
    for (const { state, count } of rows) counts[state] = count;
    return counts;
  }

  async countWaitingCommands(): Promise<number> {
    return (await this.first<{ count: number }>('SELECT count(*)::int FROM waiting_commands'))?.count ?? 0;
  }
}
