import type { ToolResult } from '#agent';
import { head, shorten } from '#protocol';
import { explainStop, failure, success, unfinished } from '../base/define.ts';
import { flag } from '../base/fields.ts';
import type { ToolContext } from '../base/tool.ts';
import { MB, parseMissing, runScript } from './access.ts';
import { MAX_BYTES_PER_CHAR } from './encoding.ts';
import { notFound } from './suggestions.ts';

const NOTES_CHARS = 450;
const MAX_BYTES = 4 * MB;

export const noIgnore = flag.describe('Include what .gitignore lists.');

interface SearchScript {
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
  { offset = 0, head_limit }: { offset?: number; head_limit?: number },
  script: SearchScript,
): Promise<ToolResult> {
  const room = context.limits.resultChars - NOTES_CHARS;
  const maxBytes = script.whole || offset > 0 ? MAX_BYTES : room * MAX_BYTES_PER_CHAR;
  const { outcome, stdout, stderr } = await runScript(context, { ...script, maxBytes });
  const missing = parseMissing(stdout);
  if (missing) return failure(notFound(script.args[0], missing));

  const { lines, note } = script.read(stdout.toString());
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
  const problem = outcome.code > 1 && !stderr.startsWith('No files were searched') && (stderr || 'ripgrep failed.');
  if (lines.length === 0) return problem ? failure(problem) : success(script.nothingFound);
  if (!found) return success(`There are only ${lines.length} results.`);
  return success(noted(note, problem ? `Some files were skipped: ${shorten(problem, 200)}` : undefined));
}
