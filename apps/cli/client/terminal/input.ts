import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { Mistake } from '../mistake.ts';
import { stderr } from './screen.ts';
import { oneLine } from './visible.ts';

const TYPE_AHEAD_MS = 250;
const CTRL_C = 3;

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

/** Asks at the terminal. Null after Ctrl-D or Ctrl-C, or when the signal aborts. */
export async function prompt(
  question: string,
  { signal, hidden }: { signal?: AbortSignal; hidden?: boolean } = {},
): Promise<string | null> {
  if (signal?.aborted) return null;
  stderr.endLine();
  const output = hidden ? new Writable({ write: (_chunk, _encoding, done) => done() }) : process.stderr;
  const editor = createInterface({ input: process.stdin, output, terminal: true, historySize: 0, signal });
  if (hidden) stderr.write(question);
  stderr.assumeLine('begun');
  const answer = await new Promise<string | null>((resolve) => {
    editor.once('close', () => resolve(null));
    editor.once('SIGINT', () => {
      editor.close();
      raiseInterrupt();
    });
    editor.question(oneLine(question), resolve);
  });
  editor.close();
  if (hidden || answer === null) stderr.write('\n');
  stderr.assumeLine('ended');
  return answer;
}

/** What was typed before a question could be read was not meant for it. */
export async function discardTypeAhead(): Promise<void> {
  const discard = (keys: Buffer): void => {
    if (keys.includes(CTRL_C)) raiseInterrupt();
  };
  process.stdin.setRawMode(true).on('data', discard).resume();
  await sleep(TYPE_AHEAD_MS);
  process.stdin.off('data', discard).pause().setRawMode(false);
}

/** In raw mode Ctrl-C is only a key. Whoever handles the signal must have done so before the question's answer is used. */
function raiseInterrupt(): void {
  if (process.emit('SIGINT', 'SIGINT')) return;
  stderr.write('\n');
  process.kill(process.pid, 'SIGINT');
}

/** Throws unless the user types `word`. */
export async function confirm(consequence: string, word: string): Promise<void> {
  if (!atTerminal()) throw new Mistake(`${consequence} There is no terminal to ask at, so add --yes if you mean it.`);
  stderr.line(consequence);
  if ((await prompt(`Type ${word} to go on: `))?.trim() !== word) throw new Mistake('Nothing was deleted.');
}
