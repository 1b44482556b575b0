// An agent program's built-in tools, under the names of Paddock's tools, so that the same rules and grants apply.
import { z } from 'zod';
import type { ToolDefinition } from '#agent';
import { FRESH_SHELL, plainWords } from '#policy';
import type { ProgramAction } from './protocol.ts';

const WRAPPER = /^(\/usr)?(\/bin\/)?(ba|da|z)?sh$/;

const hosted = (name: string, effect: ToolDefinition['effect'], shape: z.ZodRawShape): ToolDefinition => ({
  name,
  effect,
  input: z.looseObject(shape),
  description: '',
  inputSchema: {},
  hosted: true,
});

const file_path = z.string().min(1);

export const HOSTED_TOOLS: ToolDefinition[] = [
  {
    ...hosted('bash', 'runs', { command: z.string().min(1), cwd: z.string().startsWith('/').optional() }),
    subject: (input, { variables }) => ({
      tool: 'bash',
      input,
      shell: { cwd: typeof input['cwd'] === 'string' ? input['cwd'] : FRESH_SHELL.cwd, variables },
    }),
  },
  hosted('read', 'reads', { file_path }),
  hosted('write', 'writes', { file_path }),
  hosted('edit', 'writes', { file_path }),
  { ...hosted('patch', 'writes', { files: z.array(z.looseObject({ file_path })).min(1) }), settingsOf: 'edit' },
  hosted('glob', 'reads', {}),
  hosted('grep', 'reads', {}),
  {
    ...hosted('harness_tool', 'runs', { name: z.string().min(1).max(200), input: z.record(z.string(), z.unknown()) }),
    subject: ({ name, input }) => ({
      tool: `harness:${String(name)}`,
      input: input as ProgramAction['input'],
      shell: FRESH_SHELL,
    }),
  },
];

export type ToolUse = Pick<ProgramAction, 'tool' | 'input'>;

/** A call of a built-in tool that matches none of Paddock's. */
export const otherTool = (name: string, input: ProgramAction['input']): ToolUse => ({
  tool: 'harness_tool',
  input: { name: name.slice(0, 200), input },
});

/** Turns `bash -lc 'npm test'` into `npm test`. Any other command is returned unchanged. */
export function unwrapShell(command: string): string {
  const [shell = '', flag = '', line, ...more] = plainWords(command) ?? [];
  return WRAPPER.test(shell) && /^-l?c$/.test(flag) && line && more.length === 0 ? line : command;
}

export const shellUse = (command: string, cwd?: string): ToolUse => ({
  tool: 'bash',
  input: { command: unwrapShell(command), ...(cwd && cwd !== FRESH_SHELL.cwd && { cwd }) },
});
