import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import { UsageError } from '../common/usage-error.ts';
import { stderr } from './output.ts';
import { oneLine } from './visible.ts';

const TYPE_AHEAD_MS = 250;
/** An answer to a question that has just ended may still be on its way. */
export const LATE_ANSWER_MS = 1500;
/** After this much silence, a line that was begun counts as abandoned. */
const ABANDONED_LINE_MS = 10_000;
const CTRL_C = 3;

let lastPromptWasCutShort = false;

let piped: { lines: AsyncIterator<string>; next?: Promise<IteratorResult<string>> } | undefined;

export const atTerminal = (): boolean => process.stdin.isTTY && !process.stdin.readableEnded && process.stderr.isTTY;

/** The next line of stdin. Null at its end or when the signal aborts, which leaves the line for the next reader. */
export async function readLine(signal?: AbortSignal): Promise<string | null> {
  if (signal?.aborted || (!piped && process.stdin.readableEnded)) return null;
  piped ??= { lines: createInterface({ input: process.stdin, crlfDelay: Infinity })[Symbol.asyncIterator]() };
  piped.next ??= piped.lines.next();
  const aborted = new Promise<null>((resolve) => signal?.addEventListener('abort', () => resolve(null)));
  const read = await Promise.race([piped.next, aborted]);
  if (!read || read.done) return null;
  piped.next = undefined;
  return read.value;
}

/** An open stdin would keep the process from ending. */
export function releaseStdin(): void {
  if (piped) process.stdin.destroy();
}

/**
 * Asks at the terminal. Null after Ctrl-D or Ctrl-C, or when the signal aborts. The rest of a line that the signal cuts
 * short is swallowed, or it would reach the next question or the user's shell.
 * @param options.followUp Whether the user has begun to answer already, at an earlier prompt.
 */
export async function prompt(
  question: string,
  { signal, hidden, followUp }: { signal?: AbortSignal; hidden?: boolean; followUp?: boolean } = {},
): Promise<string | null> {
  lastPromptWasCutShort = signal?.aborted === true;
  if (lastPromptWasCutShort) return null;
  stderr.endLine();
  const output = hidden ? new Writable({ write: (_chunk, _encoding, done) => done() }) : process.stderr;
  const editor = createInterface({ input: process.stdin, output, terminal: true, historySize: 0, signal });
  if (hidden) stderr.write(question);
  stderr.assumeLine('begun');
  let interrupted = false;
  const answer = await new Promise<string | null>((resolve) => {
    editor.once('close', () => resolve(null));
    editor.once('SIGINT', () => {
      interrupted = true;
      editor.close();
      raiseInterrupt();
    });
    editor.question(oneLine(question), resolve);
  });
  editor.close();
  if (hidden || answer === null) stderr.write('\n');
  stderr.assumeLine('ended');
  const cutShort = answer === null && !interrupted && signal?.aborted === true;
  const inLine = cutShort && (followUp || editor.line !== '');
  if (inLine) await discardKeys(0, true);
  lastPromptWasCutShort = cutShort && !inLine;
  return answer;
}

/** Discards what was typed before the question could be read, since it was not meant as its answer. */
export const discardTypeAhead = (): Promise<void> =>
  discardKeys(lastPromptWasCutShort ? LATE_ANSWER_MS : TYPE_AHEAD_MS, false);

/** Swallows keys until none has come for `quietMs`, and no line is half typed. */
function discardKeys(quietMs: number, inLine: boolean): Promise<void> {
  return new Promise((resolve) => {
    let timer: NodeJS.Timeout | undefined;
    let explained = false;
    const finish = (): void => {
      clearTimeout(timer);
      process.stdin.off('data', discard).off('end', finish).pause();
      if (process.stdin.readable) process.stdin.setRawMode(false);
      resolve();
    };
    const wait = (halfTyped: boolean): void => {
      if (halfTyped && !explained) stderr.note('What you are typing answers no open question. Press Enter to go on.');
      explained ||= halfTyped;
      clearTimeout(timer);
      timer = setTimeout(finish, halfTyped ? ABANDONED_LINE_MS : quietMs);
    };
    const discard = (keys: Buffer): void => {
      if (!keys.includes(CTRL_C)) return wait(!/[\r\n]$/.test(keys.toString()));
      finish();
      raiseInterrupt();
    };
    process.stdin.setRawMode(true).on('data', discard).once('end', finish).resume();
    wait(inLine);
  });
}

/** In raw mode Ctrl-C raises no signal. We emit one at once, so that its handlers run before the prompt returns. */
function raiseInterrupt(): void {
  if (process.emit('SIGINT', 'SIGINT')) return;
  stderr.write('\n');
  process.kill(process.pid, 'SIGINT');
}

/** Throws unless the user types `word`. */
export async function confirm(consequence: string, word: string): Promise<void> {
  if (!atTerminal())
    throw new UsageError(`${consequence} There is no terminal to ask at, so add --yes if you mean it.`);
  stderr.line(consequence);
  if ((await prompt(`Type ${word} to go on: `))?.trim() !== word) throw new UsageError('Nothing was deleted.');
}
