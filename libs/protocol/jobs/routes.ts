import { pageOf, PageQuery } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { Job, JobOutput } from './jobs.ts';

export const jobRoutes = defineRoutes({
  listJobs: {
    method: 'GET',
    path: '/v1/sessions/:id/jobs',
    access: 'viewer',
    summary: "List a session's jobs and monitors, newest first",
    query: PageQuery.extend({ status: Job.shape.status.optional() }),
    reply: pageOf(Job),
  },
  getJobOutput: {
    method: 'GET',
    path: '/v1/sessions/:id/jobs/:job/output',
    access: 'viewer',
    summary: 'Get a job with what it has printed',
    reply: Job.extend(JobOutput.shape),
  },
  stopJob: {
    method: 'POST',
    path: '/v1/sessions/:id/jobs/:job/stop',
    access: 'developer',
    summary: 'Stop a job and all that it started',
    reply: Job,
  },
});
