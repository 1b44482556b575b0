// Models use the arguments of the tools that they were trained on: those of Claude Code, Codex, Gemini CLI and
// opencode. Each is rewritten to ours before the call is stored, so that the policy, the approver and the tool all see
// one spelling. An argument that cannot be rewritten stays as it is, and the tool's validation then reports it.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { quote } from '#policy';
import { quotable } from './fields.ts';

type ToolArguments = Record<string, unknown>;
type Rewrite = (input: ToolArguments) => ToolArguments;

const Flag = quotable(z.boolean());
const Count = quotable(z.int().min(0));
const Fields = z.record(z.string(), z.unknown());
const BASH = /^((\/usr)?\/bin\/)?(ba)?sh$/;

const applyAll = (input: ToolArguments, rewrites: Rewrite[]): ToolArguments =>
  rewrites.reduce((result, rewrite) => rewrite(result), input);

const isUnset = (value: unknown): boolean => value === undefined || value === null;

const without = (input: ToolArguments, ...names: string[]): ToolArguments =>
  Object.fromEntries(Object.entries(input).filter(([name]) => !names.includes(name)));

/**
 * Renames each argument in `theirs` to `ours`. If two spellings have different values, both stay.
 * @param convert Returns undefined for a value that has no counterpart.
 */
const alias =
  (ours: string, theirs: string, convert: (value: unknown) => unknown = (value) => value): Rewrite =>
  (input) =>
    theirs.split(' ').reduce((result, name) => {
      if (!(name in result)) return result;
      if (isUnset(result[name])) return without(result, name);
      const value = convert(result[name]);
      const agrees = isUnset(result[ours]) || isDeepStrictEqual(result[ours], value);
      return value !== undefined && agrees ? { ...without(result, name), [ours]: value } : result;
    }, input);

/** Drops arguments that have no effect here. If `values` are given, it drops an argument only when it has one of them. */
const ignored =
  (names: string, ...values: unknown[]): Rewrite =>
  (input) => {
    const hasNoEffect = (name: string) => values.length === 0 || isUnset(input[name]) || values.includes(input[name]);
    return without(input, ...names.split(' ').filter(hasNoEffect));
  };

const negated = (value: unknown): boolean | undefined => Flag.transform((flag) => !flag).safeParse(value).data;

/** Those tools count milliseconds, but a model that gives a command less than 1,000 means seconds. */
const TIMEOUT = alias('timeout_ms', 'timeout', (value) => {
  const time = quotable(z.number()).safeParse(value).data;
  return time !== undefined && time < 1000 ? time * 1000 : (time ?? value);
});

const Words = z.array(z.string()).min(1);

/** Codex's older tool takes a program and its arguments. */
const argvToCommand: Rewrite = (input) => {
  const words = Array.isArray(input['command']) && Words.safeParse(input['command']).data;
  if (!words) return input;
  const [program = '', flag = '', line] = words;
  const isLine = words.length === 3 && BASH.test(program) && /^-l?c$/.test(flag);
  return { ...input, command: isLine ? line : words.map(quote).join(' ') };
};

const COMMAND = [
  alias('command', 'cmd'),
  argvToCommand,
  alias('workdir', 'cwd dir_path directory'),
  TIMEOUT,
  // A command is always waited for, in a bash whose variables are set already.
  ignored('yield_time_ms login justification prefix_rule'),
  ignored('shell', 'bash', '/bin/bash', '/usr/bin/bash', 'sh', '/bin/sh'),
  ignored('tty dangerouslyDisableSandbox with_escalated_permissions', false),
  ignored('sandbox_permissions', 'use_default'),
];

const Lines = z.object({ offset: Count.nullish(), limit: Count.nullish(), end_line: Count.nullish() });

const linesToViewRange: Rewrite = (input) => {
  const lines = Lines.safeParse(input).data;
  if (!lines || (lines.limit && lines.end_line)) return input;
  const rest = without(input, ...Object.keys(Lines.shape));
  if (!lines.offset && !lines.limit && !lines.end_line) return rest;
  if (!isUnset(input['view_range'])) return input;
  const first = lines.offset || 1;
  return { ...rest, view_range: [first, lines.limit ? first + lines.limit - 1 : (lines.end_line ?? 0)] };
};

/** Spaces, and commas outside braces, separate patterns. */
const splitGlobs: Rewrite = (input) => {
  const { glob } = input;
  const globs = typeof glob === 'string' && glob.length < 4096 ? glob.match(/(\{[^{}]*\}|[^\s,])+/g) : null;
  return globs ? { ...input, glob: globs.length > 1 ? globs : globs[0] } : input;
};

/** Gemini CLI's tool has only a prompt, with the address in it. */
const urlInPrompt: Rewrite = (input) => {
  const urls = typeof input['prompt'] === 'string' ? input['prompt'].match(/https?:\/\/[^\s<>"]*[\w/=-]/g) : null;
  return isUnset(input['url']) && urls?.length === 1 ? { ...input, url: urls[0] } : input;
};

const STEP = [alias('text', 'step content description'), ignored('activeForm id priority')];

const rewriteSteps: Rewrite = (input) => {
  const steps = z.array(Fields).safeParse(input['steps']).data;
  return steps ? { ...input, steps: steps.map((step) => applyAll(step, STEP)) } : input;
};

const FILE = alias('file_path', 'filePath path absolute_path');
const JOB = alias('id', 'job_id task_id shell_id bash_id');
const SEARCH = [
  alias('path', 'dir_path'),
  alias('ignore_case', 'case_sensitive', negated),
  alias('no_ignore', 'respect_git_ignore', negated),
  alias('head_limit', 'limit total_max_matches'),
  ignored('respect_gemini_ignore'),
];

const REWRITES: Record<string, Rewrite[]> = {
  bash: [...COMMAND, alias('run_in_background', 'is_background')],
  monitor: [...COMMAND, ignored('persistent', false)],
  read: [
    FILE,
    alias('offset', 'start_line'),
    linesToViewRange,
    ignored('allow_large detail'),
    ignored('mode', 'slice'),
  ],
  write: [FILE, alias('content', 'file_text')],
  edit: [
    FILE,
    alias('old_string', 'oldString old_str'),
    alias('new_string', 'newString new_str'),
    alias('replace_all', 'replaceAll allow_multiple'),
    ignored('instruction'),
  ],
  glob: SEARCH,
  grep: [
    ...SEARCH,
    alias('glob', 'include include_pattern'),
    splitGlobs,
    alias('ignore_case', '-i'),
    alias('after', '-A'),
    alias('before', '-B'),
    alias('context', '-C'),
    alias('line_numbers', '-n'),
    alias('only_matching', '-o'),
    ignored('names_only', false),
    alias('output_mode', 'names_only', (value) => (Flag.safeParse(value).data ? 'files_with_matches' : undefined)),
  ],
  web_fetch: [urlInPrompt, TIMEOUT, ignored('prompt'), ignored('format', 'markdown', 'text')],
  delegate: [
    alias('task', 'prompt message'),
    ignored('subagent_type agent_type', 'general-purpose', 'general', 'default'),
    alias('agent', 'subagent_type agent_type'),
    TIMEOUT,
    ignored('description'),
    ignored('run_in_background', false),
  ],
  job: [JOB],
  wait_for_job: [JOB, TIMEOUT, ignored('block', true)],
  update_plan: [alias('steps', 'plan todos'), rewriteSteps, ignored('explanation')],
  remember: [alias('text', 'fact')],
  device_call: [
    (call) => {
      const input = Fields.safeParse(call['input']).data;
      const { tool } = call;
      return input && typeof tool === 'string' && tool !== 'device_call'
        ? { ...call, input: normalizeOnDevice(tool, input) }
        : call;
    },
  ],
};

/** Gemini CLI adds this to every tool. Calls keep their order here anyway. */
const IN_ORDER = ignored('wait_for_previous');

/** Rewrites the input of a built-in tool to that tool's own arguments. */
export function normalize(tool: string, input: ToolArguments): ToolArguments {
  const rewrites = Object.hasOwn(REWRITES, tool) ? (REWRITES[tool] ?? []) : [];
  return applyAll(input, [IN_ORDER, ...rewrites]);
}

/** Also drops the description: a device's owner is shown the command, and not what the model says about it. */
export function normalizeOnDevice(tool: string, input: ToolArguments): ToolArguments {
  return applyAll(normalize(tool, input), [ignored('description'), ignored('run_in_background restart', false)]);
}
