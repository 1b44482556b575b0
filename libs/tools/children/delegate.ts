import { z } from 'zod';
import { defineTool, failure, success } from '../base/define.ts';
import { argument, milliseconds, optional } from '../base/fields.ts';
import type { ToolContext } from '../base/tool.ts';

const DelegateInput = z.object({
  task: z.string().regex(/\S/, 'must say what the child should do').describe("The child's only message."),
  agent: optional(argument).describe('The id or name of an agent that you may delegate to. Yourself by default.'),
  device: optional(argument).describe("A device's name, to run all the child's tools there instead."),
  timeout_ms: milliseconds.describe(
    'A time limit for the child, in place of the default of a few minutes. Approvals do not count.',
  ),
});
export type ChildRequest = z.infer<typeof DelegateInput>;

export type ChildContext = ToolContext & {
  /** Starts a child session and hands the call to it. Resolves to null, or to the reason why none was started. */
  startChild: (request: ChildRequest) => Promise<string | null>;
};

export const delegate = defineTool({
  name: 'delegate',
  effect: 'runs',
  remote: { parallel: true },
  description:
    'Give a self-contained task to a child agent, and get its last message. The child shares your /workspace and nothing ' +
    'else: it has not seen this conversation and cannot ask you, so say all that it needs and what it should report. ' +
    'Calls that follow one another in a reply run at the same time, so give them different files to change.',
  input: DelegateInput,
  async run(request, { startChild }: ChildContext) {
    const problem = await startChild(request);
    return problem === null
      ? success('The child has started.')
      : { ...failure(`No child was started. ${problem}`), unfinished: 'not_started' };
  },
});
