import type { Call } from './state.ts';

/** A new file's diff is its text, and so is that of one that goes. */
function fileDiff(file: Call['input']): string {
  const { file_path, move_to, change, diff } = file;
  const mark = change === 'add' ? '+' : change === 'delete' ? '-' : '';
  const lines =
    typeof diff === 'string' ? diff.replace(/\n$/, '').replaceAll(/^/gm, mark) : diffOf({ name: 'edit', input: file });
  return `@@ ${[change, file_path, ...(move_to ? ['to', move_to] : [])].map(String).join(' ')}\n${lines ?? ''}`;
}

/** What an edit would change, in the style of a unified diff. It has no line numbers, because the file is not read. */
export function diffOf({ name, input }: Pick<Call, 'name' | 'input'>): string | null {
  if (name === 'patch' && Array.isArray(input['files'])) return input['files'].map(fileDiff).join('\n');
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
