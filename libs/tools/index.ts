import type { ToolSwitch } from '#protocol';
import { bash, bashWithJobs } from './bash.ts';
import { edit } from './edit.ts';
import { glob } from './glob.ts';
import { grep } from './grep.ts';
import { job } from './job.ts';
import { monitor } from './monitor.ts';
import { read } from './read.ts';
import type { Tool } from './tool.ts';
import { waitForJob } from './wait-for-job.ts';
import { write } from './write.ts';

export type { JobControl, JobOrder, JobSource, Launch } from './jobs.ts';
export { jobProgram } from './shell-script.ts';
export type * from './tool.ts';

/** The tools of an agent with these `paddock.tools`. Its toolset may still turn off those that are not `own`. */
export function toolsFor(switches: readonly ToolSwitch[]): Tool[] {
  const monitors = switches.includes('monitor');
  const jobs = monitors || switches.includes('jobs');
  const own = [...(jobs ? [job, waitForJob] : []), ...(monitors ? [monitor] : [])];
  return [
    jobs ? bashWithJobs : bash,
    read,
    write,
    edit,
    glob,
    grep,
    ...own.map((tool): Tool => ({ ...tool, own: true })),
  ];
}
