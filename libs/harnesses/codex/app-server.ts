import type { ContentPart } from '#agent';
import { messageOf, shorten } from '#protocol';
import { WORKSPACE } from '#sandbox';
import { object, string, type JsonObject } from '../base/json.ts';
import { withArgs } from '../base/program.ts';
import { declined, type Conversation, type ConversationOptions, type HarnessProtocol } from '../base/protocol.ts';
import { otherTool, type ToolUse } from '../base/tools.ts';
import { planOf, resultOf, toolUseOf } from './items.ts';
import { RpcError, Rpc } from './rpc.ts';
import { codexLaunch } from './settings.ts';

/**
 * Codex's own sandbox cannot start inside Paddock's, and under any other approval policy Codex writes files without
 * asking. A resumed thread forgets both settings, so each turn sends them.
 */
const TURN_POLICY = {
  approvalPolicy: 'untrusted',
  approvalsReviewer: 'user',
  sandboxPolicy: { type: 'externalSandbox', networkAccess: 'restricted' },
};

const REFUSALS: Record<string, [what: string, answer: object]> = {
  'item/tool/requestUserInput': ['question for the user', { answers: {} }],
  'mcpServer/elicitation/request': ['request for input', { action: 'decline', content: null, _meta: null }],
};

/** Never `acceptForSession` or an amendment, which would be a grant that the tenant cannot see. */
const decision = (allowed: boolean) => ({ decision: allowed ? 'accept' : 'decline' });

const inputOf = (parts: ContentPart[]) =>
  parts.map((part) =>
    part.type === 'text'
      ? { type: 'text', text: part.text, text_elements: [] }
      : { type: 'image', url: `data:${part.mediaType};base64,${part.data}` },
  );

class CodexThread implements Conversation {
  thread: string | null = null;
  readonly takesImages = true;
  readonly #rpc: Rpc;
  /** The id of the turn that is running or starting. Null if the turn could not start. */
  #turnId: Promise<string | null> = Promise.resolve(null);
  /**
   * Settles when Codex has answered every steering message. One that missed its turn starts another turn, and only
   * that one's completion counts as the end.
   */
  #steering: Promise<unknown> = Promise.resolve();
  /** True from a prompt until Codex says that the turn is complete. */
  #running = false;
  readonly #startedItems = new Map<string, JsonObject>();
  readonly #asked = new Set<string>();
  readonly #streamed = new Set<string>();

  constructor(private readonly options: ConversationOptions) {
    this.#rpc = new Rpc(options.start, withArgs(codexLaunch(options), ['app-server']), {
      onNotification: (...frame) => this.#onNotification(...frame),
      onRequest: (...frame) => this.#onRequest(...frame),
    });
  }

  async open(): Promise<this> {
    const { thread: threadId, instructions } = this.options;
    await this.#rpc.call('initialize', { clientInfo: { name: 'paddock', version: '1' }, capabilities: null });
    this.#rpc.notify('initialized');
    const settings = { cwd: WORKSPACE, model: this.options.model.id, developerInstructions: instructions };
    const resumed =
      threadId &&
      (await this.#rpc.call('thread/resume', { threadId, excludeTurns: true, ...settings }).catch((error: unknown) => {
        if (!(error instanceof RpcError && /no rollout|not found|invalid|failed to (load|read)/i.test(error.message)))
          throw error;
      }));
    const { thread } = resumed || (await this.#rpc.call('thread/start', settings));
    this.thread = string(object(thread)['id']);
    return this;
  }

  prompt(parts: ContentPart[]): void {
    this.#running = true;
    this.#turnId = this.#rpc.call('turn/start', { threadId: this.thread, input: inputOf(parts), ...TURN_POLICY }).then(
      ({ turn }) => string(object(turn)['id']),
      (error: unknown) => {
        this.options.emit({ kind: 'failed', message: messageOf(error) });
        return null;
      },
    );
  }

  steer(parts: ContentPart[]): void {
    this.#steering = this.#steering
      .then(() => this.#turnId)
      .then((expectedTurnId) =>
        this.#rpc.call('turn/steer', { threadId: this.thread, input: inputOf(parts), expectedTurnId }),
      )
      .catch(() => this.prompt(parts));
  }

  interrupt(): void {
    this.#turnId
      .then((turnId) => this.#rpc.call('turn/interrupt', { threadId: this.thread, turnId }))
      .catch(() => undefined);
  }

  #onNotification(method: string, params: JsonObject): void {
    const { emit } = this.options;
    const { itemId, delta, threadId } = params;
    if (threadId && threadId !== this.thread && !method.startsWith('item/')) return;
    switch (method) {
      case 'item/agentMessage/delta':
        return this.#emitText('text', string(itemId), string(delta));
      case 'item/reasoning/summaryTextDelta':
      case 'item/reasoning/textDelta':
        return this.#emitText('reasoning', `${string(itemId)} ${Number(params['summaryIndex'])}`, string(delta));
      case 'item/commandExecution/outputDelta':
        return emit({ kind: 'output', key: string(itemId), text: string(delta) });
      case 'item/started':
        return void this.#startedItems.set(string(object(params['item'])['id']), object(params['item']));
      case 'item/completed':
        return this.#onItemCompleted(object(params['item']));
      case 'turn/plan/updated':
        return emit({ kind: 'plan', entries: planOf(params['plan']) });
      case 'turn/started':
        return void (this.#running = true);
      case 'turn/completed':
        this.#running = false;
        return void this.#onTurnCompleted(object(params['turn']));
      default:
    }
  }

  #emitText(kind: 'text' | 'reasoning', key: string, text: string): void {
    this.options.emit({ kind, text, startsMessage: !this.#streamed.has(key) });
    this.#streamed.add(key);
  }

  #onItemCompleted(item: JsonObject): void {
    const { emit } = this.options;
    const key = string(item['id']);
    this.#startedItems.delete(key);
    if (item['type'] === 'agentMessage' && !this.#streamed.has(key)) this.#emitText('text', key, string(item['text']));
    if (item['type'] === 'contextCompaction') emit({ kind: 'compacted' });
    const use = toolUseOf(item);
    if (!use) return;
    if (!this.#asked.delete(key)) emit({ kind: 'action', action: { key, ...use } });
    emit(resultOf(item));
  }

  async #onTurnCompleted({ id, status, error }: JsonObject): Promise<void> {
    await this.#steering;
    if ((await this.#turnId) !== id) return;
    this.#streamed.clear();
    const message = string(object(error)['message']) || 'It gave no reason.';
    this.options.emit(status === 'failed' ? { kind: 'failed', message } : { kind: 'end', stop: 'end' });
  }

  #onRequest(method: string, params: JsonObject, answer: (result: object) => void): boolean {
    const { itemId, command, cwd, kind = 'command', permissions, reason } = params;
    const key = string(itemId);
    switch (method) {
      case 'item/commandExecution/requestApproval':
        if (kind === 'command') this.#ask(key, toolUseOf({ type: 'commandExecution', command, cwd }), answer, decision);
        else this.#askWithoutItem(otherTool(string(kind), { command, cwd, reason }), answer, decision);
        return true;
      case 'item/fileChange/requestApproval':
        this.#ask(key, toolUseOf({ ...this.#startedItems.get(key) }), answer, decision);
        return true;
      case 'item/permissions/requestApproval':
        this.#askWithoutItem(otherTool('permissions', { permissions, reason }), answer, (allowed) => ({
          permissions: allowed ? permissions : {},
          scope: 'turn',
        }));
        return true;
      default: {
        const [what, refusal] = Object.hasOwn(REFUSALS, method) ? (REFUSALS[method] ?? []) : [];
        this.options.emit(declined(what ?? `request ${JSON.stringify(shorten(method, 100))}`));
        if (refusal) answer(refusal);
        return refusal !== undefined;
      }
    }
  }

  #ask(
    key: string,
    use: ToolUse | null,
    answer: (result: object) => void,
    formatAnswer: (allowed: boolean) => object,
  ): void {
    this.#asked.add(key);
    if (!this.#running) return answer(formatAnswer(false));
    if (use && key) {
      const action = { key, ...use };
      return this.options.emit({ kind: 'action', action, answer: (refusal) => answer(formatAnswer(refusal === null)) });
    }
    this.options.emit(declined('request for approval, which did not say what it was for'));
    answer(formatAnswer(false));
  }

  /** Asks about a request that has no item. Codex sends no result for it, so the answer also emits one. */
  #askWithoutItem(use: ToolUse, answer: (result: object) => void, formatAnswer: (allowed: boolean) => object): void {
    const key = crypto.randomUUID();
    const answerAndEnd = (result: object): void => {
      answer(result);
      this.#asked.delete(key);
      this.options.emit(resultOf({ id: key }));
    };
    this.#ask(key, use, answerAndEnd, formatAnswer);
  }
}

export const codexAppServer: HarnessProtocol = {
  name: 'codex-app-server',
  steers: true,
  explainsRefusals: false,
  open: (options) => new CodexThread(options).open(),
};
