import type { ContentPart } from '#agent';
import { messageOf, shorten } from '#protocol';
import { WORKSPACE } from '#sandbox';
import { declined, type Conversation, type Opening, type Protocol } from '../harness.ts';
import { object, string, type Json } from '../json.ts';
import { otherTool, type Use } from '../tools.ts';
import { planOf, resultOf, useOf } from './items.ts';
import { Rejected, Rpc } from './rpc.ts';
import { codexLaunch } from './settings.ts';

/** Codex's own sandbox cannot start inside ours, and under any other approval policy it writes unasked. A resume forgets both. */
const CONDUCT = {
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
  /** Of the turn that is running or starting. Null if it could not start. */
  #turnId: Promise<string | null> = Promise.resolve(null);
  /** Steers whose fate is not known. One that missed its turn starts another, and the end of the first is then no end. */
  #steering: Promise<unknown> = Promise.resolve();
  /** From a prompt until Codex says that the turn is complete. */
  #running = false;
  readonly #begun = new Map<string, Json>();
  readonly #asked = new Set<string>();
  readonly #streamed = new Set<string>();

  constructor(private readonly opening: Opening) {
    const launch = codexLaunch(opening);
    this.#rpc = new Rpc(
      opening.start,
      { ...launch, args: ['app-server', ...launch.args] },
      { notified: (...frame) => this.#notified(...frame), requested: (...frame) => this.#requested(...frame) },
    );
  }

  async open(): Promise<this> {
    const { thread: threadId, instructions } = this.opening;
    await this.#rpc.call('initialize', { clientInfo: { name: 'paddock', version: '1' }, capabilities: null });
    this.#rpc.notify('initialized');
    const settings = { cwd: WORKSPACE, model: this.opening.model.id, developerInstructions: instructions };
    const resumed =
      threadId &&
      (await this.#rpc.call('thread/resume', { threadId, excludeTurns: true, ...settings }).catch((error: unknown) => {
        if (!(error instanceof Rejected && /no rollout|not found|invalid|failed to (load|read)/i.test(error.message)))
          throw error;
      }));
    const { thread } = resumed || (await this.#rpc.call('thread/start', settings));
    this.thread = string(object(thread)['id']);
    return this;
  }

  prompt(parts: ContentPart[]): void {
    this.#running = true;
    this.#turnId = this.#rpc.call('turn/start', { threadId: this.thread, input: inputOf(parts), ...CONDUCT }).then(
      ({ turn }) => string(object(turn)['id']),
      (error: unknown) => {
        this.opening.report({ kind: 'failed', message: messageOf(error) });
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
    // Whoever interrupts kills the program if no end follows.
    this.#turnId
      .then((turnId) => this.#rpc.call('turn/interrupt', { threadId: this.thread, turnId }))
      .catch(() => undefined);
  }

  #notified(method: string, params: Json): void {
    const { report } = this.opening;
    const { itemId, delta, threadId } = params;
    if (threadId && threadId !== this.thread && !method.startsWith('item/')) return;
    switch (method) {
      case 'item/agentMessage/delta':
        return this.#say('text', string(itemId), string(delta));
      case 'item/reasoning/summaryTextDelta':
      case 'item/reasoning/textDelta':
        return this.#say('reasoning', `${string(itemId)} ${Number(params['summaryIndex'])}`, string(delta));
      case 'item/commandExecution/outputDelta':
        return report({ kind: 'output', key: string(itemId), text: string(delta) });
      case 'item/started':
        return void this.#begun.set(string(object(params['item'])['id']), object(params['item']));
      case 'item/completed':
        return this.#completed(object(params['item']));
      case 'turn/plan/updated':
        return report({ kind: 'plan', entries: planOf(params['plan']) });
      case 'turn/started':
        return void (this.#running = true);
      case 'turn/completed':
        this.#running = false;
        return void this.#ended(object(params['turn']));
      default:
    }
  }

  #say(kind: 'text' | 'reasoning', key: string, text: string): void {
    this.opening.report({ kind, text, fresh: !this.#streamed.has(key) });
    this.#streamed.add(key);
  }

  #completed(item: Json): void {
    const { report } = this.opening;
    const key = string(item['id']);
    this.#begun.delete(key);
    if (item['type'] === 'agentMessage' && !this.#streamed.has(key)) this.#say('text', key, string(item['text']));
    if (item['type'] === 'contextCompaction') report({ kind: 'compacted' });
    const use = useOf(item);
    if (!use) return;
    if (!this.#asked.delete(key)) report({ kind: 'action', action: { key, ...use } });
    report(resultOf(item));
  }

  async #ended({ id, status, error }: Json): Promise<void> {
    await this.#steering;
    if ((await this.#turnId) !== id) return;
    this.#streamed.clear();
    const message = string(object(error)['message']) || 'It gave no reason.';
    this.opening.report(status === 'failed' ? { kind: 'failed', message } : { kind: 'end', stop: 'end' });
  }

  #requested(method: string, params: Json, answer: (result: object) => void): boolean {
    const { itemId, command, cwd, kind = 'command', permissions, reason } = params;
    const key = string(itemId);
    switch (method) {
      case 'item/commandExecution/requestApproval':
        if (kind === 'command') this.#ask(key, useOf({ type: 'commandExecution', command, cwd }), answer, decision);
        else this.#askAside(otherTool(string(kind), { command, cwd, reason }), answer, decision);
        return true;
      case 'item/fileChange/requestApproval':
        this.#ask(key, useOf({ ...this.#begun.get(key) }), answer, decision);
        return true;
      case 'item/permissions/requestApproval':
        this.#askAside(otherTool('permissions', { permissions, reason }), answer, (allowed) => ({
          permissions: allowed ? permissions : {},
          scope: 'turn',
        }));
        return true;
      default: {
        const [what, refusal] = Object.hasOwn(REFUSALS, method) ? (REFUSALS[method] ?? []) : [];
        this.opening.report(declined(what ?? `request ${JSON.stringify(shorten(method, 100))}`));
        if (refusal) answer(refusal);
        return refusal !== undefined;
      }
    }
  }

  #ask(key: string, use: Use | null, answer: (result: object) => void, worded: (allowed: boolean) => object): void {
    this.#asked.add(key);
    if (!this.#running) return answer(worded(false));
    if (use && key) {
      const action = { key, ...use };
      return this.opening.report({ kind: 'action', action, answer: (refusal) => answer(worded(refusal === null)) });
    }
    this.opening.report(declined('request for approval, which did not say what it was for'));
    answer(worded(false));
  }

  /** For a question that has no item of its own, and so no result but the answer. */
  #askAside(use: Use, answer: (result: object) => void, worded: (allowed: boolean) => object): void {
    const key = crypto.randomUUID();
    const answerAndEnd = (result: object): void => {
      answer(result);
      this.#asked.delete(key);
      this.opening.report(resultOf({ id: key }));
    };
    this.#ask(key, use, answerAndEnd, worded);
  }
}

export const codexAppServer: Protocol = {
  name: 'codex-app-server',
  steers: true,
  explainsRefusals: false,
  open: (opening) => new CodexThread(opening).open(),
};
