import { defineBash, shellFor } from '../shell/bash.ts';
import { startJob, type JobContext } from './control.ts';

/** The bash tool of an agent that may run commands in the background. */
export const bashWithJobs = defineBash<JobContext>(({ command, workdir, timeout_ms }, context) => {
  const source = { command, shell: shellFor({ workdir }, context.shell), readOnly: context.readOnly };
  const timeoutMs = timeout_ms || Infinity;
  const advice = 'You will be told when it ends; wait_for_job waits for that, and the job tool reads or kills it.';
  return startJob({ kind: 'background', description: command, source, timeoutMs }, advice, context);
});
