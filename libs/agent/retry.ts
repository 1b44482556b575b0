import { isDeepStrictEqual } from 'node:util';
import type { ErrorType } from '#protocol';
import { limitsOf } from './context.ts';
import { endTurn } from './ending.ts';
import { fallBack, modelOf } from './fallback.ts';
import { withhold } from './history.ts';
import type { Failure, FailureCause } from './model.ts';
import type { InTurn, Private, Remedies, Withheld } from './state.ts';
import { historyTokens } from './tokens.ts';
import { notice, record, type Step, type World } from './world.ts';

const FIRST_WAIT_MS = 500;
const LONGEST_OWN_WAIT_MS = 60_000;
const MAX_OVERFLOWS = 3;
/** An invalid reply is paid for, unlike an outage, and waiting does not make the next one better. */
const MAX_INVALID_REPLIES = 3;
const LEAST_OUTPUT_TOKENS = 256;

const RETRYABLE = new Set<FailureCause>(['rate_limited', 'overloaded', 'unavailable', 'invalid_reply']);
/** These lie in the conversation and not in the provider, so a fallback model would be sent the same trouble. */
const OF_THE_CONVERSATION = new Set<FailureCause>(['overflow', 'rejected', 'signature']);

const WITHHOLDING: { withheld: Withheld; what: string }[] = [
  { withheld: 'new_images', what: "the images and PDFs that came since the model's last reply" },
  { withheld: 'new_content', what: "the results and earlier messages that came since the model's last reply" },
  { withheld: 'images', what: 'any image or PDF' },
  { withheld: 'recent', what: "any image or PDF, and what else came since the model's last reply" },
];

const ERROR_TYPES: Partial<Record<FailureCause, ErrorType>> = {
  rate_limited: 'model_rate_limited_error',
  overloaded: 'model_overloaded_error',
  billing: 'billing_error',
  overflow: 'compaction_limit_reached_error',
};

/** The one retry layer. A wait is a row, however short: it holds no worker, and an interrupt ends it. */
export function afterFailure(state: InTurn, world: World, failure: Failure): Step {
  const { cause, message, retryAfterMs } = failure;
  const { failures, invalidReplies } = state.turn;
  const error = ERROR_TYPES[cause] ?? 'model_request_failed_error';
  const giveUp = (why = '', advice = ''): Step => {
    const reason = `${message} ${why}`.trim();
    const fallback = OF_THE_CONVERSATION.has(cause) ? null : fallBack(state, world, reason);
    return fallback ?? endTurn(state, world, { outcome: 'failed', message: `${reason} ${advice}`.trim(), error });
  };

  if (!RETRYABLE.has(cause)) {
    const remedy = lowerLimit(state, world, failure) ?? remedyFor(state, cause);
    if (!remedy)
      return giveUp(
        cause === 'overflow'
          ? "Shortening the conversation did not help. Set the model's context_window, or shorten the agent's system prompt."
          : '',
      );
    const hidden: Private['notice'] = { remedies: { ...state.turn.remedies, ...remedy.change } };
    return record({ ...notice(remedy.code, `${message} ${remedy.note}`), private: hidden });
  }

  if (failures >= world.limits.attempts || invalidReplies >= MAX_INVALID_REPLIES)
    return giveUp(`Gave up after ${failures} attempts.`);
  const backoff = Math.min(FIRST_WAIT_MS * 2 ** (failures - 1), LONGEST_OWN_WAIT_MS);
  const waitMs =
    retryAfterMs === undefined
      ? backoff * (0.5 + world.jitter / 2)
      : retryAfterMs + Math.min(retryAfterMs, 250) * world.jitter;
  if (waitMs > world.limits.maxRetryWaitMs) {
    return giveUp(
      `The provider asks for a wait of ${Math.round(waitMs / 1000)} s, more than PADDOCK_MAX_RETRY_WAIT_SECONDS.`,
      'Send a message later.',
    );
  }
  return record(
    { type: 'session.error', error: { type: error, message, retry_status: { type: 'retrying' } } },
    { type: 'session.status_rescheduled', paddock: { retry_at: new Date(world.now + waitMs).toISOString() } },
  );
}

interface Remedy {
  code: string;
  note: string;
  change: Partial<Remedies>;
}

/** Holds the rest of the turn to a limit of the model's that has turned out lower than was thought. */
function lowerLimit(state: InTurn, world: World, { cause, limit }: Failure): Remedy | null {
  const model = modelOf(state, world);
  if (!model.ok || state.turn.failures >= world.limits.attempts) return null;
  const { window, cap } = limitsOf(state.turn, world, model.info);
  if (cause === 'overflow' && limit !== undefined && limit < window) {
    const note = `Trying again for a context window of ${limit} tokens.`;
    return { code: 'context_overflow', note, change: { contextWindow: limit } };
  }
  const maxOutputTokens = limit !== undefined && limit < cap ? limit : Math.floor(Math.min(cap, window) / 2);
  if (cause !== 'output_limit' || maxOutputTokens < LEAST_OUTPUT_TOKENS) return null;
  const note = `Trying again with a limit of ${maxOutputTokens} tokens.`;
  return { code: 'output_limit_lowered', note, change: { maxOutputTokens } };
}

/** A change to the request that may get it accepted, so that nothing in a history can block its session for good. */
function remedyFor(state: InTurn, cause: FailureCause): Remedy | null {
  const { history, turn } = state;
  const { ceiling, overflows, unsigned, withheld } = turn.remedies;
  if (cause === 'overflow' && overflows + 1 < MAX_OVERFLOWS) {
    const sent = Math.min(historyTokens(history), ceiling ?? Infinity);
    return {
      code: 'context_overflow',
      note: 'Trying again with half as much of the conversation.',
      change: { ceiling: Math.floor(sent / 2), overflows: overflows + 1 },
    };
  }
  if (cause === 'signature' && !unsigned) {
    return { code: 'reasoning_refused', note: 'Trying again without earlier reasoning.', change: { unsigned: true } };
  }
  if (cause !== 'rejected') return null;
  // Each step leaves out something else, so that what the provider has taken before is given up last.
  const tried = WITHHOLDING.findIndex((step) => step.withheld === withheld);
  const sent = [history, ...WITHHOLDING.slice(0, tried + 1).map((step) => withhold(state, step.withheld))];
  const next = WITHHOLDING.slice(tried + 1).find(
    (step) => !sent.some((before) => isDeepStrictEqual(before, withhold(state, step.withheld))),
  );
  return next
    ? { code: 'content_refused', note: `Trying again without ${next.what}.`, change: { withheld: next.withheld } }
    : null;
}
