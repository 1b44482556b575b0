// Classifies a provider's error by its status, its codes and its message.
import type { FailureCause } from '#agent';

const OVERFLOW =
  /context[ _-]?(length|window|size|limit)|(prompt|input) (is )?too long|input token count|too many (input )?tokens|maximum (prompt|model) length|reduce the length|request_too_large/i;
const SIGNATURE =
  /signature|encrypted[ _]content|`(redacted_)?thinking`|type 'reasoning'|'reasoning' item|reasoning_(content|details)|bound to a different conversation/i;
const WRONG_SETTING =
  /api[ _-]?key|model_not_found|(unknown|invalid|no such) model|model .{0,80}(not found|does not exist)|model identifier is invalid|on-demand throughput|does(n.t| not) support tool|tool choice requires|requires --jinja|location is not supported|api.version/i;
/** These errors last until somebody pays or the month ends. A rate limit, which is retryable, may mention billing too. */
const NO_CREDIT_CODE = /insufficient_quota|billing|spend_limit|budget_exceeded/i;
const NO_CREDIT =
  /spend(ing)? (limit|cap)|usage (limits|threshold)|key limit exceeded|budget has been exceeded|insufficient balance/i;
/** llama.cpp reports this as a server error, though no retry would help. */
const NO_MEDIA = /(image|audio) input is not supported|missing data required for image input/i;

/** Each captures the most output that the model can write. */
const OUTPUT_LIMITS = [
  /max_tokens: \d+ > (\d+)/,
  /supports at most (\d+) (?:completion|output) tokens/,
  /valid range of max_tokens is \[\d+, (\d+)\]/,
  /max_(?:completion_|output_|new_)?tokens.{0,80}(?:less than or equal to|<=|at most) `?(\d+)/i,
  /maximum tokens you requested exceeds the model limit of (\d+)/,
  /maxOutputTokens.{0,80} to (\d+) \(exclusive\)/,
];

/** Each captures the model's context window. */
const WINDOWS = [
  /(?:context|model) length (?:is|of) (?:only )?(\d+)/,
  /\b(\d{1,9}) maximum\b/,
  /context limit: .{0,40}> (\d+)/,
  /(?:available context size|tokens allowed) \((\d+)/,
];
const MIN_LIMIT = 256;

export function classify(status: number, codes: string, detail: string): FailureCause {
  const all = `${codes} ${detail}`;
  if (status === 402 || NO_CREDIT_CODE.test(codes) || (status < 500 && NO_CREDIT.test(detail))) return 'billing';
  // A rate limit's message may mention billing and tokens, so it is ruled out first. A request that exceeds the limit
  // by itself can never succeed, and so counts as an overflow.
  if (status === 429) return /^request too large/i.test(detail) ? 'overflow' : 'rate_limited';
  if (status < 500 && /credit balance|billing/i.test(detail)) return 'billing';
  if (status === 401 || status === 403) return 'misconfigured';
  if (OUTPUT_LIMITS.some((pattern) => pattern.test(detail))) return 'output_limit';
  if (status === 413 || OVERFLOW.test(all)) return 'overflow';
  if (status === 529 || /overloaded/i.test(all)) return 'overloaded';
  if (NO_MEDIA.test(detail)) return 'rejected';
  if (status >= 500 || [408, 409, 424].includes(status)) return 'unavailable';
  if (SIGNATURE.test(all)) return 'signature';
  if (status < 400 || status === 404 || status === 405 || WRONG_SETTING.test(all)) return 'misconfigured';
  const asksTooMuch = /max_?(completion|output|new)?_?tokens.{0,80}(too (large|high|big)|exceed|range|greater)/i;
  return asksTooMuch.test(detail) ? 'output_limit' : 'rejected';
}

/** The limit in tokens that an error message names. */
export function limitIn(cause: FailureCause, detail: string): number | undefined {
  const patterns = cause === 'overflow' ? WINDOWS : cause === 'output_limit' ? OUTPUT_LIMITS : [];
  const [said, figure] = patterns.map((pattern) => pattern.exec(detail)).find(Boolean) ?? [];
  const limit = Number(figure) - Number(said?.endsWith('(exclusive)'));
  return limit >= MIN_LIMIT ? limit : undefined;
}
