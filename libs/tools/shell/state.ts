import { isUtf8 } from 'node:buffer';
import { FRESH_SHELL, type ShellState } from '#policy';
import { shorten } from '#protocol';

/** The limit counts names and values together. */
export const MAX_VARIABLES_CHARS = 32_768;
export const MAX_REPORT_BYTES = 1024 * 1024;
const MAX_CWD_CHARS = 4096;
const MAX_NAMES_CHARS = 80;

// Bash maintains these variables itself. Assigning to some of them evaluates the value, which would run code that nobody judged.
const BASH_MANAGED =
  /^(_|__paddock.*|__proto__|BASH(?!_ENV$)(_.*|OPTS|PID)?|COMP_.*|DIRSTACK|EPOCH(REALTIME|SECONDS)|E?UID|FUNC(NAME|NEST)|GROUPS|HISTCMD|IFS|LINENO|MAILCHECK|(OLD)?PWD|OPTIND|PIPESTATUS|PPID|PS[0-4]|S?RANDOM|SECONDS|SHELLOPTS|SHLVL)$/;

export const isCarried = (name: string): boolean => /^[A-Za-z_]\w*$/.test(name) && !BASH_MANAGED.test(name);

export interface ShellReport {
  /** False if the working directory could not be entered. */
  ran: boolean;
  /** Undefined if the shell ended without reporting its state. */
  shell?: ShellState;
  /** These tell the model what was not carried over, and what was killed. */
  notes: string[];
}

const listed = (names: string[]): string => shorten([...new Set(names)].join(', '), MAX_NAMES_CHARS);

function splitAtEquals(text: string): [string, string] {
  const at = text.indexOf('=');
  return [text.slice(0, Math.max(at, 0)), text.slice(at + 1)];
}

/** Variables by name, with their values as bytes. */
type Variables = Map<string, Buffer>;

/** Finds how the exported variables differ from those that the shell started with. */
function carryVariables(initial: Variables, exported: Variables, notes: string[]): ShellState['variables'] {
  const variables: ShellState['variables'] = {};
  for (const name of initial.keys()) if (isCarried(name) && !exported.has(name)) variables[name] = null;
  const changed = [...exported]
    .filter(([name, bytes]) => isCarried(name) && !initial.get(name)?.equals(bytes))
    .map(([name, bytes]) => ({ name, value: isUtf8(bytes) ? bytes.toString() : undefined }))
    .map(({ name, value }) => ({ name, value, size: name.length + (value?.length ?? 0) }));

  const dropped: string[] = [];
  let room = MAX_VARIABLES_CHARS;
  for (const { name, value, size } of changed.toSorted((a, b) => a.size - b.size)) {
    if (value === undefined || size > room) {
      dropped.push(name);
    } else {
      variables[name] = value;
      room -= size;
    }
  }
  if (dropped.length > 0) notes.push(`Too large or not UTF-8, so not kept for the next command: ${listed(dropped)}`);
  return variables;
}

/** Reads what `shellProgram` wrote to stderr. The command could have written any of it, so none of it is trusted. */
export function readReport(report: Buffer): ShellReport {
  const fields = new Map<string, string | undefined>();
  const initial: Variables = new Map();
  const exported: Variables = new Map();
  const left: string[] = [];
  for (const record of report.toString('latin1').split('\0').slice(0, -1)) {
    const bytes = Buffer.from(record, 'latin1');
    const [key, text] = splitAtEquals(bytes.toString());
    if (key === 'left') {
      left.push(text);
    } else if (key === 'initial' || key === 'variable') {
      const [name] = splitAtEquals(text);
      (key === 'initial' ? initial : exported).set(name, bytes.subarray(Buffer.byteLength(`${key}=${name}=`)));
    } else {
      fields.set(key, isUtf8(bytes) ? text : undefined);
    }
  }

  const notes = left.length > 0 ? [`Still running when the command ended, and killed: ${listed(left)}`] : [];
  if (!fields.has('complete')) return { ran: !fields.has('homeless'), notes };
  let cwd = fields.get('cwd')?.slice(0, -1) ?? '';
  if (!cwd.startsWith('/') || cwd.length > MAX_CWD_CHARS) {
    cwd = FRESH_SHELL.cwd;
    notes.push(`The working directory is gone or cannot be kept. The next command starts in ${cwd}`);
  }
  return { ran: true, shell: { cwd, variables: carryVariables(initial, exported, notes) }, notes };
}

export function sameShell(a: ShellState, b: ShellState): boolean {
  const names = Object.keys({ ...a.variables, ...b.variables });
  return a.cwd === b.cwd && names.every((name) => a.variables[name] === b.variables[name]);
}
