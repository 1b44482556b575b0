// Fitting a conversation into a model's context window.
import { planCompaction } from './compaction.ts';
import type { Ending } from './ending.ts';
import { paired, withhold } from './history.ts';
import type { Effort, ModelInfo } from './model.ts';
import { prefixOf } from './prompt.ts';
import type { InTurn, Turn } from './state.ts';
import { historyTokens, shortened, tokensOf } from './tokens.ts';
import type { RequestEffect, World } from './world.ts';

const LEAST_USEFUL_TOKENS = 200;
/** The most of the room for history that one message, or the results of one step, may take. */
const SHARE = { message: 0.7, results: 0.5 };
/** Some servers refuse a request whose input and output limit together exceed the window, and our estimate may be low. */
const INPUT_MARGIN = 1.5;
const EFFORTS: Effort[] = ['low', 'medium', 'high', 'xhigh', 'max'];

/** The most that a step asks the model to write. If the model's own cap is unknown, a refusal will tell it. */
export function outputCap(model: ModelInfo, effort: Effort | undefined, setting: number | null): number {
  const guess = EFFORTS.indexOf(effort ?? 'low') >= EFFORTS.indexOf('high') ? 64_000 : 32_000;
  return Math.min(model.maxOutputTokens ?? setting ?? guess, setting ?? Infinity);
}

/** The model's limits in this turn. */
export function limitsOf({ remedies }: Turn, { session, limits }: World, model: ModelInfo) {
  const window = Math.min(model.contextWindow, remedies.contextWindow ?? Infinity);
  const cap = Math.min(
    outputCap(model, session.agent.model.effort?.type, limits.maxOutputTokens),
    remedies.maxOutputTokens ?? Infinity,
  );
  return { window, cap };
}

/** The same request would think to its limit again, so each reply that did lowers the effort by a level. */
function effortOf({ overthought }: Turn, { session }: World): Effort | undefined {
  const asked = session.agent.model.effort?.type;
  return asked && EFFORTS[Math.max(0, EFFORTS.indexOf(asked) - overthought)];
}

type Plan = Pick<RequestEffect, 'request' | 'estimatedTokens' | 'compaction'> & { shortened: boolean };

/** The next step's request or, if that would not fit, the request for a summary that makes room. */
export function planRequest(state: InTurn, world: World, model: ModelInfo, readOnly: boolean): Plan | Ending {
  const { turn } = state;
  const { id: cacheKey } = world.session;
  const { system, tools: shown } = prefixOf(state, world, readOnly);
  const tools = shown.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
  const fixed = tokensOf(system + JSON.stringify(tools));
  const { window, cap } = limitsOf(turn, world, model);
  // This much is held free for the reply, however long the conversation grows.
  const reserved = Math.max(0, Math.min(cap, Math.floor((window - fixed) / 4)));
  const { ceiling } = turn.remedies;
  const room = Math.min(Math.floor((window - reserved) * 0.9) - fixed, ceiling ?? Infinity);
  if (room < LEAST_USEFUL_TOKENS) {
    const limit =
      ceiling === null
        ? `the context window of ${model.id} (${window} tokens)`
        : `what the provider accepts for ${model.id}`;
    const message = `The system prompt and tools take about ${fixed} tokens, which leaves no room in ${limit}. Shorten them, or use a model or a server with a larger window.`;
    return { outcome: 'failed', message, error: 'compaction_limit_reached_error' };
  }
  const outputAfter = (input: number): number =>
    ceiling === null ? Math.max(reserved, Math.min(cap, Math.floor(window - input * INPUT_MARGIN))) : reserved;

  const whole = withhold(state);
  const history = whole.map((message) =>
    shortened(message, room * (message.role === 'tool' ? SHARE.results : SHARE.message)),
  );
  const cut = history.some((message, index) => message !== whole[index]);
  const estimate = historyTokens(history);
  // The provider's count corrects ours, but only so far: one absurd figure must not cost the conversation.
  const counted = (state.acceptedTokens ?? 0) - fixed + historyTokens(history.slice(state.accepted));
  const size = Math.max(estimate, Math.min(counted, estimate * 3));
  const summarising = size > room && planCompaction(history, turn, room * (estimate / size));
  if (summarising) {
    const { request, compaction } = summarising;
    return {
      request: { ...request, maxOutputTokens: reserved, cacheKey },
      estimatedTokens: tokensOf(request.system) + historyTokens(request.messages),
      compaction,
      shortened: cut,
    };
  }
  const maxOutputTokens = outputAfter(fixed + size);
  const request = {
    system,
    messages: paired(history),
    tools,
    maxOutputTokens,
    effort: effortOf(turn, world),
    cacheKey,
  };
  return { request, estimatedTokens: fixed + estimate, compaction: null, shortened: cut };
}
