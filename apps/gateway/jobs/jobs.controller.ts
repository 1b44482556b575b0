import { Controller } from '@nestjs/common';
import { found } from '#protocol';
import { Store, type TenantNotification } from '#store';
import type { Call } from '../http/call.ts';
import { Serves } from '../http/route.ts';
import { Alarm } from '../streams/wakeup.ts';

const STOP_WAIT_MS = 5000;

@Controller()
export class JobsController {
  constructor(private readonly store: Store) {}

  @Serves('listJobs')
  list(call: Call<'listJobs'>) {
    const { id } = call.params;
    return call.read(async (tx) => tx.jobs.list(found(await tx.sessions.get(id), 'session', id).id, call.query));
  }

  @Serves('getJobOutput')
  async output(call: Call<'getJobOutput'>) {
    const { id, job } = call.params;
    return found(await call.read((tx) => tx.jobs.withOutput(id, job)), 'job of this session', job);
  }

  /** Only the job's worker can stop it. The reply waits a little for that, and shows the job as it is then. */
  @Serves('stopJob')
  async stop(call: Call<'stopJob'>) {
    const { id: sessionId, job: id } = call.params;
    const { actor, tenantId } = call.caller;
    const waiting = new AbortController();
    const alarm = new Alarm(waiting.signal);
    const timer = setTimeout(() => waiting.abort(), STOP_WAIT_MS);
    try {
      const listen = (hint: TenantNotification | null) =>
        hint?.type === 'session' && hint.jobIds.includes(id) && alarm.ring();
      await this.store.bus.subscribe('tenant', tenantId, listen, waiting.signal);
      let job = await call.commit(async (tx) => {
        const log = found(await tx.sessions.lock(sessionId), 'session', sessionId);
        const current = found(await tx.jobs.get(sessionId, id), 'job of this session', id);
        if (current.status === 'ended') return current;
        tx.jobs.requestStop(log, actor, id);
        tx.audit.record({
          action: 'job.stopped',
          actor,
          targetId: id,
          sessionId,
          details: { description: current.description },
        });
        return current;
      });
      while (job.status === 'running' && !waiting.signal.aborted) {
        job = (await call.read((tx) => tx.jobs.get(sessionId, id))) ?? job;
        if (job.status === 'running') await alarm.next();
      }
      return job;
    } finally {
      clearTimeout(timer);
      waiting.abort();
    }
  }
}
