// Decides which commands may run at the same time. It is no security boundary: a wrong yes changes only their order.
import type { ShellCommand, ShellOperation } from './analysis.ts';
import { isSystemProgram } from './command.ts';
import { analyseLine } from './line.ts';
import type { ShellState } from './state.ts';
import { baseName, type Word } from './word.ts';

/** A line is analysed again at each decision about its step, so a long one is not worth it. */
const MAX_CHARS = 4000;

/** No argument makes one of these write a file, open a connection or run another program. */
const READERS = new Set(
  `: [ basename cat cmp comm cut df diff dirname du echo egrep expr false fgrep fold grep head id jq ls md5sum nl nproc od
  paste printenv printf pwd readlink realpath rev seq sha1sum sha256sum sha512sum sleep stat tac tail test tr true uname wc
  which whoami`.split(/\s+/),
);

type Check = (args: readonly Word[]) => boolean;

const without =
  (option: RegExp): Check =>
  (args) =>
    args.every(({ text, computed }) =>
      computed ? !computed.couldBeOption && computed.count !== 'any' : !option.test(text),
    );

const matches = (word: Word | undefined, pattern: RegExp): boolean =>
  !!word && !word.computed && pattern.test(word.text);

/** These only read, unless an argument says otherwise. */
const CHECKS = new Map<string, Check>(
  Object.entries({
    // What -exec runs is a command of the line, and is judged as one.
    find: without(/^-(delete|fls|fprint)/),
    rg: without(/^--(pre|hostname-bin)/),
    sort: without(/^(-[^-]*o|--(o|co))/),
    // Its second operand is the file to write.
    uniq: (args) => args.every((arg) => matches(arg, /^-[a-zA-Z]+$/)),
    sed: ([quiet, script, ...files]) =>
      matches(quiet, /^-n$/) && matches(script, /^(\d+|\$)(,(\d+|\$))?p$/) && without(/^-/)(files),
    // `status` and `diff` may refresh the index, but skip that if another process has its lock.
    git: ([command, ...args]) =>
      matches(command, /^(blame|diff|log|ls-files|ls-tree|rev-parse|show|status)$/) && without(/^--(ou|ext)/)(args),
  } satisfies Record<string, Check>),
);

function isReader({ words: [name, ...args], loaders, seenThrough }: ShellCommand): boolean {
  if (!name || loaders.length > 0 || !isSystemProgram(name.text)) return false;
  const program = baseName(name.text);
  // nohup may write nohup.out.
  if (seenThrough) return program !== 'nohup';
  return READERS.has(program) || (CHECKS.get(program)?.(args) ?? false);
}

function isReading(operation: ShellOperation): boolean {
  if (operation.kind === 'command') return !operation.unreadable && isReader(operation.command);
  // Bash opens a connection for a redirect from /dev/tcp.
  return operation.kind === 'read' && !operation.target.computed && !operation.target.text.startsWith('/dev/');
}

/** Whether a line changes no file, uses no network, and leaves the shell's directory and variables as they are. */
export function onlyReads(line: string, shell: ShellState): boolean {
  if (line.length > MAX_CHARS) return false;
  const analysis = analyseLine(line, shell);
  return analysis.finish().every(isReading) && !analysis.setsVariables;
}
