import { z } from 'zod';
import { parseJson, PLAN_TOOL, PlanEntry, storable } from '#protocol';
import { defineTool, success } from '../base/define.ts';

const MAX_STEPS = 30;
const MAX_STEP_CHARS = 300;

const PlanStep = z.strictObject({
  text: z
    .string()
    .overwrite((text) => text.replaceAll(/\s+/g, ' ').trim())
    .min(1)
    .max(MAX_STEP_CHARS)
    .describe('One short line.'),
  status: PlanEntry.shape.status.default('pending'),
});

/** Models also send the list as JSON text. */
const unquoted = (given: unknown): unknown => (typeof given === 'string' ? (parseJson(given) ?? given) : given);

export const updatePlan = defineTool({
  name: PLAN_TOOL,
  effect: 'reads',
  description:
    'Show the user your plan for a task of several steps, and how far you are. Give the whole plan each time, with one ' +
    'step in_progress. Update it as you finish steps, along with your next call.',
  input: z.object({ steps: z.preprocess(unquoted, z.array(PlanStep).max(MAX_STEPS)) }),
  run: ({ steps }) =>
    Promise.resolve({
      ...success('The plan is updated.'),
      events: [{ type: 'plan.updated', entries: storable(steps) }],
    }),
});
