import { isUtf8 } from 'node:buffer';
import { changeOf, definitionsOf, FRESH_SHELL, withDefinitions, type ShellState } from '#policy';
import { shorten } from '#protocol';
import { readDefinitions, type Reported } from './definitions.ts';
import { carryVariables } from './variables.ts';

export const MAX_REPORT_BYTES = 2 * 1024 * 1024;
const MAX_CWD_CHARS = 4096;
const MAX_NAMES_CHARS = 80;
/** The records of these keys are `key=name=value`. The others are `key=value`. */
const NAMED = /^(initial|preset|variable|local|array|map|element|oversized|function|alias)=([^=]*)=/;

export interface ShellReport {
  /** False if the working directory could not be entered. */
  ran: boolean;
  /** Undefined if the shell ended without reporting its state. */
  shell?: ShellState;
  /** These tell the model what was not carried over. */
  notes: string[];
}

export const listed = (names: string[]): string => shorten([...new Set(names)].join(', '), MAX_NAMES_CHARS);

function recordsOf(report: Buffer): Reported[] {
  return report
    .toString('latin1')
    .split('\0')
    .slice(0, -1)
    .map((record) => {
      const [start = '', key = '', name = ''] = NAMED.exec(record) ?? /^([^=]*)=/.exec(record) ?? [];
      return { key, name, value: Buffer.from(record.slice(start.length), 'latin1') };
    });
}

/** Reads what `shellProgram` wrote to stderr. The command could have written any of it, so none of it is trusted. */
export function readReport(report: Buffer, before: ShellState): ShellReport {
  const records = recordsOf(report);
  const all = (key: string): Reported[] => records.filter((record) => record.key === key);
  const byName = (key: string) => new Map(all(key).map(({ name, value }) => [name, value]));

  const notes: string[] = [];
  if (all('complete').length === 0) return { ran: all('homeless').length === 0, notes };
  const directory = all('cwd').at(-1)?.value;
  let cwd = directory && isUtf8(directory) ? directory.toString().slice(0, -1) : '';
  if (!cwd.startsWith('/') || cwd.length > MAX_CWD_CHARS) {
    cwd = FRESH_SHELL.cwd;
    notes.push(`The working directory is gone or cannot be kept. The next command starts in ${cwd}`);
  }

  const dropped: string[] = [];
  const variables = carryVariables(byName('initial'), byName('variable'), dropped);
  const preset = byName('preset');
  const own = records.filter(({ key, name, value }) => key !== 'local' || !preset.get(name)?.equals(value));
  const isWhole = all('defined').length > 0;
  if (!isWhole) dropped.push('its functions, aliases and unexported variables');
  const definitions = isWhole ? readDefinitions(own, before, dropped) : definitionsOf(before);
  if (dropped.length > 0) notes.push(`Too large or unreadable, so not kept for the next command: ${listed(dropped)}`);
  return { ran: true, shell: withDefinitions({ cwd, variables }, definitions), notes };
}

export function sameShell(a: ShellState, b: ShellState): boolean {
  const names = Object.keys({ ...a.variables, ...b.variables });
  return (
    a.cwd === b.cwd && names.every((name) => a.variables[name] === b.variables[name]) && !changeOf(a, b).definitions
  );
}
