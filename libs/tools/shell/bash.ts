import { posix } from 'node:path';
import { z } from 'zod';
import { BYTES_PER_TOKEN, type Subject, type ToolResult } from '#agent';
import { FRESH_SHELL, type ShellState } from '#policy';
import { WORKSPACE, type Outcome } from '#sandbox';
import { normalize } from '../base/aliases.ts';
import { defineTool, explainStop, failure, success, unfinished } from '../base/define.ts';
import { count, flag, milliseconds, optional, path, quotable, withoutNul } from '../base/fields.ts';
import { noticingOutputs } from '../files/access.ts';
import { CommandOutput } from './output.ts';
import { shellProgram } from './script.ts';
import { MAX_REPORT_BYTES, readReport, sameShell } from './state.ts';
import type { Tool, ToolContext } from '../base/tool.ts';
import { launch } from '../jobs/control.ts';

const MAX_COMMAND_CHARS = 1_000_000;
const LEAST_RESULT_CHARS = 500;

/** The shell in which a call's command runs, and so the one for which it is judged. */
export const shellFor = ({ workdir }: { workdir?: unknown }, shell: ShellState): ShellState =>
  typeof workdir === 'string' ? { ...shell, cwd: posix.resolve(shell.cwd, workdir) } : shell;

/** A call's input and shell as the gate would judge them. `tool` is named as in a policy. */
export function asJudged(tool: string, given: Record<string, unknown>, shell: ShellState): Omit<Subject, 'tool'> {
  const name = tool.replace(/^device:[^/]*\//, '');
  const input = normalize(name, given);
  return { input, shell: name === 'bash' || name === 'monitor' ? shellFor(input, shell) : shell };
}

/** The most text in a result, for a call that may have asked for less than the limit. */
export const resultCharsFor = (tokens: number | undefined, limit: number): number =>
  tokens ? Math.min(limit, Math.max(LEAST_RESULT_CHARS, tokens * BYTES_PER_TOKEN)) : limit;

export const WORKDIR = { type: 'string', description: 'The folder to run it in, for this call alone.' };

function endingNotes(outcome: Outcome, timeoutMs: number, maxMs: number): string[] {
  const reached = outcome.kind !== 'not_started' && outcome.reached ? [outcome.reached] : [];
  if (outcome.kind === 'exited') return outcome.code === 0 ? reached : [...reached, `Exit code ${outcome.code}`];
  if (outcome.cause !== 'timeout') return [`${explainStop(outcome)} Check what it did before you run it again`];
  const advice = timeoutMs < maxMs ? `timeout_ms can be up to ${maxMs}` : 'That is the longest allowed';
  return [...reached, `Timed out after ${timeoutMs} ms, and killed with all that it started. ${advice}`];
}

/** The command was judged for its directory, so it must not run in another. */
function leaveDirectory({ shell }: ToolContext): ToolResult {
  const cwd = shell.cwd === WORKSPACE ? '/' : WORKSPACE;
  const text = `The command did not run, because ${shell.cwd} is gone or cannot be entered. The working directory is now ${cwd}.`;
  return { ...failure(text), shell: { ...shell, cwd } };
}

async function runCommand(
  input: { command: string; workdir?: string; timeout_ms?: number; max_output_tokens?: number },
  context: ToolContext,
): Promise<ToolResult> {
  const { sandbox, limits, readOnly, signal } = context;
  const start = shellFor(input, context.shell);
  const maxMs = limits.maxCommandSeconds * 1000;
  const timeoutMs = Math.min(Math.ceil(input.timeout_ms ?? 0) || limits.commandSeconds * 1000, maxMs);
  const output = new CommandOutput(context, { terminal: true });
  const reported: Buffer[] = [];
  let reportedBytes = 0;
  const outcome = await sandbox.run({
    ...shellProgram(input.command, start),
    readOnly,
    timeoutMs,
    signal,
    onOutput(chunk, stream) {
      if (stream === 'stdout') output.add(chunk);
      else if ((reportedBytes += chunk.length) <= MAX_REPORT_BYTES) reported.push(chunk);
    },
  });
  if (outcome.kind === 'not_started') return unfinished(outcome);

  const { ran, shell: end, notes } = readReport(Buffer.concat(reported));
  if (!ran && outcome.kind === 'exited') {
    return start.cwd === context.shell.cwd
      ? leaveDirectory(context)
      : failure(`The command did not run, because its workdir ${start.cwd} does not exist or cannot be entered.`);
  }
  const shell = end && input.workdir !== undefined ? { ...end, cwd: context.shell.cwd } : end;
  const footer = [...notes, ...endingNotes(outcome, timeoutMs, maxMs)].map((note) => `\n[${note}]`).join('');
  const room = resultCharsFor(input.max_output_tokens, limits.resultChars) - footer.length;
  const text = (await output.finish(room)) || '(no output)';
  return {
    parts: [{ type: 'text', text: footer ? text.replace(/\n$/, '') + footer : text }],
    isError: outcome.kind !== 'exited' || outcome.code !== 0,
    ...(outcome.kind === 'stopped' && { unfinished: 'unknown' }),
    ...(shell && !sameShell(shell, context.shell) && { shell }),
  };
}

export const commandLine = withoutNul.max(MAX_COMMAND_CHARS, 'is over a million characters; split it up');

const Escalation = z.strictObject({
  hosts: z
    .array(
      z
        .string()
        .trim()
        .toLowerCase()
        .regex(/^([a-z0-9_.-]{1,253}|\[[0-9a-f:.]+\])(:\d{1,5})?$/, 'must be a host, with no scheme, path or *'),
    )
    .min(1)
    .max(10),
  justification: z.string().trim().min(1).max(2000),
});

const ESCALATE = {
  type: 'object',
  description:
    'Only after this very call was blocked from a host in this turn: repeat it unchanged with this added, and a person is asked, once, whether it may reach those hosts.',
  properties: {
    hosts: { type: 'array', items: { type: 'string' } },
    justification: { type: 'string', description: 'Why the task needs them, for the person who decides.' },
  },
  required: ['hosts', 'justification'],
};

const IN_BACKGROUND = {
  type: 'boolean',
  description:
    'Start it as a job and return at once. Later commands can reach a server that it opens. You are told when it ends.',
};

/** @param jobs Whether the agent may run commands in the background. */
function defineBash(jobs: boolean): Tool {
  const servers = jobs
    ? 'run a server or anything long with run_in_background'
    : 'start a server and use it in one command';
  return defineTool({
    name: 'bash',
    effect: 'runs',
    description:
      'Run a command with bash in the sandbox, and get its stdout and stderr together. The working directory and exported ' +
      'variables carry over to the next command; functions, aliases and shell options do not. There is no terminal and no ' +
      `input. Whatever is still running when the command ends is killed, so ${servers}. ` +
      'Of long output you get both ends, and the name of a file with more.',
    properties: {
      command: { type: 'string', description: 'The command line or script. Required unless restart is true.' },
      workdir: WORKDIR,
      timeout_ms: { type: 'integer', description: 'A time limit for this command, in place of the default.' },
      restart: { type: 'boolean', description: 'Reset the working directory and variables, and run nothing.' },
      escalate: ESCALATE,
      ...(jobs && { run_in_background: IN_BACKGROUND }),
    },
    required: [],
    input: z
      .object({
        command: optional(commandLine),
        workdir: optional(path),
        description: optional(z.string()),
        timeout_ms: milliseconds,
        max_output_tokens: count,
        restart: flag,
        escalate: optional(Escalation),
        run_in_background: optional(
          quotable(z.boolean().refine((asked) => jobs || !asked, 'needs "jobs" in the agent\'s paddock.tools')),
        ),
      })
      .refine((input) => input.restart === true || input.command !== undefined, {
        path: ['command'],
        error: 'is required unless restart is true',
      })
      .refine((input) => !(input.escalate && input.run_in_background), {
        path: ['escalate'],
        error: 'cannot go with run_in_background, since the hosts are open only while the call runs',
      }),
    shellFor,
    needs: ({ run_in_background, escalate }) => ({ jobSlot: run_in_background, escalation: escalate?.hosts }),

    async run(input, context) {
      const { command, timeout_ms, restart, run_in_background } = input;
      if (command === undefined || restart) {
        const unrun = command === undefined ? '' : ' The command did not run: send it again without restart.';
        const cwd = context.startIn ?? WORKSPACE;
        return { ...success(`The shell was restarted in ${cwd}.${unrun}`), shell: { ...FRESH_SHELL, cwd } };
      }
      if (!run_in_background) return noticingOutputs(context, await runCommand({ ...input, command }, context));
      const source = { command, shell: shellFor(input, context.shell), readOnly: context.readOnly };
      const advice = 'You will be told when it ends; wait_for_job waits for that, and the job tool reads or kills it.';
      return launch(
        { kind: 'background', description: command, source, timeoutMs: timeout_ms || Infinity },
        advice,
        context,
      );
    },
  });
}

export const bash = defineBash(false);
export const bashWithJobs = defineBash(true);
