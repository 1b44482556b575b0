import { z } from 'zod';
import type { ToolResult } from '#agent';
import { head, shorten } from '#protocol';
import { explainStop, failure, success, unfinished } from '../base/define.ts';
import { count, flag, optional, path, argument } from '../base/fields.ts';
import { MB, missingIn, runScript } from './access.ts';
import { notFound } from './suggestions.ts';
import type { ToolContext } from '../base/tool.ts';

const NOTES_CHARS = 450;
const MAX_BYTES = 4 * MB;
const MAX_BYTES_A_CHARACTER = 3;

/** The arguments that glob and grep have in common. */
export const Search = z.object({
  pattern: argument,
  path: optional(path),
  ignore_case: flag,
  no_ignore: flag,
  head_limit: count,
  offset: count,
});

export const NO_IGNORE = { type: 'boolean', description: 'Include what .gitignore lists.' };

interface Listing {
  /** A script whose first argument is the path that it searches. */
  text: string;
  args: [root: string, ...rest: string[]];
  /** Whether `read` needs all of the output, and not only what fits in a result. */
  whole?: boolean;
  read(output: string): { lines: string[]; note?: string };
  nothingFound: string;
}

/** Runs a script that ends in ripgrep, for as many whole lines as are asked for and fit in a result. */
export async function search(
  context: ToolContext,
  { offset = 0, head_limit }: z.infer<typeof Search>,
  listing: Listing,
): Promise<ToolResult> {
  const room = context.limits.resultChars - NOTES_CHARS;
  const maxBytes = listing.whole || offset > 0 ? MAX_BYTES : room * MAX_BYTES_A_CHARACTER;
  const { outcome, stdout, stderr } = await runScript(context, { ...listing, maxBytes });
  const missing = missingIn(stdout);
  if (missing) return failure(notFound(listing.args[0], missing));

  const { lines, note } = listing.read(stdout.toString());
  const asked = lines.slice(offset, offset + (head_limit || Infinity)).join('\n');
  const fitting = head(asked, room);
  const found = fitting !== asked && fitting.includes('\n') ? fitting.slice(0, fitting.lastIndexOf('\n')) : fitting;
  const next = offset + (found ? found.split('\n').length : 0);
  const noted = (...notes: (string | undefined)[]): string =>
    [found, ...notes.map((each) => each && `[${each}]`)].filter(Boolean).join('\n');

  if (outcome.kind === 'overflowed' || next < lines.length) {
    const more = found === asked && outcome.kind !== 'overflowed' ? '' : ' than fit';
    const onward = found ? `, or go on with offset ${next}` : '';
    return success(noted(note, `There are more results${more}. Narrow the pattern or the path${onward}.`));
  }
  if (outcome.kind !== 'exited') {
    return found ? { ...unfinished(outcome), ...failure(noted(explainStop(outcome))) } : unfinished(outcome);
  }
  // ripgrep ends with 1 when nothing matched, and with 2 after any error, even if other files matched.
  const trouble = outcome.code > 1 && !stderr.startsWith('No files were searched') && (stderr || 'ripgrep failed.');
  if (lines.length === 0) return trouble ? failure(trouble) : success(listing.nothingFound);
  if (!found) return success(`There are only ${lines.length} results.`);
  return success(noted(note, trouble ? `Some files were skipped: ${shorten(trouble, 200)}` : undefined));
}
