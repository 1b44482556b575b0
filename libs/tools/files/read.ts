import { z } from 'zod';
import { recogniseImage, type ToolResult } from '#agent';
import { shorten } from '#protocol';
import { defineTool, failure, success } from '../base/define.ts';
import { filePath, optional, quotable } from '../base/fields.ts';
import { showImage } from '../images/show.ts';
import { MB, requireFile, resolvePath, versionOf } from './access.ts';
import type { FileContext, FileContent } from './context.ts';
import { decode, hexPreview, otherLineBreak } from './encoding.ts';

const MAX_IMAGE_BYTES = 32 * MB;
const NOTES_CHARS = 300;

async function readImage(context: FileContext, file: string, start: FileContent): Promise<ToolResult> {
  const loaded = start.complete ? start : await requireFile(context, file, { maxBytes: MAX_IMAGE_BYTES });
  if ('parts' in loaded) return loaded;
  if (loaded.complete) return showImage(file, loaded.bytes, 'signal' in context ? context : {});
  return failure(`${file} is too large to show. Make a copy within ${MAX_IMAGE_BYTES / MB} MB, and read that.`);
}

function splitLines(text: string): string[] {
  const lines = text.replaceAll(otherLineBreak(text), '\n').split('\n');
  return lines.at(-1) === '' ? lines.slice(0, -1) : lines;
}

/** As many numbered lines as fit, and a note if some did not. */
function page(lines: string[], first: number, room: number, moreFollow: boolean): { text: string; count: number } {
  const shown: string[] = [];
  let left = room;
  for (const line of lines) {
    const numbered = `${first + shown.length}\t${line}`;
    if (numbered.length > left) {
      if (shown.length > 0) break;
      const next = lines.length > 1 || moreFollow ? `, or go on with view_range [${first + 1}, 0]` : '';
      const note = `[Line ${first} is too long to show. Cut it up with bash${next}.]`;
      return { text: `${shorten(numbered, left)}\n${note}`, count: 0 };
    }
    shown.push(numbered);
    left -= numbered.length + 1;
  }
  const count = shown.length;
  if (count < lines.length || moreFollow) {
    shown.push(`[The result is at its size limit. Go on with view_range [${first + count}, 0].]`);
  }
  return { text: shown.join('\n'), count };
}

/** With `whole`, the result shows all that `read` can show of the file. */
type ReadResult = ToolResult & { whole: boolean };

async function showText(
  context: FileContext,
  file: string,
  start: FileContent,
  first: number,
  count: number,
): Promise<ReadResult> {
  let loaded: FileContent | ToolResult = start;
  let decoded = decode(loaded.bytes);
  let skipped = 0;
  if (!loaded.complete && first > 1 && decoded) {
    if (decoded.encoding !== 'utf-8')
      return { ...failure(`${file} is too large to page in UTF-16. Convert it with iconv.`), whole: false };
    loaded = await requireFile(context, file, { firstLine: first });
    if ('parts' in loaded) return { ...loaded, whole: false };
    decoded = decode(loaded.bytes);
    skipped = first - 1;
  }
  if (!decoded) {
    const size = `${loaded.complete ? '' : 'more than '}${loaded.bytes.length} bytes`;
    const text = `${file} is binary: ${size}, starting ${hexPreview(loaded.bytes)}. Inspect it with bash.`;
    return { ...success(text), whole: true };
  }
  if (skipped === 0 && !decoded.text) return { ...success(`${file} is empty.`), whole: true };

  const all = splitLines(decoded.text);
  const lines = all.slice(first - 1 - skipped).slice(0, count);
  if (lines.length === 0) {
    const end = skipped > 0 ? '' : `: it ends after line ${all.length}`;
    return { ...failure(`${file} has no line ${first}${end}.`), whole: false };
  }
  const room = context.limits.resultChars - NOTES_CHARS;
  const shown = page(lines, first, room, !loaded.complete && lines.length < count);
  const note =
    decoded.valid || !shown.text.includes('\uFFFD')
      ? ''
      : `\n[The file is not valid ${decoded.encoding.toUpperCase()}: \uFFFD stands for bytes that iconv may decode.]`;
  return { ...success(shown.text + note), whole: start.complete && shown.count === all.length };
}

export const read = defineTool({
  name: 'read',
  effect: 'reads',
  concurrent: () => true,
  sandbox: 'brief',
  description:
    'Read a text file, or look at a PNG, JPEG, GIF or WebP image. Each line of text comes after its number and a tab, ' +
    'which are not part of the file. Of a long file you get the start, and the range to ask for next.',
  input: z.object({
    file_path: filePath,
    view_range: optional(quotable(z.array(quotable(z.int())).max(2))).describe(
      '[first line, last line], counted from 1 and inclusive. A last line of 0 means the end.',
    ),
  }),

  async run({ file_path, view_range: [start = 1, end = 0] = [] }, context: FileContext) {
    const file = resolvePath(context, file_path);
    const first = Math.max(start, 1);
    const count = end > 0 ? end - first + 1 : Infinity;
    if (count < 1) return failure(`view_range ends at line ${end}, before it starts at line ${first}.`);

    const loaded = await requireFile(context, file);
    if ('parts' in loaded) return loaded;
    const { whole, ...result } = recogniseImage(loaded.bytes)
      ? { ...(await readImage(context, file, loaded)), whole: true }
      : await showText(context, file, loaded, first, count);

    // A partial read does not show changes elsewhere in the file. So it updates the version that the session has seen
    // only if there is none, as after a refused write has told the model that the file changed.
    const { key, seen } = loaded.view;
    const version = whole || !seen?.version ? versionOf(loaded.bytes) : seen.version;
    return result.isError && !whole ? result : { ...result, fileSeen: { key, version, read: true } };
  },
});
