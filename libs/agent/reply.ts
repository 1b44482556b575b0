// Turning the end of a model request into events.
import { isDeepStrictEqual } from 'node:util';
import {
  elide,
  nestsDeeperThan,
  NO_TOKENS,
  roundUsd,
  shorten,
  storable,
  type Draft,
  type Push,
  type TokenUsage,
} from '#protocol';
import type { Compaction } from './compaction.ts';
import { made } from './call-events.ts';
import { ask, pass, refuse, type Judged, type Passage } from './gate.ts';
import { permitFor } from './harness-state.ts';
import type { Attempt, ModelInfo, ReplyPart, Usage } from './model.ts';
import { mcpToolsOf, toolFor } from './offer.ts';
import type { InTurn, Private, Turn } from './state.ts';
import { unwrapped } from './tool-search.ts';
import { BYTES_PER_TOKEN } from './tokens.ts';
import { notice, record, type Outcome, type Step, type World } from './world.ts';

type Finished = Extract<Outcome, { kind: 'request' }>;
type ReplyCall = Extract<ReplyPart, { type: 'call' }>;
type RequestEnding = Private['span.model_request_end'];

const BROKEN = {
  cut_off: 'The call did not run: its arguments were cut off by the output limit. Make it again in smaller pieces.',
  malformed: 'The call did not run: its arguments were not a JSON object, or nested too deeply.',
};

/** Deltas name an event before it exists, so the ids of a reply's events follow from that of its request. */
export const partEventId = (requestId: string, part: number): string =>
  `${requestId.slice(0, -3)}u${part.toString(36).padStart(2, '0')}`;

function costUsd(usage: Usage, model: ModelInfo): number | null {
  const read = usage.input + usage.cacheRead + usage.cacheWrite;
  const price = model.priceTiers?.findLast(({ above }) => read > above)?.price ?? model.price;
  if (!price) return null;
  const { input, output, cache_read = input, cache_write = input } = price;
  return roundUsd(
    (usage.input * input + usage.output * output + usage.cacheRead * cache_read + usage.cacheWrite * cache_write) / 1e6,
  );
}

function requestEnd(
  request: NonNullable<Turn['request']>,
  ending: RequestEnding,
  spent: { tokens: TokenUsage; cost_usd: number | null; estimated: boolean },
): Draft {
  const discarded = ending.kind === 'failed' || ending.kind === 'abandoned';
  return {
    type: 'span.model_request_end',
    model_request_start_id: request.id,
    is_error: discarded,
    model_usage: spent.tokens,
    paddock: {
      model: request.model,
      purpose: request.purpose,
      cost_usd: spent.cost_usd,
      estimated: spent.estimated,
      discarded,
    },
    private: ending,
  };
}

/** It counts as a failure, so that a request that kills its workers is not made for ever. */
export function requestLost(request: NonNullable<Turn['request']>): Draft {
  const failure = {
    cause: 'unavailable',
    message: 'The worker was lost during a model request.',
    retryAfterMs: 0,
  } as const;
  return requestEnd(request, { kind: 'failed', failure }, { tokens: NO_TOKENS, cost_usd: 0, estimated: true });
}

/** Usage that the provider did not report is estimated, so that it still counts against a budget. */
function spentOn({ attempt, model, estimatedTokens, streamedChars, guessed = false }: Finished) {
  const written =
    attempt.kind === 'replied'
      ? Math.max(
          streamedChars,
          JSON.stringify(attempt.parts.map((part) => (part.type === 'call' ? part.name : part.text))).length,
        )
      : streamedChars;
  const guess = { input: estimatedTokens, cacheRead: 0, cacheWrite: 0, output: Math.ceil(written / BYTES_PER_TOKEN) };
  const usage = attempt.usage ?? (written > 0 ? guess : null);
  if (!usage) return { tokens: NO_TOKENS, cost_usd: 0, estimated: attempt.kind === 'aborted' };
  const tokens = {
    input_tokens: usage.input,
    cache_read_input_tokens: usage.cacheRead,
    cache_creation_input_tokens: usage.cacheWrite,
    output_tokens: usage.output,
  };
  const charged = attempt.kind === 'replied' ? attempt.costUsd : undefined;
  return {
    tokens,
    cost_usd: charged === undefined ? costUsd(usage, model) : roundUsd(charged),
    estimated: guessed || !attempt.usage,
  };
}

export function concludeRequest(state: InTurn, world: World, finished: Finished): Step {
  const { request } = state.turn;
  if (request?.id !== finished.id) return record();
  const { attempt, compaction, told, drafts = [] } = finished;
  const end = (ending: RequestEnding): Draft =>
    requestEnd(request, { ...ending, ...(told && { told }) }, spentOn(finished));

  const summary = compaction && summaryOf(attempt, compaction, state.turn);
  if (summary) return record(end(summary));
  if (attempt.kind === 'aborted') return record(...drafts, end({ kind: 'abandoned' }));
  if (attempt.kind === 'failed') {
    const { cause, message, retryAfterMs, limit } = attempt;
    return record(...drafts, end({ kind: 'failed', failure: { cause, message, retryAfterMs, limit } }));
  }

  const events = replyEvents(state, world, finished, attempt);
  if ('about' in events) return events;
  const { usage } = attempt;
  const read = usage && usage.input + usage.cacheRead + usage.cacheWrite;
  const stop = attempt.stop === 'length' ? 'cut_off' : attempt.stop;
  const ending = end({
    kind: 'replied',
    origin: finished.model.origin,
    stop,
    stopDetails: attempt.stopDetails,
    tokens: usage && (read ?? 0) + usage.output,
  });
  return record(
    ...drafts,
    ...events.parts,
    ending,
    ...events.approvals,
    ...(told ? [] : warnings(state, finished, read)),
  );
}

/**
 * Null if the request failed as any other might. A conversation that the model will not summarise is cut down instead,
 * or the session could never go on.
 */
function summaryOf(attempt: Attempt, compaction: Compaction, { invalidReplies }: Turn): RequestEnding | null {
  const { keptFrom, requests, fallback, maxChars } = compaction;
  const summarised = (summary: string): RequestEnding => ({ kind: 'summarised', summary, keptFrom, requests });
  if (attempt.kind === 'aborted') return null;
  if (attempt.kind === 'failed') {
    const hopeless = attempt.cause === 'rejected' || (attempt.cause === 'invalid_reply' && invalidReplies > 0);
    return hopeless ? summarised(fallback) : null;
  }
  if (attempt.stop === 'end') return summarised(elide(spokenIn(attempt.parts).join('\n'), maxChars) || fallback);
  if (attempt.stop !== 'length' || invalidReplies > 0) return summarised(fallback);
  // What a cut-off summary lacks is its end, which is the most recent work.
  const message = 'The summary of the conversation was cut off by the output limit.';
  return { kind: 'failed', failure: { cause: 'invalid_reply', message, retryAfterMs: 0 } };
}

const spokenIn = (parts: ReplyPart[]): string[] =>
  parts.flatMap((part) => (part.type === 'text' && part.text.trim() ? part.text : []));

function replyEvents(
  state: InTurn,
  world: World,
  { id: requestId, pushes }: Finished,
  reply: Extract<Attempt, { kind: 'replied' }>,
): { parts: Draft[]; approvals: Draft[] } | Extract<Step, { kind: 'consult' }> {
  const parts: Draft[] = [];
  const approvals: Draft[] = [];
  const raised: Judged[] = [];
  const said = spokenIn(reply.parts).at(-1) ?? state.turn.lastText;
  for (const [index, part] of reply.parts.entries()) {
    const id = partEventId(requestId, index);
    const opaque = part.opaque && { opaque: part.opaque };
    if (part.type === 'reasoning') {
      if (part.text || opaque)
        parts.push({ id, type: 'agent.thinking', paddock: { text: part.text }, private: opaque });
    } else if (part.type === 'text') {
      if (part.text.trim())
        parts.push({ id, type: 'agent.message', content: [{ type: 'text', text: part.text }], private: opaque });
    } else if (reply.stop !== 'refusal') {
      const { call, broken } = callOf(id, part, pushes?.get(index) ?? [], state, world);
      const passage = broken ?? pass(call, state, world, raised);
      if (passage.kind === 'consult') return passage;
      parts.push(made(call, passage, state, world));
      if (passage.kind !== 'ask') continue;
      raised.push(passage);
      approvals.push(ask(call, passage, state, world, said));
    }
  }
  return { parts, approvals };
}

/** The call as it will be stored, since that is what is judged, approved and run. */
function callOf(id: string, part: ReplyCall, pushes: Push[], state: InTurn, world: World) {
  const fault = part.broken ?? (nestsDeeperThan(part.input, world.limits.maxJsonDepth) ? 'malformed' : undefined);
  const broken: Passage | undefined = fault && refuse(fault, 'invalid', BROKEN[fault]);
  const written = { name: shorten(part.name, 128), input: fault ? {} : storable(part.input) };
  const input = toolFor(written, state, world)?.normalize?.(written.input) ?? written.input;
  const named = isDeepStrictEqual(input, written.input)
    ? unwrapped(written, mcpToolsOf(world.session.agent, state.provisions.mcpTools), world.limits.maxJsonDepth)
    : { ...written, input, via: written };
  const { opaque, unasked } = part;
  return {
    call: { id, ...named, opaque, unasked, pushes, approval: permitFor(state.turn, named)?.approval ?? null },
    broken,
  };
}

function warnings({ notices }: InTurn, { attempt, model, estimatedTokens }: Finished, read: number | null): Draft[] {
  const drafts: Draft[] = [];
  if (
    attempt.kind === 'replied' &&
    attempt.stop === 'end' &&
    spokenIn(attempt.parts).length === 0 &&
    !attempt.parts.some(({ type }) => type === 'call')
  ) {
    drafts.push(notice('empty_reply', 'The model ended its turn without saying anything.'));
  }
  const underread = read !== null && !model.scripted && estimatedTokens > 3000 && read < estimatedTokens / 2;
  if (underread && !notices.includes('input_truncated')) {
    const message = `${model.id} reports reading ${read} tokens of about ${estimatedTokens} sent, so its server may be dropping input. Raise the server's context size, or set the model's context_window to match it.`;
    drafts.push(notice('input_truncated', message));
  }
  return drafts;
}
