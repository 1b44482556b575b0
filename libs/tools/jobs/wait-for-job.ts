import { z } from 'zod';
import { defineTool } from '../base/define.ts';
import { argument, milliseconds } from '../base/fields.ts';
import { JOB_ID, report } from './control.ts';

const DEFAULT_WAIT_MS = 10 * 60_000;

/** The agent loop does the waiting, as a row. This runs once that is over. */
export const waitForJob = defineTool({
  name: 'wait_for_job',
  effect: 'reads',
  description:
    'Wait until a background job or monitor ends, then get its status and output. Use it when you need a single notice, ' +
    'such as that a build is done. If the time runs out first you get the output so far, and the job goes on.',
  properties: {
    id: JOB_ID,
    timeout_ms: { type: 'integer', description: 'How long to wait; 10 minutes by default.' },
  },
  required: ['id'],
  input: z.object({ id: argument, timeout_ms: milliseconds }),
  needs: ({ id, timeout_ms = DEFAULT_WAIT_MS }) => ({ endOfJob: { id, withinMs: Math.min(timeout_ms, 2 ** 31) } }),
  run: ({ id }, context) => report(id, context),
});
