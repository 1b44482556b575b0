// Fitting a conversation into a model's context window.
import { elide } from '#protocol';
import type { Ending } from './ending.ts';
import { contentOf, mapContent, paired, text, withhold } from './history.ts';
import type { AssistantPart, ContentPart, Message, ModelInfo, ModelRequest } from './model.ts';
import { offeredTools } from './offer.ts';
import { SUMMARY_PROMPT, systemPrompt } from './prompt.ts';
import type { InTurn, State } from './state.ts';
import type { RequestEffect, World } from './world.ts';

/** The estimate, wherever no provider has counted. */
export const BYTES_PER_TOKEN = 4;
const IMAGE_TOKENS = 1600;
const MESSAGE_TOKENS = 8;
const LEAST_USEFUL_TOKENS = 200;

/** Shares of the room for history. A summary and the longest tail fit together, so a compaction always regains room. */
const SHARE = { message: 0.7, results: 0.5, summary: 0.15, tail: 0.25, lastExchange: 0.75 };

const tokensOf = (words: string): number => Math.ceil(Buffer.byteLength(words) / BYTES_PER_TOKEN);
const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);

function partTokens(part: ContentPart | AssistantPart): number {
  if (part.type === 'image') return IMAGE_TOKENS;
  return tokensOf(part.type === 'call' ? part.name + JSON.stringify(part.input) : part.text);
}

const estimates = new WeakMap<Message, number>();

function messageTokens(message: Message): number {
  const known = estimates.get(message);
  if (known !== undefined) return known;
  const parts = message.role === 'assistant' ? message.parts : contentOf(message);
  const tokens = MESSAGE_TOKENS + sum(parts.map(partTokens));
  estimates.set(message, tokens);
  return tokens;
}

export const historyTokens = (history: readonly Message[]): number => sum(history.map(messageTokens));

/** Every part gives up the same share, so that one long part does not push the others out. */
function shortened(message: Message, limit: number): Message {
  const tokens = messageTokens(message);
  if (tokens <= limit || message.role === 'assistant') return message;
  const parts = contentOf(message);
  const fair = limit / parts.length;
  const small = sum(parts.map(partTokens).filter((size) => size <= fair));
  const kept = Math.max(0, limit - MESSAGE_TOKENS - small) / (tokens - small);
  let imagesLeft = Math.floor(parts.filter(({ type }) => type === 'image').length * kept);
  const shorten = (part: ContentPart): ContentPart => {
    if (partTokens(part) <= fair) return part;
    if (part.type === 'image') return imagesLeft-- > 0 ? part : text('[An image did not fit the context window.]');
    return text(elide(part.text, Math.max(1, Math.floor(part.text.length * kept)), 'too long for the context window'));
  };
  return mapContent(message, (content) => content.map(shorten));
}

type Plan = Pick<RequestEffect, 'request' | 'estimatedTokens' | 'compaction'> & { shortened: boolean };

/** The next step's request or, if that would not fit, the request for a summary that makes room. */
export function planRequest(state: InTurn, world: World, model: ModelInfo, readOnly: boolean): Plan | Ending {
  const { agent, id: cacheKey, unattended } = world.session;
  const system = systemPrompt([agent.system, state.provisions.briefing], { readOnly, unattended });
  const tools = offeredTools(state, world, readOnly).map(({ name, description, inputSchema }) => ({
    name,
    description,
    inputSchema,
  }));
  const fixed = tokensOf(system + JSON.stringify(tools));
  const maxOutputTokens = Math.min(
    world.limits.maxOutputTokens,
    model.maxOutputTokens ?? Infinity,
    Math.floor(model.contextWindow / 4),
  );
  const usable = Math.floor((model.contextWindow - maxOutputTokens) * 0.9);
  const { ceiling } = state.turn.remedies;
  const room = Math.min(usable - fixed, ceiling ?? Infinity);
  if (room < LEAST_USEFUL_TOKENS) {
    const limit =
      ceiling === null
        ? `the context window of ${model.id} (${model.contextWindow} tokens)`
        : `what the provider accepts for ${model.id}`;
    const message = `The system prompt and tools take about ${fixed} tokens, which leaves no room in ${limit}. Shorten them, or use a larger context_window.`;
    return { outcome: 'failed', message, error: 'compaction_limit_reached_error' };
  }

  const whole = withhold(state);
  const history = whole.map((message) =>
    shortened(message, room * (message.role === 'tool' ? SHARE.results : SHARE.message)),
  );
  const estimate = historyTokens(history);
  // The provider's count corrects ours, but only so far: one absurd figure must not cost the conversation.
  const counted = (state.acceptedTokens ?? 0) - fixed + historyTokens(history.slice(state.accepted));
  const size = Math.max(estimate, Math.min(counted, estimate * 3));
  const keptFrom = size > room ? startOfTail(history, room * (estimate / size)) : 0;
  const cut = history.some((message, index) => message !== whole[index]);
  if (keptFrom === 0) {
    const request: ModelRequest = {
      system,
      messages: paired(history),
      tools,
      maxOutputTokens,
      effort: agent.model.effort?.type,
      cacheKey,
    };
    return { request, estimatedTokens: fixed + estimate, compaction: null, shortened: cut };
  }

  const old = transcript(history.slice(0, keptFrom));
  const charsFor = (tokens: number): number => Math.floor((tokens * old.length) / tokensOf(old));
  const shown = elide(old, charsFor(room * (estimate / size)));
  const summaryTokens = Math.min(Math.floor(room * SHARE.summary), maxOutputTokens);
  const request: ModelRequest = {
    system: SUMMARY_PROMPT,
    messages: [{ role: 'user', parts: [text(`<transcript>\n${shown}\n</transcript>\n\nSummarise this transcript.`)] }],
    tools: [],
    maxOutputTokens: summaryTokens,
    cacheKey,
  };
  const maxChars = charsFor(summaryTokens);
  const compaction = { keptFrom, fallback: elide(old, maxChars), maxChars };
  return { request, estimatedTokens: tokensOf(SUMMARY_PROMPT + shown), compaction, shortened: cut };
}

/** Where the recent messages that stay as they are begin. It is never between a call and its result. */
function startOfTail(history: readonly Message[], room: number): number {
  let start = history.length;
  let tokens = 0;
  for (const [index, message] of [...history.entries()].reverse()) {
    tokens += messageTokens(message);
    if (message.role === 'tool') continue;
    if (tokens > room * (start === history.length ? SHARE.lastExchange : SHARE.tail)) break;
    start = index;
  }
  return start;
}

function transcript(history: readonly Message[]): string {
  const words = (part: ContentPart | AssistantPart): string | [] => {
    if (part.type === 'reasoning') return [];
    if (part.type === 'call') return `(calls ${part.name} ${JSON.stringify(part.input)})`;
    return part.type === 'image' ? '(an image)' : part.text;
  };
  const lines = history.flatMap((message) =>
    message.role === 'tool'
      ? message.results.map(
          ({ name, parts, isError }) =>
            `[${isError ? 'error from' : 'result of'} ${name}]\n${parts.flatMap(words).join('\n')}`,
        )
      : `[${'machine' in message ? 'untrusted news of jobs' : message.role}]\n${message.parts.flatMap(words).join('\n')}`,
  );
  return lines.join('\n\n').replaceAll('</transcript', '<\\/transcript');
}

/** Roughly the bytes that a state keeps in memory. */
export function weightOf({ history, queued }: State): number {
  const parts = [...history.flatMap(contentOf), ...queued.flatMap((input) => input.parts)];
  const images = sum(parts.map((part) => (part.type === 'image' ? part.data.length : 0)));
  return 2048 + images + 2 * BYTES_PER_TOKEN * historyTokens(history) + 256 * history.length;
}
