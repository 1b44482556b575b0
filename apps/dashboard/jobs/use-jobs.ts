import { useEffect, useRef, useState } from 'react';
import type { Job } from '#protocol';
import { useTenant } from '../data/tenant.ts';

const LATEST_LINES = 5;
const LINGER_MS = 30_000;

/** The tenant's running jobs, oldest first so that a new one moves no button. An ended job stays for `LINGER_MS`. */
export function useJobs() {
  const { api, live } = useTenant();
  const known = useRef(new Map<string, Job>());
  const [shown, setShown] = useState<{ jobs?: Job[]; truncated?: boolean; error?: Error }>({});

  useEffect(() => {
    const jobs = known.current;
    const show = () => setShown((before) => ({ ...before, jobs: [...jobs.values()] }));
    function forget(id: string) {
      jobs.delete(id);
      show();
    }
    function change(job: Job) {
      jobs.set(job.id, job);
      if (job.status === 'ended') setTimeout(() => forget(job.id), LINGER_MS);
      show();
    }
    return live.channel('jobs', {
      onSnapshot(running, truncated) {
        const listed = new Set(running.map(({ id }) => id));
        // A snapshot leaves out the jobs that ended while the connection was lost, so fetch those.
        for (const { id, session_id, status } of jobs.values())
          if (status === 'running' && !listed.has(id)) api.getJobOutput(session_id, id).then(change, () => forget(id));
        for (const job of running) jobs.set(job.id, job);
        setShown({ jobs: [...jobs.values()], truncated });
      },
      onChange: change,
      onEvent(event) {
        if (event.type !== 'monitor.event') return;
        const job = jobs.get(event.job_id);
        // A new job's events are sent from its start, so skip those whose lines the job already holds.
        if (!job || event.paddock.seq <= job.last_seq) return;
        const last_lines = [...job.last_lines, ...event.lines].slice(-LATEST_LINES);
        change({ ...job, last_lines, last_seq: event.paddock.seq });
      },
      onError: (error) => setShown({ error }),
    });
  }, [api, live]);

  return shown;
}
