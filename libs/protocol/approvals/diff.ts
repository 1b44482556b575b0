// What a call would change, in the style of a unified diff. It has no line numbers, because no file is read.
type Input = Record<string, unknown>;

const marked = (mark: string, lines: string[]): string[] => lines.map((line) => mark + line);

function editDiff({ old_string: before, new_string: after }: Input): string | null {
  if (typeof before !== 'string' || typeof after !== 'string') return null;
  const [old, next] = [before.split('\n'), after.split('\n')];
  const most = Math.min(old.length, next.length);
  let start = 0;
  while (start < most && old[start] === next[start]) start++;
  let end = 0;
  while (start + end < most && old.at(-1 - end) === next.at(-1 - end)) end++;
  return [
    ...marked(' ', old.slice(0, start)),
    ...marked('-', old.slice(start, old.length - end)),
    ...marked('+', next.slice(start, next.length - end)),
    ...marked(' ', old.slice(old.length - end)),
  ].join('\n');
}

/** Each file of a harness's `patch`. A new file's diff is its text, and so is that of one that goes. */
export function patchedFiles({ files }: Input): { heading: string; diff: string }[] {
  return (Array.isArray(files) ? (files as Input[]) : []).map((file) => {
    const { file_path, move_to, change, diff } = file;
    const mark = change === 'add' ? '+' : change === 'delete' ? '-' : '';
    return {
      heading: [change, file_path, ...(move_to ? ['to', move_to] : [])].map(String).join(' '),
      diff: typeof diff === 'string' ? diff.replace(/\n$/, '').replaceAll(/^/gm, mark) : (editDiff(file) ?? ''),
    };
  });
}

export function diffOf(tool: string, input: Input): string | null {
  if (tool === 'edit') return editDiff(input);
  const files = tool === 'patch' ? patchedFiles(input) : [];
  return files.length > 0 ? files.map(({ heading, diff }) => `@@ ${heading}\n${diff}`).join('\n') : null;
}
