import type { Call } from './state.ts';

/** What an edit would change, in the style of a unified diff. It has no line numbers, because the file is not read. */
export function diffOf({ name, input }: Pick<Call, 'name' | 'input'>): string | null {
  const { old_string: before, new_string: after } = input;
  if (name !== 'edit' || typeof before !== 'string' || typeof after !== 'string') return null;
  const [old, next] = [before.split('\n'), after.split('\n')];
  const most = Math.min(old.length, next.length);
  let start = 0;
  while (start < most && old[start] === next[start]) start++;
  let end = 0;
  while (start + end < most && old.at(-1 - end) === next.at(-1 - end)) end++;
  const marked = (mark: string, lines: string[]): string[] => lines.map((line) => mark + line);
  return [
    ...marked(' ', old.slice(0, start)),
    ...marked('-', old.slice(start, old.length - end)),
    ...marked('+', next.slice(start, next.length - end)),
    ...marked(' ', old.slice(old.length - end)),
  ].join('\n');
}
