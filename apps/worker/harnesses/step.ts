import {
  BYTES_PER_TOKEN,
  partEventId,
  type Attempt,
  type ModelDelta,
  type Outcome,
  type ReplyPart,
  type RequestEffect,
  type Usage,
} from '#agent';
import type { Relayed } from '#models';
import { elide, shorten, type Draft } from '#protocol';
import type { Guest } from './guest.ts';
import type { Held, Letter } from './mailbox.ts';

const MAX_PARTS = 200;
const MAX_TEXT_CHARS = 1_000_000;
const MAX_REMARKS = 20;
const MAX_PLAN_ENTRIES = 100;
const NOTHING: Usage = { input: 0, cacheRead: 0, cacheWrite: 0, output: 0 };
/** For a reply whose usage was not reported. Most of a stream's bytes are its framing. */
const BYTES = { request: BYTES_PER_TOKEN, reply: 40 };

export interface StepContext {
  relay(held: Held): Promise<Relayed>;
  onDelta(delta: ModelDelta): void;
  signal: AbortSignal;
}

export type Stepped = Pick<Extract<Outcome, { kind: 'request' }>, 'attempt' | 'drafts' | 'guessed'> & {
  compacted: boolean;
};

/**
 * Lets a program go on until it wants something of the loop: a call judged, a second model request, or the end of its
 * turn. So a step holds one model request at most, and the loop's budgets and limits come before each.
 */
export class Step {
  readonly #parts: ReplyPart[] = [];
  readonly #drafts: Draft[] = [];
  #relaying: Promise<void> | undefined;
  #relayed: Relayed | undefined;
  #requestBytes = 0;
  #compacted = false;
  #ending: 'paused' | 'end' | 'refusal' | { failure: string } | undefined;

  constructor(
    private readonly guest: Guest,
    private readonly effect: RequestEffect,
    private readonly context: StepContext,
  ) {}

  async run(): Promise<Stepped> {
    const { guest, context } = this;
    const patienceMs = guest.lodging.settings.PADDOCK_MAX_COMMAND_SECONDS * 1000;
    const over = (): boolean => context.signal.aborted || !!guest.closing || this.#relayed?.kind === 'failed';
    for (let heardAt = performance.now(); !this.#ending && !over();) {
      const letter = guest.mailbox.letters[0];
      if (letter || (this.#relaying && !this.#relayed)) heardAt = performance.now();
      if (letter) this.#take(letter);
      else if (performance.now() - heardAt < patienceMs) await guest.mailbox.changed(patienceMs, context.signal);
      else
        void guest.close({
          reason: 'crashed',
          message: `It was silent for ${patienceMs / 1000} s (PADDOCK_MAX_COMMAND_SECONDS).`,
        });
    }
    if (context.signal.aborted) await guest.interrupt({ reason: 'stopped', message: 'Its step was interrupted.' });
    await this.#relaying;
    await guest.closing;
    const guessed = this.#relayed?.kind === 'answered' && !this.#relayed.usage;
    return { attempt: this.#attempt(), drafts: this.#drafts, guessed, compacted: this.#compacted };
  }

  #attempt(): Attempt {
    const relayed = this.#relayed;
    const input = Math.ceil(this.#requestBytes / BYTES.request);
    const usage =
      relayed?.kind === 'answered'
        ? (relayed.usage ?? { ...NOTHING, input, output: Math.ceil(relayed.bytes / BYTES.reply) })
        : NOTHING;
    const ending = this.#ending;
    // A program that ended its turn and then exited has still said all it had to say.
    const finished = ending === 'end' || ending === 'refusal';
    if (!finished && (this.guest.closing || this.context.signal.aborted)) return { kind: 'aborted', usage };
    if (typeof ending === 'object') return { kind: 'failed', cause: 'misconfigured', message: ending.failure, usage };
    if (relayed?.kind === 'failed' && !ending) return relayed;
    const parts = this.#parts.map((part) =>
      part.type === 'call' ? part : { ...part, text: elide(part.text, MAX_TEXT_CHARS) },
    );
    return { kind: 'replied', parts, stop: ending ?? 'paused', usage };
  }

  #take(letter: Letter): void {
    const { guest } = this;
    if (letter.kind === 'held' && this.#relaying) return void (this.#ending = 'paused');
    guest.mailbox.letters.shift();
    switch (letter.kind) {
      case 'text':
      case 'reasoning':
        return this.#say(letter);
      case 'held':
        return void (this.#relaying = this.#relay(letter));
      case 'wish': {
        const { name, input } = letter;
        guest.calls.adopt(partEventId(this.effect.id, this.#parts.length), letter);
        this.#parts.push({ type: 'call', name, input, ...(!letter.answer && { unasked: true }) });
        return void (this.#ending = 'paused');
      }
      case 'plan': {
        const entries = letter.entries
          .slice(0, MAX_PLAN_ENTRIES)
          .map((entry) => ({ ...entry, text: shorten(entry.text, 1000) }));
        return this.#remark({ type: 'plan.updated', entries });
      }
      case 'notice':
        return this.#remark({ type: 'notice', code: letter.code, message: shorten(letter.message, 4000) });
      case 'compacted':
        return void (this.#compacted = true);
      case 'failed':
        this.#ending = {
          failure: `The harness ${guest.lodging.installed.name} failed: ${elide(letter.message, 4000)}`,
        };
        return guest.endTurn();
      case 'end':
        this.#ending = letter.stop;
        return guest.endTurn();
    }
  }

  async #relay(held: Held): Promise<void> {
    const { mailbox } = this.guest;
    this.#requestBytes = held.bytes;
    this.#relayed = await this.context.relay(held);
    this.#checkTools();
    // The loop's own retries decide when it is sent again.
    if (this.#relayed.kind === 'failed' && !held.response.closed) mailbox.letters.unshift(held);
    mailbox.ring();
  }

  #checkTools(): void {
    const { toolsUnseen, lodging } = this.guest;
    if (!toolsUnseen || lodging.brief.tools.length === 0) return;
    this.guest.toolsUnseen = false;
    const names = shorten(lodging.brief.tools.map(({ name }) => name).join(', '), 500);
    const message = `The harness ${lodging.installed.name} has not connected to Paddock's MCP server, so it lacks these tools: ${names}. Gemini CLI does not connect in a workspace that has a .gemini folder or an untrusted repository.`;
    this.#remark({ type: 'notice', code: 'harness_mcp_failed', message });
  }

  #say({ kind, text, startsMessage }: Extract<Letter, { kind: 'text' | 'reasoning' }>): void {
    const parts = this.#parts;
    if (parts.length < MAX_PARTS && (startsMessage || parts.at(-1)?.type !== kind))
      parts.push({ type: kind, text: '' });
    const index = parts.findLastIndex(({ type }) => type === kind);
    const part = parts[index];
    if (!part || part.type === 'call') return;
    part.text += text;
    this.context.onDelta({ kind, part: index, text });
  }

  #remark(draft: Draft): void {
    this.#drafts.push(draft);
    if (this.#drafts.length > MAX_REMARKS) this.#drafts.shift();
  }
}
