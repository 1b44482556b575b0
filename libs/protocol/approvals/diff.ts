// What a call would change, in the style of a unified diff. It has no line numbers, because no file is read.
import { diffArrays } from 'diff/lib/diff/array.js';

type CallInput = Record<string, unknown>;

/** Bounds the work on a huge edit, which is then shown as one removal and one addition. */
const MAX_CHANGED_LINES = 1000;

const marked = (mark: string, lines: string[]): string[] => lines.map((line) => mark + line);

function editDiff({ old_string: before, new_string: after }: CallInput): string | null {
  if (typeof before !== 'string' || typeof after !== 'string') return null;
  const [old, next] = [before.split('\n'), after.split('\n')];
  const changes = diffArrays(old, next, { maxEditLength: MAX_CHANGED_LINES });
  const lines = changes?.flatMap(({ added, removed, value }) => marked(added ? '+' : removed ? '-' : ' ', value));
  return (lines ?? [...marked('-', old), ...marked('+', next)]).join('\n');
}

/** The diff of each file in a harness's `patch` call. An added or deleted file comes as its text, not as a diff. */
export function patchedFiles({ files }: CallInput): { heading: string; diff: string }[] {
  return (Array.isArray(files) ? (files as CallInput[]) : []).map((file) => {
    const { file_path, move_to, change, diff } = file;
    const mark = change === 'add' ? '+' : change === 'delete' ? '-' : '';
    return {
      heading: [change, file_path, ...(move_to ? ['to', move_to] : [])].map(String).join(' '),
      diff: typeof diff === 'string' ? diff.replace(/\n$/, '').replaceAll(/^/gm, mark) : (editDiff(file) ?? ''),
    };
  });
}

export function diffOf(tool: string, input: CallInput): string | null {
  if (tool === 'edit') return editDiff(input);
  const files = tool === 'patch' ? patchedFiles(input) : [];
  return files.length > 0 ? files.map(({ heading, diff }) => `@@ ${heading}\n${diff}`).join('\n') : null;
}
