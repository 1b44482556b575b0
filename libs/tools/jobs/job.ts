import { z } from 'zod';
import { defineTool, success } from '../base/define.ts';
import { optional } from '../base/fields.ts';
import { jobId, readJobResult, statusOf, type JobContext } from './control.ts';

export const job = defineTool({
  name: 'job',
  effect: 'runs',
  description:
    "List this session's background jobs and monitors, read one's status and output so far (stderr included), or kill one " +
    'with all that it started. Do not poll with it: you are told when a job ends, and wait_for_job waits for that.',
  input: z
    .object({
      action: z.enum(['list', 'read', 'kill']),
      id: optional(jobId).describe(`${jobId.description} Required to read or kill.`),
    })
    .refine(({ action, id }) => action === 'list' || id !== undefined, {
      path: ['id'],
      error: 'is required to read or kill',
    }),

  async run({ action, id }, context: JobContext) {
    if (action === 'list' || id === undefined) {
      const lines = (await context.jobs.list()).map(
        (listed) => `${listed.id} (${listed.kind}: ${listed.description}): ${statusOf(listed)}`,
      );
      return success(lines.join('\n') || 'This session has no jobs.');
    }
    if (action === 'kill') await context.jobs.stop(id);
    return readJobResult(id, context);
  },
});
