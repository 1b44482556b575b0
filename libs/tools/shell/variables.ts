import { isUtf8 } from 'node:buffer';
import type { ShellState } from '#policy';
import { BASH_MANAGED } from '#protocol';

/** The limit counts names and values together. Exported variables have this much, and so have the others. */
export const MAX_VARIABLES_CHARS = 32_768;

export const isCarried = (name: string): boolean => /^[A-Za-z_]\w*$/.test(name) && !BASH_MANAGED.test(name);

/** Keeps as many as fit, and adds the names of the others to `dropped`. */
export function takeSmallest<Item extends { name: string; text: string }>(
  items: readonly Item[],
  maxChars: number,
  dropped: string[],
): Item[] {
  const sizeOf = ({ name, text }: Item): number => name.length + text.length;
  let room = maxChars;
  return items
    .toSorted((a, b) => sizeOf(a) - sizeOf(b))
    .filter((item) => {
      room -= sizeOf(item);
      if (room < 0) dropped.push(item.name);
      return room >= 0;
    });
}

/** Finds how the exported variables differ from those that the shell started with. */
export function carryVariables(
  initial: Map<string, Buffer>,
  exported: Map<string, Buffer>,
  dropped: string[],
): ShellState['variables'] {
  const variables: ShellState['variables'] = {};
  for (const name of initial.keys()) if (isCarried(name) && !exported.has(name)) variables[name] = null;
  const changed = [...exported].filter(([name, bytes]) => isCarried(name) && !initial.get(name)?.equals(bytes));
  for (const [name, bytes] of changed) if (!isUtf8(bytes)) dropped.push(name);
  const readable = changed.flatMap(([name, bytes]) => (isUtf8(bytes) ? { name, text: bytes.toString() } : []));
  for (const { name, text } of takeSmallest(readable, MAX_VARIABLES_CHARS, dropped)) variables[name] = text;
  return variables;
}
