// Carries functions, aliases and unexported variables from one shell to the next. A command can forge the report that
// they come from, so restoring them must run nothing: values are quoted, and a function's text is parsed first.
import { isUtf8 } from 'node:buffer';
import {
  DEFINITION_KINDS,
  definitionsOf,
  functionChecker,
  isCommand,
  quote,
  type Definition,
  type ShellState,
} from '#policy';
import { isCarried, MAX_VARIABLES_CHARS, takeSmallest } from './variables.ts';

const MAX_COMMANDS_CHARS = 512 * 1024;
const MAX_ELEMENTS = 1000;

// The policy would not see a call of one of these: bash or our own script makes it, or the word is syntax.
const RESERVED =
  /^(__paddock.*|builtin|command_not_found_handle|if|then|else|elif|fi|case|esac|for|select|while|until|do|done|in|function|time|coproc)$/;

const isCommandName = (name: string): boolean => /^[\w.][\w.:+@-]{0,199}$/.test(name) && !RESERVED.test(name);

/** Bash code that reports the array named by `$__paddock_name` as `$__paddock_kind`, and then its keys and values. */
export const REPORT_ARRAY = `
      builtin local -n __paddock_array=$__paddock_name
      __paddock_key=\${__paddock_array[*]}
      if (( \${#__paddock_key} > ${MAX_VARIABLES_CHARS} || \${#__paddock_array[@]} > ${MAX_ELEMENTS} )); then
        builtin printf 'oversized=%s=\\0' "$__paddock_name"
      else
        builtin printf '%s=%s=\\0' "$__paddock_kind" "$__paddock_name"
        for __paddock_key in "\${!__paddock_array[@]}"; do
          builtin printf 'element==%s\\0' "$__paddock_key" "\${__paddock_array[$__paddock_key]}"
        done
      fi`;

/** One record of a shell's report. */
export interface Reported {
  key: string;
  name: string;
  value: Buffer;
}

function textOf(kind: Definition['kind'], records: readonly Reported[], at: number): string | undefined {
  let end = at + 1;
  while (records[end]?.key === 'element') end++;
  const values = records.slice(at, end).map(({ value }) => value);
  if (!values.every((value) => isUtf8(value))) return undefined;
  const [own, ...elements] = values.map(String);
  if (kind !== 'array' && kind !== 'map') return own;
  const entries = elements.flatMap((key, index) =>
    index % 2 === 0 ? [[key, elements[index + 1] ?? ''] as const] : [],
  );
  // Bash would evaluate any other index of an array as arithmetic.
  if (!entries.every(([key]) => (kind === 'array' ? /^\d{1,18}$/.test(key) : key !== ''))) return undefined;
  // The order of a map's keys depends on the order in which they were set.
  return JSON.stringify(kind === 'map' ? entries.toSorted(([a], [b]) => (a < b ? -1 : 1)) : entries);
}

/** Adds to `dropped` the names of those that cannot be carried. */
export function readDefinitions(records: readonly Reported[], before: ShellState, dropped: string[]): Definition[] {
  const onlyDefines = functionChecker();
  const found = new Map<string, Definition>();
  for (const [at, { key, name }] of records.entries()) {
    if (key === 'oversized' && isCarried(name)) dropped.push(name);
    const kind = DEFINITION_KINDS.find((each) => each === key);
    if (!kind || !(isCommand({ kind }) ? isCommandName(name) : isCarried(name))) continue;
    const text = textOf(kind, records, at);
    const id = `${kind} ${name}`;
    if (text !== undefined && (kind !== 'function' || before.definitions?.[id] === text || onlyDefines(name, text)))
      found.set(id, { kind, name, text });
    else dropped.push(name);
  }
  const all = [...found.values()];
  const variables = all.filter((each) => !isCommand(each));
  return [
    ...takeSmallest(all.filter(isCommand), MAX_COMMANDS_CHARS, dropped),
    ...takeSmallest(variables, MAX_VARIABLES_CHARS, dropped),
  ];
}

function restore({ kind, name, text }: Definition): string {
  if (kind === 'function') return `builtin eval -- ${quote(text)}`;
  if (kind === 'alias') return `builtin alias -- ${name}=${quote(text)}`;
  // Otherwise a variable that the shell started with would stay exported, with the new value.
  const unset = `builtin unset -v ${name}`;
  if (kind === 'local') return `${unset}; ${name}=${quote(text)}`;
  const entries = JSON.parse(text) as [string, string][];
  return [
    `${unset}; builtin declare -${kind === 'map' ? 'A' : 'a'} ${name}; ${name}=()`,
    ...entries.map(([key, value]) => `__paddock_key=${quote(key)}; ${name}[$__paddock_key]=${quote(value)}`),
  ].join('\n');
}

/** Bash code that restores a shell's definitions. A function may have been read with `extglob` on, and needs it again. */
export const restoreDefinitions = (shell: ShellState): string =>
  [
    'builtin shopt -s extglob',
    ...definitionsOf(shell).map(restore),
    'builtin shopt -u extglob; builtin shopt -s expand_aliases',
  ].join('\n');
