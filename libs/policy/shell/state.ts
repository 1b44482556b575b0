import { WORKSPACE } from '../matching/paths.ts';

/** A `local` is a variable that is not exported. The text of an `array` or a `map` is the JSON of its entries. */
export const DEFINITION_KINDS = ['function', 'alias', 'local', 'array', 'map'] as const;

/** What only the shell itself knows, by kind and name, as in `function deactivate`. */
export type Definitions = Record<string, string>;

/** The state of the shell that carries over from one command to the next. */
export interface ShellState {
  cwd: string;
  /** Exported variables that differ from those that the shell starts with; null for one that was unset. */
  variables: Record<string, string | null>;
  /** Left out if there are none. */
  definitions?: Definitions;
  /** Variables that the worker adds to those that the shell starts with. They are never logged. */
  given?: Record<string, string>;
}

/** A new state as the log holds it. Functions can be large, so it has only the definitions that changed, or are now null. */
export type ShellChange = Pick<ShellState, 'cwd' | 'variables'> & { definitions?: Record<string, string | null> };

export const FRESH_SHELL: ShellState = { cwd: WORKSPACE, variables: {} };

export interface Definition {
  kind: (typeof DEFINITION_KINDS)[number];
  name: string;
  text: string;
}

export function definitionsOf({ definitions = {} }: ShellState): Definition[] {
  return Object.entries(definitions).map(([key, text]) => {
    const [kind, name] = key.split(' ') as [Definition['kind'], string];
    return { kind, name, text };
  });
}

export function withDefinitions({ cwd, variables }: ShellChange, all: readonly Definition[]): ShellState {
  const definitions = Object.fromEntries(all.map(({ kind, name, text }) => [`${kind} ${name}`, text]));
  return { cwd, variables, ...(all.length > 0 && { definitions }) };
}

/** Whether it gives a command's name a meaning. If not, it is a variable. */
export const isCommand = ({ kind }: Pick<Definition, 'kind'>): boolean => kind === 'function' || kind === 'alias';

export function changeOf({ definitions: before = {} }: ShellState, after: ShellState): ShellChange {
  const { cwd, variables, definitions = {} } = after;
  const changed = Object.keys({ ...before, ...definitions })
    .filter((key) => before[key] !== definitions[key])
    .map((key) => [key, definitions[key] ?? null] as const);
  return { cwd, variables, ...(changed.length > 0 && { definitions: Object.fromEntries(changed) }) };
}

export function applyChange(before: ShellState, { cwd, variables, definitions }: ShellChange): ShellState {
  const all = Object.entries({ ...before.definitions, ...definitions });
  const kept = all.filter((entry): entry is [string, string] => entry[1] !== null);
  return { cwd, variables, ...(kept.length > 0 && { definitions: Object.fromEntries(kept) }) };
}
