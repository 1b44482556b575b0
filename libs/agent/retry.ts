import type { ErrorType } from '#protocol';
import { historyTokens } from './context.ts';
import { endTurn } from './ending.ts';
import { hasImage, isSuspect } from './history.ts';
import type { FailureCause } from './model.ts';
import type { Failure, InTurn, Private, Remedies } from './state.ts';
import { notice, record, type Step, type World } from './world.ts';

const FIRST_WAIT_MS = 500;
const LONGEST_OWN_WAIT_MS = 30_000;
const MAX_OVERFLOWS = 3;

const ERROR_TYPES: Partial<Record<FailureCause, ErrorType>> = {
  rate_limited: 'model_rate_limited_error',
  overloaded: 'model_overloaded_error',
  billing: 'billing_error',
  overflow: 'compaction_limit_reached_error',
};

/** The one retry layer. A wait is a row, however short: it holds no worker, and an interrupt ends it. */
export function afterFailure(state: InTurn, world: World, failure: Failure): Step {
  const { cause, message, retryAfterMs } = failure;
  const { failures } = state.turn;
  const error = ERROR_TYPES[cause] ?? 'model_request_failed_error';
  const fail = (why = ''): Step =>
    endTurn(state, world, { outcome: 'failed', message: `${message} ${why}`.trim(), error });

  if (cause !== 'rate_limited' && cause !== 'overloaded' && cause !== 'unavailable') {
    const remedy = remedyFor(state, cause);
    if (!remedy)
      return fail(
        cause === 'overflow'
          ? "Shortening the conversation did not help. Set the model's context_window, or shorten the agent's system prompt."
          : '',
      );
    const hidden: Private['notice'] = { remedies: { ...state.turn.remedies, ...remedy.change } };
    return record({ ...notice(remedy.code, `${message} ${remedy.note}`), private: hidden });
  }

  if (failures >= world.limits.attempts) return fail(`Gave up after ${failures} attempts.`);
  const backoff = Math.min(FIRST_WAIT_MS * 2 ** (failures - 1), LONGEST_OWN_WAIT_MS);
  const waitMs =
    retryAfterMs === undefined
      ? backoff * (0.5 + world.jitter / 2)
      : retryAfterMs + Math.min(retryAfterMs, 250) * world.jitter;
  if (waitMs > world.limits.maxRetryWaitMs) {
    return fail(
      `The provider asks for a wait of ${Math.round(waitMs / 1000)} s, more than PADDOCK_MAX_RETRY_WAIT_SECONDS. Send a message later.`,
    );
  }
  return record(
    { type: 'session.error', error: { type: error, message, retry_status: { type: 'retrying' } } },
    { type: 'session.status_rescheduled', paddock: { retry_at: new Date(world.now + waitMs).toISOString() } },
  );
}

/** A change to the request that may get it accepted, so that nothing in a history can block its session for good. */
function remedyFor(
  state: InTurn,
  cause: FailureCause,
): { code: string; note: string; change: Partial<Remedies> } | null {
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
  if (withheld === 'nothing' && history.some(hasImage)) {
    return { code: 'content_refused', note: 'Trying again without images and PDFs.', change: { withheld: 'images' } };
  }
  if (withheld !== 'recent' && history.some((message, index) => isSuspect(state, message, index))) {
    return {
      code: 'content_refused',
      note: "Trying again without the results and earlier messages that came since the model's last reply.",
      change: { withheld: 'recent' },
    };
  }
  return null;
}
