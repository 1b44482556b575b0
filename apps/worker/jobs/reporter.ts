import { setTimeout as sleep } from 'node:timers/promises';
import { isOutage, type SessionRef, type Store } from '#store';
import type { Reporter } from './live-job.ts';

const OUTAGE_RETRY_MS = 500;

/** Writes a job's reports under its session's lock. The job's row is the fence: once it has ended, or names another worker, no report is accepted. */
export function reporterFor(
  store: Store,
  { tenantId, sessionId }: SessionRef,
  jobId: string,
  workerId: string,
): Reporter {
  return async ({ events, output, linesOffset }) => {
    let seqBefore: number | undefined;
    const write = () =>
      store.tenant(tenantId, async (tx) => {
        const [log, job] = await Promise.all([tx.sessions.lock(sessionId), tx.jobs.followed(sessionId, jobId)]);
        if (!log || job?.workerId !== workerId) return false;
        // Only this reporter changes the job's last_seq. If that has changed, an attempt that seemed to fail did commit.
        if ((seqBefore ??= job.lastSeq) !== job.lastSeq) return true;
        if (output) tx.jobs.saveOutput(jobId, output);
        if (linesOffset !== undefined) tx.jobs.saveLinesOffset(jobId, linesOffset);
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
