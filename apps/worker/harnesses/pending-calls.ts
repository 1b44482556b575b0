import { toContent, type CallResult } from '#agent';
import type { ProgramEvent } from '#harnesses';
import { elide, textOf } from '#protocol';
import { words, type ToolOutput, type EventQueue, type ToolRequest } from './event-queue.ts';

const LATE_CHARS = 2000;

/** How far one of the program's own actions has got. */
export interface CallProgress {
  result?: ToolOutput;
  onOutput?(text: string): void;
  /** Set if the log has closed the call while it was still running. */
  outlived?: string;
}

/** Matches a harness's calls in the current turn to the calls in the log, and tracks their results. */
export class PendingCalls {
  /** By the call's id in the log. `over` is set once the harness has had its answer. */
  readonly #requests = new Map<string, { request: ToolRequest; over: boolean }>();
  readonly #progress = new Map<string, CallProgress>();

  constructor(private readonly queue: EventQueue) {}

  expect(key: string): void {
    this.#progress.set(key, {});
  }

  onEvent(event: Extract<ProgramEvent, { kind: 'output' | 'result' }>): void {
    const progress = this.#progress.get(event.key);
    if (!progress) return;
    if (event.kind === 'output') return progress.onOutput?.(event.text);
    progress.result = event;
    this.queue.wake();
    if (!progress.outlived) return;
    const message = `The call ${progress.outlived} has now ended:\n${elide(textOf(toContent(event.parts)), LATE_CHARS)}`;
    this.queue.put({ kind: 'notice', code: 'harness_call_ended', message });
  }

  adopt(callId: string, request: ToolRequest): void {
    this.#requests.set(callId, { request, over: false });
  }

  /** Lets the harness run the call. Returns undefined if this process never asked to. */
  allow(callId: string): CallProgress | undefined {
    const known = this.#requests.get(callId);
    if (known?.request.by !== 'program') return undefined;
    if (!known.over) known.request.answer?.(null);
    known.over = true;
    return this.#progress.get(known.request.key);
  }

  /**
   * Gives the program a result from the log, if it is waiting for one.
   * @returns What the model would not learn from the program, or null if this process never made the call.
   */
  settle({ callId, parts, isError }: CallResult, explainsRefusals: boolean): string | null {
    const known = this.#requests.get(callId);
    if (!known) return null;
    const { request, over } = known;
    const text = textOf(toContent(parts));
    known.over = true;
    if (request.by === 'paddock') return over || request.answer({ parts, isError }) ? '' : text;
    // The harness knows the result of a call that it ran itself, except for the notes on what the proxy refused.
    if (over || !request.answer) return text.match(/^\[(Blocked from|Network:) .*\]$/gm)?.join('\n') ?? '';
    request.answer(text);
    return explainsRefusals ? '' : text;
  }

  refuseAll(reason: string): void {
    for (const callId of this.#requests.keys())
      this.settle({ callId, name: '', parts: words(reason), isError: true }, true);
  }

  forget(): void {
    this.refuseAll('The turn has ended.');
    this.#requests.clear();
    this.#progress.clear();
  }
}
