import type { LanguageModelV3StreamPart, SharedV3ProviderMetadata } from '@ai-sdk/provider';
import type { ModelDelta, ReplyPart, ToolSpec, Usage } from '#agent';
import { at, head, isObject, nestsDeeperThan, parseJson } from '#protocol';
import type { Dialect } from './dialects/dialect.ts';
import { ProviderError, toProviderError } from './providers/errors.ts';
import { wireName } from './prompt/prompt.ts';
import { stopOf, type ReplyStop } from './stop.ts';
import { usageOf } from './providers/usage.ts';

const MAX_REPLY_CHARS = 2_000_000;
const MAX_PARTS = 1000;
const MAX_NAME_CHARS = 256;
const MAX_INPUT_DEPTH = 64;
const MAX_COST_USD = 10_000;

/** A part of the reply that is still arriving. For a tool call, `text` holds the arguments. */
interface OpenPart {
  type: ReplyPart['type'];
  name: string;
  text: string;
  metadata?: SharedV3ProviderMetadata;
  /** The part's position in the reply. A text part gets one only once it is not empty. */
  index?: number;
}

/** Builds a reply from a stream's events. */
export class ReplyBuilder {
  usage: Usage | null = null;
  /** Null until the provider has properly ended the stream. */
  ending: ReplyStop | null = null;
  /** What the provider says that it charged. */
  costUsd: number | undefined;
  readonly #drafts: OpenPart[] = [];
  readonly #open = new Map<string, OpenPart>();
  readonly #eventTypes = new Set<unknown>();
  #chars = 0;

  constructor(
    private readonly dialect: Dialect,
    private readonly onDelta: (delta: ModelDelta) => void,
  ) {}

  /** Throws if the stream reports an error or grows too large. */
  take(event: LanguageModelV3StreamPart): void {
    switch (event.type) {
      case 'raw':
        // Some SDKs ignore an error in a stream, and some keep only its message.
        if (isObject(at(event.rawValue, 'error'))) throw toProviderError(event.rawValue);
        this.#eventTypes.add(at(event.rawValue, 'type'));
        this.usage ??= this.dialect.earlyUsage?.(event.rawValue) ?? null;
        return;
      case 'text-start':
      case 'text-delta':
      case 'text-end':
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end': {
        const kind = event.type.startsWith('text') ? 'text' : 'reasoning';
        const draft = this.#draft(kind, event.id, event.type.endsWith('start'));
        const text = 'delta' in event ? event.delta : '';
        this.#extend(draft, text, event.providerMetadata);
        if (text) this.onDelta({ kind, part: this.#place(draft), text });
        else if (kind === 'reasoning' && draft.metadata) this.#place(draft);
        return;
      }
      case 'tool-input-start':
        this.#place(Object.assign(this.#draft('call', event.id, true), { name: event.toolName }));
        return;
      case 'tool-input-delta':
        this.#extend(this.#draft('call', event.id), event.delta);
        return;
      case 'tool-call': {
        const draft = this.#draft('call', event.toolCallId);
        draft.name = event.toolName;
        // For a call whose arguments never came, one SDK makes up `{}`.
        this.#extend(draft, draft.text || event.input === '{}' ? '' : event.input, event.providerMetadata);
        this.#place(draft);
        return;
      }
      case 'finish':
        return this.#finish(event);
      case 'error':
        throw toProviderError(event.error);
      default:
    }
  }

  parts(tools: readonly ToolSpec[]): ReplyPart[] {
    return this.#drafts.map(({ type, name, text, metadata }, index) => {
      const opaque = metadata && { opaque: metadata };
      if (type !== 'call') return { type, text, ...opaque };
      const cut = this.ending?.stop === 'length' && index === this.#drafts.length - 1;
      const ownName = tools.find((tool) => wireName(tool.name) === name)?.name ?? head(name, MAX_NAME_CHARS);
      const input = /\S/.test(text) || cut ? parseJson(text) : {};
      if (isObject(input) && !nestsDeeperThan(input, MAX_INPUT_DEPTH)) return { type, name: ownName, input, ...opaque };
      return { type, name: ownName, input: {}, broken: cut ? 'cut_off' : 'malformed', ...opaque };
    });
  }

  #finish({ usage, finishReason, providerMetadata }: Extract<LanguageModelV3StreamPart, { type: 'finish' }>): void {
    const { noCache: input, cacheRead, cacheWrite } = usage.inputTokens;
    const counted =
      this.dialect.finalUsage?.(usage.raw) ??
      usageOf({ input, cacheRead, cacheWrite, output: usage.outputTokens.total });
    this.usage = counted ?? this.usage;
    const cost = at(usage.raw, 'cost');
    // If the user brings their own key for the upstream provider, OpenRouter reports only its own fee.
    if (typeof cost === 'number' && cost >= 0 && cost < MAX_COST_USD && !at(usage.raw, 'is_byok')) this.costUsd = cost;
    if (!(this.dialect.ended?.(finishReason, this.#eventTypes) ?? finishReason.raw)) return;
    this.ending = stopOf(finishReason, providerMetadata);

    const metadata = this.dialect.replyMetadata?.(providerMetadata);
    const first = this.#drafts.find(({ type, text }) => type !== 'text' || /\S/.test(text));
    if (metadata && first) this.#extend(first, '', metadata);
  }

  /** Providers reuse ids within a reply, so a start event always begins a new part. */
  #draft(type: OpenPart['type'], id: string, starts = false): OpenPart {
    const key = `${type} ${id}`;
    const draft = (starts ? undefined : this.#open.get(key)) ?? { type, name: '', text: '' };
    this.#open.set(key, draft);
    return draft;
  }

  #extend(draft: OpenPart, text: string, metadata?: SharedV3ProviderMetadata): void {
    draft.text += text;
    this.#chars += text.length;
    if (this.#chars > MAX_REPLY_CHARS)
      throw new ProviderError('unavailable', `its reply grew past ${MAX_REPLY_CHARS} characters`);
    for (const [provider, fields] of Object.entries(metadata ?? {})) {
      draft.metadata = { ...draft.metadata, [provider]: { ...draft.metadata?.[provider], ...fields } };
    }
  }

  #place(draft: OpenPart): number {
    draft.index ??= this.#drafts.push(draft) - 1;
    if (draft.index >= MAX_PARTS) throw new ProviderError('unavailable', `its reply grew past ${MAX_PARTS} parts`);
    return draft.index;
  }
}
