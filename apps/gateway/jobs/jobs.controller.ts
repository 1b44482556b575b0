import { Controller } from '@nestjs/common';
import { found, withDeadline } from '#protocol';
import { getSession, lockSession } from '#sessions';
import { Serves, type ApiRequest } from '../http/route.ts';
import { Service } from '../http/service.ts';
import { Wakeup } from '../streams/wakeup.ts';

const STOP_WAIT_MS = 5000;

@Controller()
export class JobsController extends Service {
  @Serves('listJobs')
  list(request: ApiRequest<'listJobs'>) {
    const { id } = request.params;
    return request.read(async (tx) => tx.jobs.list((await getSession(tx, id)).id, request.query));
  }

  @Serves('getJobOutput')
  async output(request: ApiRequest<'getJobOutput'>) {
    const { id, job } = request.params;
    return found(await request.read((tx) => tx.jobs.withOutput(id, job)), 'job of this session', job);
  }

  /** Only the job's worker can stop it. The reply waits briefly for that, and returns the job in its state at that time. */
  @Serves('stopJob')
  async stop(request: ApiRequest<'stopJob'>) {
    const { id: sessionId, job: id } = request.params;
    const signal = withDeadline(request.signal, STOP_WAIT_MS);
    const wakeup = new Wakeup(signal);
    const { tenantId } = request.caller;
    await wakeup.subscribe(this.store, tenantId, (change) => change.type === 'session' && change.jobIds.includes(id));
    let job = await request.commit(async (tx) => {
      const log = await lockSession(tx, sessionId);
      const current = found(await tx.jobs.get(sessionId, id), 'job of this session', id);
      if (current.status === 'ended') return current;
      await tx.jobs.requestStop(log, request.actor, id);
      request.audit(tx, 'job.stopped', id, { description: current.description }, sessionId);
      return current;
    });
    while (job.status === 'running' && !signal.aborted) {
      job = (await request.read((tx) => tx.jobs.get(sessionId, id))) ?? job;
      if (job.status === 'running') await wakeup.waitOrPoll();
    }
    return job;
  }
}
