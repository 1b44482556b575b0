import { Injectable } from '@nestjs/common';
import { jobHooks, jobsOf } from '#agent';
import { SYSTEM } from '#protocol';
import { Store, type JobToCheck } from '#store';
import type { EffectContext } from '../session/effect-context.ts';
import type { Feature, TrackedWork } from '../session/feature.ts';
import { JobHost, stoppedBy } from './host.ts';
import { ending } from './source.ts';

const LONGEST_TIMER_MS = 24 * 86_400_000;

@Injectable()
export class JobsFeature implements Feature {
  constructor(
    private readonly store: Store,
    private readonly host: JobHost,
  ) {}

  hooks = () => jobHooks;

  /** Stops muted jobs, since their output is never delivered. */
  beforeCommit: Feature['beforeCommit'] = async (tx, log, state) => {
    for (const { id, muted } of jobsOf(state).running) if (muted) await tx.jobs.requestStop(log, SYSTEM, id);
  };

  call: Feature['call'] = ({ call }, context, next) => {
    const maxJobMs = Math.min(context.policies.limits.maxMonitorSeconds * 1000, LONGEST_TIMER_MS);
    const leftovers = { maxMs: maxJobMs, noRoom: this.noRoomFor(call.id, context) };
    return next({ jobs: this.host.controlFor(call.id, context), maxJobMs, leftovers });
  };

  /** Says why the call may leave nothing running. Each open call before it may yet leave a job of its own. */
  private noRoomFor(callId: string, { state, policies, tenantId }: EffectContext): string | undefined {
    const { maxJobs } = policies.limits;
    const before = state.turn.calls.filter(({ result }) => !result).findIndex(({ id }) => id === callId);
    if (jobsOf(state).running.length + Math.max(0, before) >= maxJobs)
      return `A session may have ${maxJobs} jobs at once (the policy's limits.max_jobs)`;
    if (this.host.hasRoomFor(tenantId)) return undefined;
    return 'This tenant has its share of the jobs that the worker may run (PADDOCK_MAX_WORKER_JOBS)';
  }

  trackedWork: TrackedWork<JobToCheck> = {
    name: 'jobs',
    list: (workerId, leaseMs) => this.store.workers.jobsToCheck(workerId, leaseMs),
    local: () => this.host.list(),
    stopIfUnwanted: (id, row) => {
      // Without a row, its session was deleted, or another worker took this one for dead.
      if (!row) void this.host.handOver(id);
      else if (row.suspended) void this.host.stop(id, ending('stopped', 'Its tenant was suspended.'));
      else if (row.stopRequester) void this.host.stop(id, stoppedBy(row.stopRequester));
    },
    recover: async (tx, log, ids) => {
      for (const id of ids) await this.host.takeOver(tx, log, id);
    },
  };
}
