import type { ToolResult } from '#agent';
import { head, shorten } from '#protocol';
import { explainStop, failure, success, unfinished } from './define.ts';
import { runScript } from './files.ts';
import type { ToolContext } from './tool.ts';

const NOTES_CHARS = 300;
const MAX_BYTES_A_CHARACTER = 3;

/** Runs a script that ends in ripgrep, for as many whole lines as fit in a result. */
export async function search(
  context: ToolContext,
  script: { text: string; args: string[] },
  nothingFound: string,
): Promise<ToolResult> {
  const room = context.limits.resultChars - NOTES_CHARS;
  const { outcome, stdout, stderr } = await runScript(context, { ...script, maxBytes: room * MAX_BYTES_A_CHARACTER });
  const found = stdout.toString().replaceAll('\r\n', '\n').replace(/\n$/, '');
  if (outcome.kind === 'overflowed' || found.length > room) {
    const fitting = head(found, room);
    const lines = fitting.includes('\n') ? fitting.slice(0, fitting.lastIndexOf('\n')) : fitting;
    return success(`${lines}\n[There are more results than fit. Narrow the pattern or the path.]`);
  }
  if (outcome.kind !== 'exited') {
    return found ? { ...unfinished(outcome), ...failure(`${found}\n[${explainStop(outcome)}]`) } : unfinished(outcome);
  }
  // ripgrep ends with 1 when nothing matched, and with 2 after any error, even if other files matched.
  if (outcome.code <= 1) return success(found || nothingFound);
  if (!found)
    return stderr.startsWith('No files were searched') ? success(nothingFound) : failure(stderr || 'ripgrep failed.');
  return success(`${found}\n[Some files were skipped: ${shorten(stderr, NOTES_CHARS - 50)}]`);
}
