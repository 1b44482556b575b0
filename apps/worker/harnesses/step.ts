import { BYTES_PER_TOKEN, partEventId, type Attempt, type ModelDelta, type ReplyPart, type Usage } from '#agent';
import type { RelayResult } from '#models';
import { elide, shorten, type EventDraft } from '#protocol';
import type { HarnessProcess } from './process.ts';
import type { HeldRequest, HarnessEvent } from './event-queue.ts';

const MAX_PARTS = 200;
const MAX_TEXT_CHARS = 1_000_000;
const MAX_DRAFTS = 20;
const MAX_PLAN_ENTRIES = 100;
const NO_USAGE: Usage = { input: 0, cacheRead: 0, cacheWrite: 0, output: 0 };
/** Bytes per token, to estimate usage that was not reported. Most of a streamed reply is framing. */
const BYTES = { request: BYTES_PER_TOKEN, reply: 40 };

interface StepOptions {
  relay(held: HeldRequest): Promise<RelayResult>;
  onDelta(delta: ModelDelta): void;
  signal: AbortSignal;
}

/**
 * Lets a harness run until it needs the loop: to judge a call, to allow a second model request, or to end the turn.
 * So a step has at most one model request, and the loop checks its budgets and limits before each.
 */
export class HarnessStep {
  readonly #parts: ReplyPart[] = [];
  readonly #drafts: EventDraft[] = [];
  #relaying: Promise<void> | undefined;
  #relayed: RelayResult | undefined;
  #requestBytes = 0;
  #compacted = false;
  #ending: 'paused' | 'end' | 'refusal' | { failure: string } | undefined;

  constructor(
    private readonly harness: HarnessProcess,
    private readonly requestId: string,
    private readonly context: StepOptions,
  ) {}

  async run(): Promise<{ attempt: Attempt; drafts: EventDraft[]; estimated: boolean; compacted: boolean }> {
    const { harness, context } = this;
    const silenceLimitMs = harness.options.settings.PADDOCK_MAX_COMMAND_SECONDS * 1000;
    const over = (): boolean => context.signal.aborted || !!harness.closing || this.#relayed?.kind === 'failed';
    for (let activeAt = performance.now(); !this.#ending && !over();) {
      const event = harness.queue.events[0];
      if (event || (this.#relaying && !this.#relayed)) activeAt = performance.now();
      if (event) this.#take(event);
      else if (performance.now() - activeAt < silenceLimitMs)
        await harness.queue.changed(silenceLimitMs, context.signal);
      else
        void harness.close({
          reason: 'crashed',
          message: `It was silent for ${silenceLimitMs / 1000} s (PADDOCK_MAX_COMMAND_SECONDS).`,
        });
    }
    if (context.signal.aborted) await harness.interrupt({ reason: 'stopped', message: 'Its step was interrupted.' });
    await this.#relaying;
    await harness.closing;
    const estimated = this.#relayed?.kind === 'answered' && !this.#relayed.usage;
    return { attempt: this.#attempt(), drafts: this.#drafts, estimated, compacted: this.#compacted };
  }

  #attempt(): Attempt {
    const relayed = this.#relayed;
    const input = Math.ceil(this.#requestBytes / BYTES.request);
    const usage =
      relayed?.kind === 'answered'
        ? (relayed.usage ?? { ...NO_USAGE, input, output: Math.ceil(relayed.bytes / BYTES.reply) })
        : NO_USAGE;
    const ending = this.#ending;
    // A program that ended its turn and then exited has still said all it had to say.
    const finished = ending === 'end' || ending === 'refusal';
    if (!finished && (this.harness.closing || this.context.signal.aborted)) return { kind: 'aborted', usage };
    if (typeof ending === 'object') return { kind: 'failed', cause: 'misconfigured', message: ending.failure, usage };
    if (relayed?.kind === 'failed' && !ending) return relayed;
    const parts = this.#parts.map((part) =>
      part.type === 'call' ? part : { ...part, text: elide(part.text, MAX_TEXT_CHARS) },
    );
    return { kind: 'replied', parts, stop: ending ?? 'paused', usage };
  }

  #take(event: HarnessEvent): void {
    const { harness } = this;
    if (event.kind === 'model_request' && this.#relaying) return void (this.#ending = 'paused');
    harness.queue.events.shift();
    switch (event.kind) {
      case 'text':
      case 'reasoning':
        return this.#addText(event);
      case 'model_request':
        return void (this.#relaying = this.#relay(event));
      case 'tool_request': {
        const { name, input } = event;
        harness.calls.adopt(partEventId(this.requestId, this.#parts.length), event);
        this.#parts.push({ type: 'call', name, input, ...(!event.answer && { unasked: true }) });
        return void (this.#ending = 'paused');
      }
      case 'plan': {
        const entries = event.entries
          .slice(0, MAX_PLAN_ENTRIES)
          .map((entry) => ({ ...entry, text: shorten(entry.text, 1000) }));
        return this.#addDraft({ type: 'plan.updated', entries });
      }
      case 'notice':
        return this.#addDraft({ type: 'notice', code: event.code, message: shorten(event.message, 4000) });
      case 'compacted':
        return void (this.#compacted = true);
      case 'failed':
        this.#ending = {
          failure: `The harness ${harness.options.installed.name} failed: ${elide(event.message, 4000)}`,
        };
        return harness.endTurn();
      case 'end':
        this.#ending = event.stop;
        return harness.endTurn();
    }
  }

  async #relay(held: HeldRequest): Promise<void> {
    const { queue } = this.harness;
    this.#requestBytes = held.bytes;
    this.#relayed = await this.context.relay(held);
    this.#checkTools();
    // The loop's own retries decide when it is sent again.
    if (this.#relayed.kind === 'failed' && !held.response.closed) queue.events.unshift(held);
    queue.wake();
  }

  #checkTools(): void {
    const { toolsUnseen, options } = this.harness;
    if (!toolsUnseen || options.config.tools.length === 0) return;
    this.harness.toolsUnseen = false;
    const names = shorten(options.config.tools.map(({ name }) => name).join(', '), 500);
    const message = `The harness ${options.installed.name} has not connected to Paddock's MCP server, so it lacks these tools: ${names}. Gemini CLI does not connect in a workspace that has a .gemini folder or an untrusted repository.`;
    this.#addDraft({ type: 'notice', code: 'harness_mcp_failed', message });
  }

  #addText({ kind, text, startsMessage }: Extract<HarnessEvent, { kind: 'text' | 'reasoning' }>): void {
    const parts = this.#parts;
    if (parts.length < MAX_PARTS && (startsMessage || parts.at(-1)?.type !== kind))
      parts.push({ type: kind, text: '' });
    const index = parts.findLastIndex(({ type }) => type === kind);
    const part = parts[index];
    if (!part || part.type === 'call') return;
    part.text += text;
    this.context.onDelta({ kind, part: index, text });
  }

  #addDraft(draft: EventDraft): void {
    this.#drafts.push(draft);
    if (this.#drafts.length > MAX_DRAFTS) this.#drafts.shift();
  }
}
