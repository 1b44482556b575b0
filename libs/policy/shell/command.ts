import type { Directories, Span } from '../part.ts';
import { destination, MOVES, staysIn, UNKNOWN, type Outcome } from './directories.ts';
import type { Findings } from './findings.ts';
import type { Launched } from './launch.ts';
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
export interface Context {
  /** The span of the outermost command whose quoted text this is; null in the line itself. */
  within: Span | null;
  depth: number;
  /** False under a shell such as dash, which reads some of bash's syntax in another way. */
  bash: boolean;
  fed: boolean;
}

export interface Invocation {
  words: readonly Word[];
  /** Its leading assignments as they were written. */
  assignments: readonly string[];
  variables: readonly string[];
  /** Its own here-document or here-string. */
  input: Word | undefined;
  span: Span;
  sameShell: boolean;
}

export interface CodeReader {
  readonly found: Findings;
  code(text: string, directories: Directories, context: Context): Outcome;
  deeper(context: Context): Context;
}

/** Outside bash's default mode, an assignment before one of these outlives it. */
const SPECIAL_BUILTINS = /^(:|\.|source|eval|exec|export|readonly|set|shift|times|trap|unset|break|continue|return)$/;
const isSystemProgram = (program: string): boolean => /^(\/(usr\/)?bin\/)?[^/]+$/.test(program);

/** Notes what it means that these variables are given a value. */
export function noteAssigned(found: Findings, names: readonly string[], text: string, span: Span): void {
  if (names.some(isExpandedAgain)) found.evaluatesData = true;
  if (names.some(definesCommand))
    found.add({ kind: 'unreadable', text, span, unreadable: 'it gives bash code to run' });
}

/** Records one simple command and whatever it has run. */
export function readCommand(reader: CodeReader, call: Invocation, from: Directories, context: Context): Outcome {
  const { found } = reader;
  const { words, span, variables } = call;
  const [name, ...args] = words;
  const text = [...call.assignments, ...words.map((word) => word.source)].join(' ');
  noteAssigned(found, variables, text, span);
  if (!name || SPECIAL_BUILTINS.test(name.text)) found.set(variables);
  if (!name) return staysIn(from);

  const program = baseName(name.text);
  const directories = found.whereabouts(from);
  const loaders = found.loadersWith(variables);
  const launch = name.computed
    ? { runs: [], unreadable: 'its program is computed' }
    : launchOf(program, args, call.input);
  const { unreadable } = launch;
  const seenThrough = !!launch.seenThrough && !unreadable && loaders.length === 0 && isSystemProgram(name.text);
  const command = { words, directories, loaders, fed: context.fed, seenThrough };
  found.add({ kind: 'command', text, span, command, unreadable });

  const isBuiltin = call.sameShell && !name.text.includes('/');
  let outcome = isBuiltin ? runBuiltin(found, program, args, call, directories, text) : staysIn(directories);
  for (const launched of launch.runs) {
    outcome = readLaunched(reader, launched, { ...call, sameShell: isBuiltin }, directories, reader.deeper(context));
  }
  return outcome;
}

function runBuiltin(
  found: Findings,
  program: string,
  args: readonly Word[],
  call: Invocation,
  from: Directories,
  text: string,
): Outcome {
  const names = variablesSetBy(program, args);
  noteAssigned(found, names, text, call.span);
  found.set(names);
  if (evaluatesArguments(program, args)) {
    found.evaluatesData = true;
    found.doesArithmetic ||= evaluatesValues(program, args);
  }
  found.readsData ||= readsInput(program);
  if (!MOVES.has(program)) return staysIn(from);
  found.move();
  return { ok: destination(program, args, from, found.loadersWith(call.variables)), failed: from };
}

function readLaunched(
  reader: CodeReader,
  launched: Launched,
  call: Invocation,
  from: Directories,
  context: Context,
): Outcome {
  const { found } = reader;
  if (launched.kind === 'command') {
    const sameShell = call.sameShell && !!launched.sameShell;
    const variables = [...call.variables, ...(launched.variables ?? [])];
    const inner = { ...call, words: launched.words, variables, sameShell };
    const outcome = readCommand(reader, inner, launched.elsewhere ? UNKNOWN : from, context);
    return sameShell ? outcome : staysIn(from);
  }
  if (launched.fromInput && launched.text.trim().includes('\n')) {
    const unreadable = "a command can consume part of its shell's input, and so change the lines that follow";
    found.add({ kind: 'unreadable', text: launched.text, span: call.span, unreadable, extent: 'script' });
  }
  const read = (bash: boolean): Outcome => {
    found.set(call.variables);
    return reader.code(launched.text, from, { ...context, within: call.span, bash });
  };
  if (launched.shell === 'same' && call.sameShell) {
    const { ok, failed } = read(context.bash);
    // A redirect that fails keeps the text from running at all.
    return { ok, failed: [...new Set([...failed, ...from])] };
  }
  if (launched.shell === 'later') found.deferred(() => read(context.bash));
  else found.inSubshell(() => read(launched.shell === 'bash'));
  return staysIn(from);
}
