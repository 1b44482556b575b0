import { launchCode, RUNS_NOTHING, type CommandLaunch, type LaunchedCode } from './launch.ts';
import { optionTable, readOptions, type OptionTable, type ReadOptions } from './options.ts';
import { variableNamedBy } from './variables.ts';
import { literal, shapeOf, type Word } from './word.ts';

interface WrapperProgram {
  options: OptionTable;
  seenThrough: boolean;
  launch: (read: ReadOptions) => CommandLaunch;
}

const UNCLEAR = 'its options leave open what it runs';

const has = ({ options }: ReadOptions, ...names: string[]): boolean => options.some(({ name }) => names.includes(name));

function runs(words: readonly Word[], how: Partial<Extract<LaunchedCode, { kind: 'command' }>> = {}): CommandLaunch {
  return words.length > 0 ? { runs: [{ kind: 'command', words, ...how }] } : RUNS_NOTHING;
}

const runsOperands = ({ operands }: ReadOptions): CommandLaunch => runs(operands);

function runsAfterOneOperand({ operands: [first, ...words] }: ReadOptions): CommandLaunch {
  const shifts = first?.computed && (first.computed.couldBeOption || first.computed.count !== 'one');
  return { ...runs(words), unreadable: shifts ? UNCLEAR : undefined };
}

function runsAfterAssignments(
  operands: readonly Word[],
  elsewhere: boolean,
  unset: readonly Word[] = [],
): CommandLaunch {
  const assigns = ({ text, computed }: Word): boolean =>
    computed ? computed.count === 'one' && computed.prefix.includes('=') : text.includes('=') || text === '-';
  const start = operands.findIndex((word) => !assigns(word));
  if (start < 0) return RUNS_NOTHING;
  const variables = [...unset, ...operands.slice(0, start)].map(variableNamedBy);
  return runs(operands.slice(start), { elsewhere, variables });
}

function env(read: ReadOptions): CommandLaunch {
  const unset = read.options.flatMap(({ name, value }) => (name === 'u' && value ? [value] : []));
  const split = read.options.find(({ name }) => name === 'S');
  if (!split?.value) return runsAfterAssignments(read.operands, has(read, 'C'), unset);
  if (split.value.computed || /['"\\$#]/.test(split.value.text)) return { runs: [], unreadable: UNCLEAR };
  const words = split.value.text.split(/[ \t\n\r\v\f]+/).filter(Boolean);
  const how = { elsewhere: has(read, 'C'), variables: unset.map(variableNamedBy) };
  return runs([...['env', ...words].map(literal), ...split.rest], how);
}

/** Returns `word` with the placeholder `mark` replaced by an unknown value that begins with `start`. */
export function filledIn(word: Word, mark: string, start: string, count: 'one' | 'alike'): Word {
  if (!word.text.includes(mark)) return word;
  if (word.computed) return { ...word, computed: shapeOf('', '', word.computed.count) };
  const pieces = word.text.split(mark);
  return { ...word, computed: shapeOf(`${pieces[0]}${start}`, pieces.at(-1) ?? '', count) };
}

const FROM_INPUT: Word = { source: '…', text: '…', computed: shapeOf('', '', 'any') };

function xargs(read: ReadOptions): CommandLaunch {
  if (read.operands.length === 0) return RUNS_NOTHING;
  const replace = read.options.findLast(({ name }) => name === 'I' || name === 'i');
  if (!replace) return runs([...read.operands, FROM_INPUT]);
  const mark = replace.value ?? literal('{}');
  if (mark.computed || mark.text === '') return { runs: [], unreadable: UNCLEAR };
  const words = read.operands.map((word) => filledIn(word, mark.text, '', 'one'));
  // A later -L or -n cancels the replacement, and the input is appended after all.
  return runs(has(read, 'L', 'l', 'n') ? [...words, FROM_INPUT] : words);
}

function sudo(read: ReadOptions): CommandLaunch {
  const launch = runsAfterAssignments(read.operands, has(read, 'D', 'i'));
  const piped = launch.runs.length === 0 && has(read, 's', 'i');
  return piped ? { runs: [], unreadable: 'it starts a shell on its input' } : launch;
}

function flock(read: ReadOptions): CommandLaunch {
  const [, option, ...code] = read.operands;
  return option?.text === '-c' || option?.text === '--command' ? launchCode(code, 'other') : runsAfterOneOperand(read);
}

const wrapper = (
  seenThrough: boolean,
  options: string,
  launch: WrapperProgram['launch'] = runsOperands,
): WrapperProgram => ({
  seenThrough,
  options: optionTable(`${options} help version`.trim()),
  launch,
});

const inSameShell = (read: ReadOptions): CommandLaunch =>
  has(read, 'v', 'V') ? RUNS_NOTHING : runs(read.operands, { sameShell: true });

const WRAPPERS = new Map<string, WrapperProgram>(
  Object.entries({
    env: wrapper(true, 'i|ignore-environment 0|null v|debug u|unset: C|chdir: S|split-string:', env),
    timeout: wrapper(true, 'k|kill-after: s|signal: v|verbose p|preserve-status f|foreground', runsAfterOneOperand),
    nice: wrapper(true, 'n|adjustment: 0 1 2 3 4 5 6 7 8 9'),
    nohup: wrapper(true, ''),
    time: wrapper(true, 'p|portability v|verbose q|quiet a|append f|format: o|output:', (read) => ({
      ...runsOperands(read),
      seenThrough: !has(read, 'o'),
    })),
    stdbuf: wrapper(true, 'i|input: o|output: e|error:'),
    command: wrapper(true, 'p v V', inSameShell),
    builtin: wrapper(true, '', inSameShell),
    exec: wrapper(true, 'c l a:', (read) => ({ ...runsOperands(read), seenThrough: true })),
    xargs: wrapper(
      true,
      '0|null r|no-run-if-empty t|verbose x|exit p|interactive o|open-tty a|arg-file: d|delimiter: E: e|eof? ' +
        'I: i|replace? L: l|max-lines? n|max-args: P|max-procs: s|max-chars:',
      xargs,
    ),
    sudo: wrapper(
      false,
      'A|askpass b|background E|preserve-env H|set-home i|login k|reset-timestamp l|list n|non-interactive ' +
        'P|preserve-groups S|stdin s|shell v|validate C|close-from: D|chdir: g|group: p|prompt: u|user:',
      sudo,
    ),
    doas: wrapper(false, 'n s u:', sudo),
    setsid: wrapper(false, 'c|ctty f|fork w|wait'),
    ionice: wrapper(false, 'c|class: n|classdata: t|ignore p|pid:'),
    taskset: wrapper(false, 'a|all-tasks c|cpu-list p|pid', runsAfterOneOperand),
    busybox: wrapper(false, 'list'),
    flock: wrapper(
      false,
      's|shared x|e|exclusive u|unlock n|nonblock o|close F|no-fork w|wait|timeout: E|conflict-exit-code:',
      flock,
    ),
    watch: wrapper(
      false,
      'n|interval: d|differences? t|no-title b|beep e|errexit g|chgexit c|color p|precise x|exec',
      (read) => (has(read, 'x') ? runsOperands(read) : launchCode(read.operands, 'other')),
    ),
  }),
);

/** What a wrapper such as `timeout` or `sudo` runs. Undefined for any other program. */
export function launchOfWrapper(program: string, args: readonly Word[]): CommandLaunch | undefined {
  const known = WRAPPERS.get(program);
  if (!known) return undefined;
  const read = readOptions(known.options, args);
  const launch = known.launch(read);
  return {
    ...launch,
    seenThrough: launch.seenThrough ?? (known.seenThrough && launch.runs.length > 0),
    unreadable: read.certain ? launch.unreadable : UNCLEAR,
  };
}
