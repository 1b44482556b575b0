import type { Opening } from '../harness.ts';
import { object, string, type Json } from '../json.ts';
import type { Launch, Program } from '../program.ts';

const METHOD_NOT_FOUND = -32_601;

export interface Handlers {
  notified(method: string, params: Json): void;
  /** False if it will not answer. */
  requested(method: string, params: Json, answer: (result: object) => void): boolean;
}

/** The program answered with an error, as against not answering. */
export class Rejected extends Error {}

/** JSON-RPC as Codex speaks it, without the `jsonrpc` field. Every request gets an answer. */
export class Rpc {
  readonly #program: Program;
  readonly #waiting = new Map<unknown, (frame: Json) => void>();
  #lastId = 0;

  constructor(start: Opening['start'], launch: Launch, handlers: Handlers) {
    this.#program = start(launch, (given) => {
      const frame = object(given);
      const { id } = frame;
      const method = string(frame['method']);
      const params = object(frame['params']);
      if (!method) return this.#waiting.get(id)?.(frame);
      if (id === undefined) return handlers.notified(method, params);
      if (!handlers.requested(method, params, (result) => this.#program.send({ id, result })))
        this.#program.send({ id, error: { code: METHOD_NOT_FOUND, message: 'Paddock does not serve this request.' } });
    });
  }

  async call(method: string, params: object): Promise<Json> {
    const id = ++this.#lastId;
    const answer = new Promise<Json>((resolve) => this.#waiting.set(id, resolve));
    this.#program.send({ id, method, params });
    const { result, error } = await this.#program.control(method, answer).finally(() => this.#waiting.delete(id));
    if (error) throw new Rejected(`It refused ${method}: ${string(object(error)['message'])}`);
    return object(result);
  }

  notify(method: string): void {
    this.#program.send({ method });
  }
}
