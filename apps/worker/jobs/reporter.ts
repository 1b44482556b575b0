import { setTimeout as sleep } from 'node:timers/promises';
import { isOutage, type SessionRef, type Store } from '#store';
import type { Reporter } from './live-job.ts';

const OUTAGE_RETRY_MS = 500;

/** Writes a job's reports under its session's lock. The job's row is the fence: once it has ended, no report is accepted. */
export function reporterFor(store: Store, { tenantId, sessionId }: SessionRef, jobId: string): Reporter {
  return async ({ events, output }) => {
    let seqBefore: number | undefined;
    const write = () =>
      store.tenant(tenantId, async (tx) => {
        const [log, job] = await Promise.all([tx.sessions.lock(sessionId), tx.jobs.get(sessionId, jobId)]);
        if (!log || job?.status !== 'running') return false;
        // Only this reporter changes the job's last_seq. If that has changed, an attempt that seemed to fail did commit.
        if ((seqBefore ??= job.last_seq) !== job.last_seq) return true;
        if (output) tx.jobs.saveOutput(jobId, output);
        for (const draft of events) log.append(draft);
        return true;
      });
    for (;;) {
      try {
        return await write();
      } catch (error) {
        if (!isOutage(error)) throw error;
        await sleep(OUTAGE_RETRY_MS);
      }
    }
  };
}
