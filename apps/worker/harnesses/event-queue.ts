import type { ServerResponse } from 'node:http';
import type { ContentPart, ToolResult } from '#agent';
import type { ProgramEvent } from '#harnesses';
import type { RelayRequest } from '#models';

export type ToolOutput = Pick<ToolResult, 'parts' | 'isError'>;

/** A call for which the harness waits: either for permission to run it itself, or for Paddock to run it. */
export type ToolRequest = { kind: 'tool_request'; name: string; input: Record<string, unknown> } & (
  | { by: 'program'; key: string; answer: ((refusal: string | null) => void) | undefined }
  /** `answer` is false if the program has stopped waiting. */
  | { by: 'paddock'; answer(result: ToolOutput): boolean }
);

/** A model request that is held back until the loop has checked the budgets. */
export interface HeldRequest {
  kind: 'model_request';
  request: RelayRequest;
  bytes: number;
  response: ServerResponse;
}

export type HarnessEvent = ToolRequest | HeldRequest | Exclude<ProgramEvent, { kind: 'action' | 'output' | 'result' }>;

export const words = (text: string): ContentPart[] => [{ type: 'text', text }];

/** The events of a harness process that the loop has not taken up yet, in order. */
export class EventQueue {
  events: HarnessEvent[] = [];
  readonly #waiting = new Set<() => void>();

  put(event: HarnessEvent): void {
    this.events.push(event);
    this.wake();
  }

  remove(event: HarnessEvent): void {
    this.events = this.events.filter((other) => other !== event);
  }

  has(...kinds: HarnessEvent['kind'][]): boolean {
    return this.events.some(({ kind }) => kinds.includes(kind));
  }

  /** Resolves every pending `changed`. */
  wake(): void {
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
