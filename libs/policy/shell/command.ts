import type { LineAnalysis, Span } from './analysis.ts';
import {
  destination,
  CHANGES_DIRECTORY,
  staysIn,
  UNKNOWN,
  type Directories,
  type ExitDirectories,
} from './directories.ts';
import type { LaunchedCode } from './launch.ts';
import { launchOf } from './programs.ts';
import {
  definesCommand,
  evaluatesArguments,
  evaluatesValues,
  isExpandedAgain,
  readsInput,
  variablesSetBy,
} from './variables.ts';
import { baseName, type Word } from './word.ts';

/** Where in the line a piece of code stands. */
export interface CodeContext {
  /** For code inside a quoted string, the span of the outermost command that holds it. Otherwise null. */
  within: Span | null;
  depth: number;
  /** False under a shell such as dash, which reads some of bash's syntax in another way. */
  bash: boolean;
  hasInput: boolean;
}

export interface SimpleCommand {
  words: readonly Word[];
  /** The leading assignments as they were written. */
  assignments: readonly string[];
  variables: readonly string[];
  /** The command's own here-document or here-string. */
  input: Word | undefined;
  span: Span;
  sameShell: boolean;
}

export interface CodeReader {
  readonly analysis: LineAnalysis;
  code(text: string, directories: Directories, context: CodeContext): ExitDirectories;
  deeper(context: CodeContext): CodeContext;
}

/** Outside bash's default mode, an assignment before one of these builtins stays set after it. */
const SPECIAL_BUILTINS = /^(:|\.|source|eval|exec|export|readonly|set|shift|times|trap|unset|break|continue|return)$/;
export const isSystemProgram = (program: string): boolean => /^(\/(usr\/)?bin\/)?[^/]+$/.test(program);

/** Records the risks of assigning these variables: bash evaluates or runs the values of some. */
export function noteAssigned(analysis: LineAnalysis, names: readonly string[], text: string, span: Span): void {
  if (names.some(isExpandedAgain)) analysis.evaluatesData = true;
  if (names.some(definesCommand))
    analysis.add({ kind: 'unreadable', text, span, unreadable: 'it gives bash code to run' });
}

/** Records one simple command, and any commands that it launches. */
export function readCommand(
  reader: CodeReader,
  call: SimpleCommand,
  from: Directories,
  context: CodeContext,
): ExitDirectories {
  const { analysis } = reader;
  const { words, span, variables } = call;
  const [name, ...args] = words;
  const text = [...call.assignments, ...words.map((word) => word.source)].join(' ');
  noteAssigned(analysis, variables, text, span);
  if (!name || SPECIAL_BUILTINS.test(name.text)) analysis.set(variables);
  if (!name) return staysIn(from);

  const program = baseName(name.text);
  const directories = analysis.possibleDirectories(from);
  if (analysis.callsDefinition(name.text)) analysis.loseTrack();
  const loaders = analysis.loadersWith(variables);
  const launch = name.computed
    ? { runs: [], unreadable: 'its program is computed' }
    : launchOf(program, args, call.input);
  const { unreadable } = launch;
  const seenThrough = !!launch.seenThrough && !unreadable && loaders.length === 0 && isSystemProgram(name.text);
  const command = { words, directories, loaders, hasInput: context.hasInput, seenThrough };
  analysis.add({ kind: 'command', text, span, command, unreadable });

  const isBuiltin = call.sameShell && !name.text.includes('/');
  let outcome = isBuiltin ? runBuiltin(analysis, program, args, call, directories, text) : staysIn(directories);
  for (const launched of launch.runs) {
    outcome = readLaunched(reader, launched, { ...call, sameShell: isBuiltin }, directories, reader.deeper(context));
  }
  return outcome;
}

function runBuiltin(
  analysis: LineAnalysis,
  program: string,
  args: readonly Word[],
  call: SimpleCommand,
  from: Directories,
  text: string,
): ExitDirectories {
  const names = variablesSetBy(program, args);
  noteAssigned(analysis, names, text, call.span);
  analysis.set(names);
  if (evaluatesArguments(program, args)) {
    analysis.evaluatesData = true;
    analysis.doesArithmetic ||= evaluatesValues(program, args);
  }
  analysis.readsData ||= readsInput(program);
  if (!CHANGES_DIRECTORY.has(program)) return staysIn(from);
  analysis.move();
  return { ok: destination(program, args, from, analysis.loadersWith(call.variables)), failed: from };
}

function readLaunched(
  reader: CodeReader,
  launched: LaunchedCode,
  call: SimpleCommand,
  from: Directories,
  context: CodeContext,
): ExitDirectories {
  const { analysis } = reader;
  if (launched.kind === 'command') {
    const sameShell = call.sameShell && !!launched.sameShell;
    const variables = [...call.variables, ...(launched.variables ?? [])];
    const inner = { ...call, words: launched.words, variables, sameShell };
    const outcome = readCommand(reader, inner, launched.elsewhere ? UNKNOWN : from, context);
    return sameShell ? outcome : staysIn(from);
  }
  if (launched.fromInput && launched.text.trim().includes('\n')) {
    const unreadable = "a command can consume part of its shell's input, and so change the lines that follow";
    analysis.add({ kind: 'unreadable', text: launched.text, span: call.span, unreadable, unreadableKind: 'script' });
  }
  const read = (bash: boolean): ExitDirectories => {
    analysis.set(call.variables);
    return reader.code(launched.text, from, { ...context, within: call.span, bash });
  };
  if (launched.shell === 'same' && call.sameShell) {
    const { ok, failed } = read(context.bash);
    // A redirect that fails keeps the text from running at all.
    return { ok, failed: [...new Set([...failed, ...from])] };
  }
  if (launched.shell === 'later') analysis.deferred(() => read(context.bash));
  else analysis.inSubshell(() => read(launched.shell === 'bash'));
  return staysIn(from);
}
