import { posix } from 'node:path';
import { z } from 'zod';
import { BYTES_PER_TOKEN, type JobRequirements, type Subject, type ToolResult } from '#agent';
import { FRESH_SHELL, onlyReads, type ShellState } from '#policy';
import { WORKSPACE, type Outcome } from '#sandbox';
import { normalize } from '../base/aliases.ts';
import { defineTool, explainStop, failure, success, unfinished } from '../base/define.ts';
import { count, flag, milliseconds, optional, path, quotable, unlisted, withoutNul } from '../base/fields.ts';
import type { Tool, ToolContext, ToolLimits } from '../base/tool.ts';
import { flagOutputs } from '../files/access.ts';
import { leftoversOf } from './leftovers.ts';
import { CommandOutput } from './output.ts';
import { shellProgram } from './script.ts';
import { MAX_REPORT_BYTES, readReport, sameShell } from './state.ts';

const MAX_COMMAND_CHARS = 1_000_000;
const MIN_RESULT_CHARS = 500;

/** The shell in which a call's command runs. The policy judges the command for this same shell. */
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
  tokens ? Math.min(limit, Math.max(MIN_RESULT_CHARS, tokens * BYTES_PER_TOKEN)) : limit;

/** A command's time limit: what the call asked for or else the default, and at most the maximum. */
export const timeoutMsFor = (askedMs: number | undefined, limits: ToolLimits): number =>
  Math.min(Math.ceil(askedMs ?? 0) || limits.commandSeconds * 1000, limits.maxCommandSeconds * 1000);

/** The options that a command has both in the sandbox and on a device. */
export const CommandOptions = z.object({
  workdir: optional(path).describe('The folder to run it in, for this call alone.'),
  timeout_ms: milliseconds.describe('A time limit for this command, in place of the default.'),
  max_output_tokens: unlisted(count),
});
type BashInput = z.infer<typeof CommandOptions> & { command: string };

function exitNotes(outcome: Outcome, timeoutMs: number, maxMs: number): string[] {
  const reached = outcome.kind !== 'not_started' && outcome.reached ? [outcome.reached] : [];
  if (outcome.kind === 'exited') return [...reached, ...(outcome.code === 0 ? [] : [`Exit code ${outcome.code}`])];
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

async function runCommand(input: BashInput, context: ToolContext): Promise<ToolResult> {
  const { sandbox, limits, readOnly, signal, leftovers } = context;
  const start = shellFor(input, context.shell);
  const timeoutMs = timeoutMsFor(input.timeout_ms, limits);
  const output = new CommandOutput(context, { terminal: true });
  const reported: Buffer[] = [];
  let reportedBytes = 0;
  // Both ends must fill a result, even if most of their bytes only move a terminal's cursor.
  const keptBytes = Math.max(MAX_REPORT_BYTES, output.capture.afterBytes * 2);
  const outcome = await sandbox.run({
    ...shellProgram(input.command, start),
    readOnly,
    timeoutMs,
    signal,
    durable: { callId: context.callId, keepLeftMs: leftovers?.noRoom ? undefined : leftovers?.maxMs },
    capture: output.capture,
    keep: { headBytes: keptBytes, tailBytes: keptBytes },
    onGap: (bytes, stream) => stream === 'stdout' && output.skip(bytes),
    onOutput(chunk, stream) {
      if (stream === 'stdout') output.add(chunk);
      else if ((reportedBytes += chunk.length) <= MAX_REPORT_BYTES) reported.push(chunk);
    },
  });
  if (outcome.kind === 'not_started') return unfinished(outcome);

  const { ran, shell: end, notes } = readReport(Buffer.concat(reported), start);
  if (!ran && outcome.kind === 'exited') {
    return start.cwd === context.shell.cwd
      ? leaveDirectory(context)
      : failure(`The command did not run, because its workdir ${start.cwd} does not exist or cannot be entered.`);
  }
  const shell = end && input.workdir !== undefined ? { ...end, cwd: context.shell.cwd } : end;
  const left = leftoversOf(outcome, input.command, context);
  notes.push(...left.notes, ...exitNotes(outcome, timeoutMs, limits.maxCommandSeconds * 1000));
  const footer = notes.map((note) => `\n[${note}]`).join('');
  const room = resultCharsFor(input.max_output_tokens, limits.resultChars) - footer.length;
  const text = (await output.finish(room, outcome.captured)) || '(no output)';
  return {
    parts: [{ type: 'text', text: footer ? text.replace(/\n$/, '') + footer : text }],
    isError: outcome.kind !== 'exited' || outcome.code !== 0,
    ...(outcome.kind === 'stopped' && { unfinished: 'unknown' }),
    ...(left.events && { events: left.events }),
    ...(shell && !sameShell(shell, context.shell) && { shell }),
  };
}

export const commandLine = withoutNul.max(MAX_COMMAND_CHARS, 'is over a million characters; split it up');

/** A flag may be given as a string. */
const isSet = (given: unknown): boolean => Boolean(given) && given !== 'false';

const EscalationInput = z.strictObject({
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
  justification: z.string().trim().min(1).max(2000).describe('Why the task needs them, for the person who decides.'),
});

/** @param inBackground Serves `run_in_background`. Without it, that argument is neither offered nor accepted. */
export function defineBash<Context extends ToolContext>(
  inBackground?: (input: BashInput, context: Context) => Promise<ToolResult>,
): Tool<Context> {
  const background = optional(
    quotable(z.boolean().refine((asked) => inBackground || !asked, 'needs "jobs" in the agent\'s paddock.tools')),
  ).describe(
    'Start it as a job and return at once. Later commands can reach a server that it opens. You are told when it ends.',
  );
  const later = inBackground
    ? 'To be told when something long ends, use run_in_background'
    : 'Redirect its output to a file to read that later';
  return defineTool({
    name: 'bash',
    effect: 'runs',
    sandbox: 'durable',
    description:
      'Run a command with bash in the sandbox, and get its stdout and stderr together. The working directory, variables, ' +
      'functions and aliases carry over to the next command; shell options and traps do not. There is no terminal and no ' +
      `input. What the command leaves running, such as a server started with &, goes on. ${later}. ` +
      'Of long output you get both ends, and the name of a file with more.',
    input: z
      .object({
        command: optional(commandLine).describe('The command line or script. Required unless restart is true.'),
        ...CommandOptions.shape,
        description: unlisted(optional(z.string())),
        restart: flag.describe('Reset the working directory, variables, functions and aliases, and run nothing.'),
        escalate: optional(EscalationInput).describe(
          'Only after this very call was blocked from a host in this turn: repeat it unchanged with this added, and a person is asked, once, whether it may reach those hosts.',
        ),
        run_in_background: inBackground ? background : unlisted(background),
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
    // The calls that run together share the sandbox's network, so none of them may be granted a host.
    concurrent: ({ command, restart, escalate, run_in_background: asJob }, shell) =>
      typeof command === 'string' && !escalate && !isSet(restart) && !isSet(asJob) && onlyReads(command, shell),
    requirements: ({ run_in_background, escalate }): JobRequirements => ({
      jobSlot: run_in_background,
      escalation: escalate?.hosts,
    }),

    async run(input, context: Context) {
      const { command, restart, run_in_background } = input;
      if (command === undefined || restart) {
        const unrun = command === undefined ? '' : ' The command did not run: send it again without restart.';
        const cwd = context.startIn ?? WORKSPACE;
        return { ...success(`The shell was restarted in ${cwd}.${unrun}`), shell: { ...FRESH_SHELL, cwd } };
      }
      if (run_in_background && inBackground) return inBackground({ ...input, command }, context);
      return flagOutputs(context, await runCommand({ ...input, command }, context));
    },
  });
}

export const bash = defineBash();
