import { toContent, type CallResult } from '#agent';
import type { ProgramEvent } from '#harnesses';
import { elide, textOf } from '#protocol';
import { words, type Given, type Mailbox, type Wish } from './mailbox.ts';

const LATE_CHARS = 2000;

/** How far one of the program's own actions has got. */
export interface Progress {
  result?: Given;
  onOutput?(text: string): void;
  /** Set if the log has closed the call while it was still running. */
  outlived?: string;
}

/** A program's calls in the current turn: which of ours each is, and what has come of it. */
export class GuestCalls {
  /** By our id. `over` once the program needs nothing more for it. */
  readonly #wishes = new Map<string, { wish: Wish; over: boolean }>();
  readonly #progress = new Map<string, Progress>();

  constructor(private readonly mailbox: Mailbox) {}

  expect(key: string): void {
    this.#progress.set(key, {});
  }

  hear(report: Extract<ProgramEvent, { kind: 'output' | 'result' }>): void {
    const progress = this.#progress.get(report.key);
    if (!progress) return;
    if (report.kind === 'output') return progress.onOutput?.(report.text);
    progress.result = report;
    this.mailbox.ring();
    if (!progress.outlived) return;
    const message = `The call ${progress.outlived} has now ended:\n${elide(textOf(toContent(report.parts)), LATE_CHARS)}`;
    this.mailbox.put({ kind: 'notice', code: 'harness_call_ended', message });
  }

  adopt(callId: string, wish: Wish): void {
    this.#wishes.set(callId, { wish, over: false });
  }

  /** Lets the program do it. Undefined if this process never asked. */
  allow(callId: string): Progress | undefined {
    const known = this.#wishes.get(callId);
    if (known?.wish.by !== 'program') return undefined;
    if (!known.over) known.wish.answer?.(null);
    known.over = true;
    return this.#progress.get(known.wish.key);
  }

  /**
   * Gives the program a result from the log, if it is waiting for one.
   * @returns What the model would not learn from the program, or null if this process never made the call.
   */
  settle({ callId, parts, isError }: CallResult, explainsRefusals: boolean): string | null {
    const known = this.#wishes.get(callId);
    if (!known) return null;
    const { wish, over } = known;
    const text = textOf(toContent(parts));
    known.over = true;
    if (wish.by === 'paddock') return over || wish.answer({ parts, isError }) ? '' : text;
    // All that Paddock adds to a result of the program's is what the proxy refused.
    if (over || !wish.answer) return text.match(/^\[(Blocked from|Network:) .*\]$/gm)?.join('\n') ?? '';
    wish.answer(text);
    return explainsRefusals ? '' : text;
  }

  refuseAll(reason: string): void {
    for (const callId of this.#wishes.keys())
      this.settle({ callId, name: '', parts: words(reason), isError: true }, true);
  }

  forget(): void {
    this.refuseAll('The turn has ended.');
    this.#wishes.clear();
    this.#progress.clear();
  }
}
