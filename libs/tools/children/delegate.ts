import { z } from 'zod';
import { defineTool, failure, success } from '../base/define.ts';
import { argument, milliseconds, optional } from '../base/fields.ts';

const Order = z.object({
  task: z.string().regex(/\S/, 'must say what the child should do'),
  agent: optional(argument),
  device: optional(argument),
  timeout_ms: milliseconds,
});
export type ChildOrder = z.infer<typeof Order>;

/** Starts a child session and hands the call to it. Resolves to why it did not, or to null. */
export type StartChild = (order: ChildOrder) => Promise<string | null>;

export const delegate = defineTool({
  name: 'delegate',
  effect: 'runs',
  handsOff: 'together',
  description:
    'Give a self-contained task to a child agent, and get its last message. The child shares your /workspace and nothing ' +
    'else: it has not seen this conversation and cannot ask you, so say all that it needs and what it should report. ' +
    'Calls that follow one another in a reply run at the same time, so give them different files to change.',
  properties: {
    task: { type: 'string', description: "The child's only message." },
    agent: { type: 'string', description: 'The id or name of an agent that you may delegate to. Yourself by default.' },
    device: { type: 'string', description: "A device's name, to run all the child's tools there instead." },
    timeout_ms: {
      type: 'integer',
      description: 'A time limit for the child, in place of the default of a few minutes. Approvals do not count.',
    },
  },
  required: ['task'],
  input: Order,
  async run(order, { startChild }) {
    const problem = await startChild(order);
    return problem === null
      ? success('The child has started.')
      : { ...failure(`No child was started. ${problem}`), unfinished: 'not_started' };
  },
});
