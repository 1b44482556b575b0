import { z } from 'zod';
import type { JobRequirements } from '#agent';
import { defineTool } from '../base/define.ts';
import { milliseconds } from '../base/fields.ts';
import { jobId, readJobResult, type JobContext } from './control.ts';

const DEFAULT_WAIT_MS = 10 * 60_000;

/** The agent loop does the waiting, without holding a worker. `run` is called once the wait is over. */
export const waitForJob = defineTool({
  name: 'wait_for_job',
  effect: 'reads',
  description:
    'Wait until a background job or monitor ends, then get its status and output. Use it when you need a single notice, ' +
    'such as that a build is done. If the time runs out first you get the output so far, and the job goes on.',
  input: z.object({ id: jobId, timeout_ms: milliseconds.describe('How long to wait; 10 minutes by default.') }),
  requirements: ({ id, timeout_ms = DEFAULT_WAIT_MS }): JobRequirements => ({
    endOfJob: { id, withinMs: Math.min(timeout_ms, 2 ** 31) },
  }),
  run: ({ id }, context: JobContext) => readJobResult(id, context),
});
