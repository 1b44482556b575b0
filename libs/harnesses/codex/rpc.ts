import { object, string, type JsonObject } from '../base/json.ts';
import type { ProgramLaunch, AgentProgram } from '../base/program.ts';
import type { ConversationOptions } from '../base/protocol.ts';

const METHOD_NOT_FOUND = -32_601;

export interface RpcHandlers {
  onNotification(method: string, params: JsonObject): void;
  /** Returns false if the method is not served. */
  onRequest(method: string, params: JsonObject, answer: (result: object) => void): boolean;
}

/** The program answered with an error. A timeout or an exit is a plain Error. */
export class RpcError extends Error {}

/** JSON-RPC as Codex speaks it, without the `jsonrpc` field. Every request gets an answer. */
export class Rpc {
  readonly #program: AgentProgram;
  #lastId = 0;

  constructor(start: ConversationOptions['start'], launch: ProgramLaunch, handlers: RpcHandlers) {
    this.#program = start(launch, (given) => {
      const frame = object(given);
      const { id } = frame;
      const method = string(frame['method']);
      const params = object(frame['params']);
      if (!method) return this.#program.resolveRequest(id, frame);
      if (id === undefined) return handlers.onNotification(method, params);
      if (!handlers.onRequest(method, params, (result) => this.#program.send({ id, result })))
        this.#program.send({ id, error: { code: METHOD_NOT_FOUND, message: 'Paddock does not serve this request.' } });
    });
  }

  async call(method: string, params: object): Promise<JsonObject> {
    const id = ++this.#lastId;
    const { result, error } = await this.#program.request(method, id, { id, method, params });
    if (error) throw new RpcError(`It refused ${method}: ${string(object(error)['message'])}`);
    return object(result);
  }

  notify(method: string): void {
    this.#program.send({ method });
  }
}
