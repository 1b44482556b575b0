import type { ServerResponse } from 'node:http';
import type { ContentPart, ToolResult } from '#agent';
import type { ProgramEvent } from '#harnesses';
import type { Outgoing } from '#models';

export type Given = Pick<ToolResult, 'parts' | 'isError'>;

/** A call that waits in the program: for our permission, or for the result of one of Paddock's tools. */
export type Wish = { kind: 'wish'; name: string; input: Record<string, unknown> } & (
  | { by: 'program'; key: string; answer: ((refusal: string | null) => void) | undefined }
  /** `answer` is false if the program has stopped waiting. */
  | { by: 'paddock'; answer(result: Given): boolean }
);

/** A model request that is held back until the loop has checked the budgets. */
export interface Held {
  kind: 'held';
  request: Outgoing;
  bytes: number;
  response: ServerResponse;
}

export type Letter = Wish | Held | Exclude<ProgramEvent, { kind: 'action' | 'output' | 'result' }>;

export const words = (text: string): ContentPart[] => [{ type: 'text', text }];

/** What a program has said and the loop has not taken up, in order. */
export class Mailbox {
  letters: Letter[] = [];
  readonly #waiting = new Set<() => void>();

  put(letter: Letter): void {
    this.letters.push(letter);
    this.ring();
  }

  remove(letter: Letter): void {
    this.letters = this.letters.filter((other) => other !== letter);
  }

  has(...kinds: Letter['kind'][]): boolean {
    return this.letters.some(({ kind }) => kinds.includes(kind));
  }

  /** Has whoever waits look again. */
  ring(): void {
    for (const wake of this.#waiting) wake();
  }

  /** Resolves when anything has changed, or after `ms`, or when `signal` aborts. */
  changed(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#waiting.delete(wake);
        signal?.removeEventListener('abort', wake);
        resolve();
      };
      const timer = setTimeout(wake, signal?.aborted ? 0 : ms);
      this.#waiting.add(wake);
      signal?.addEventListener('abort', wake);
    });
  }
}
