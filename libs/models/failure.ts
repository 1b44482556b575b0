import type { FailureCause } from '#agent';
import type { AddressError } from '#egress';
import { at, listAt, messageOf, parseJson, shorten, storableText } from '#protocol';
import { retryAfterMs } from './retry-after.ts';

const MAX_DETAIL_CHARS = 1000;
// Shorter keys are placeholders for servers that want none, and hiding them would garble ordinary words.
const MIN_SECRET_CHARS = 4;

/** Why a request failed. Its message may still hold the key: only `explain` makes it fit to show. */
export class Failure extends Error {
  constructor(
    override readonly cause: FailureCause,
    detail: string,
    readonly status: number | null = null,
    readonly retryAfterMs?: number,
  ) {
    super(detail);
  }
}

const SUMMARIES: Record<FailureCause, [problem: string, remedy: string]> = {
  rate_limited: ['is limiting requests', ''],
  overloaded: ['is overloaded', ''],
  unavailable: ['gave no complete reply', ''],
  invalid_reply: ['gave a reply that cannot be used', ''],
  output_limit: ['refused the output limit', ''],
  overflow: ['found the request too large', "If this recurs, lower the model's context_window."],
  signature: ['refused signed reasoning in the history', ''],
  rejected: ['refused the request', ''],
  billing: ['refused for lack of credit or quota', "Check the account's billing."],
  misconfigured: ['cannot be used as it is set up', "Check the provider's api_key and base_url, and the model's id."],
};

export function explain({ cause, message, status }: Failure, providerName: string, apiKey: string | null): string {
  const secrets =
    apiKey && apiKey.length >= MIN_SECRET_CHARS
      ? [apiKey, JSON.stringify(apiKey).slice(1, -1), encodeURIComponent(apiKey)]
      : [];
  const scrubbed = secrets.reduce((text, secret) => text.replaceAll(secret, '[key]'), message);
  const detail = storableText(shorten(scrubbed.replace(/\s+/g, ' ').trim(), MAX_DETAIL_CHARS)) || 'it gave no reason';
  const [problem, remedy] = SUMMARIES[cause];
  const http = status === null ? '' : ` (HTTP ${status})`;
  return `The provider ${providerName} ${problem}${http}: ${detail}${/[.!?…]$/.test(detail) ? '' : '.'} ${remedy}`.trim();
}

/** An error body, in any of the shapes that providers and the proxies before them use. */
export function httpFailure(status: number, headers: Headers, text: string): Failure {
  const parsed = parseJson(text);
  const body: unknown = Array.isArray(parsed) ? parsed[0] : parsed;
  const error = at(body, 'error') ?? body;
  const detail = detailOf(error) ?? text;
  const cause = classify(status < 300 ? statusOf(error) : status, codesOf(error), detail);
  return new Failure(cause, detail, status, retryAfterMs(headers, error, detail));
}

/** An error event in a stream, or whatever the SDK or the connection threw. */
export function failureOf(thrown: unknown): Failure {
  if (thrown instanceof Failure) return thrown;
  if (at(thrown, 'code') === ('ADDRESS_REFUSED' satisfies AddressError['code'])) {
    return new Failure('misconfigured', messageOf(thrown));
  }
  const body = at(thrown, 'responseBody');
  const event = typeof body === 'string' ? parseJson(body) : thrown;
  if (typeof at(event, 'stack') === 'string') return new Failure('unavailable', causesOf(event));
  if (Array.isArray(at(event, 'choices'))) {
    return new Failure('misconfigured', 'it speaks Chat Completions, for which the provider type is openai_compatible');
  }
  const error = at(event, 'response', 'error') ?? at(event, 'error') ?? event;
  const detail = detailOf(error) ?? 'it sent an error event';
  const cause = classify(statusOf(error), codesOf(error), detail);
  return new Failure(cause, detail, null, retryAfterMs(new Headers(), error, detail));
}

function detailOf(error: unknown): string | undefined {
  return [error, at(error, 'message'), at(error, 'detail')].find((found) => typeof found === 'string');
}

function codesOf(error: unknown): string {
  const reasons = listAt(error, 'details').map((detail) => at(detail, 'reason'));
  const codes = [at(error, 'type'), at(error, 'code'), at(error, 'status'), ...reasons];
  return codes.filter((code) => typeof code === 'string').join(' ');
}

/** "fetch failed" says nothing without the errors behind it. */
function causesOf(error: unknown, depth = 3): string {
  const cause = at(error, 'cause');
  const inner = cause && depth > 0 ? causesOf(cause, depth - 1) : '';
  return inner || (detailOf(error) ?? '') || messageOf(error);
}

const STATUS_BY_CODE: [RegExp, number][] = [
  [/rate_limit|resource_exhausted/i, 429],
  [/authentication|permission/i, 401],
  [/not_found/i, 404],
  [/invalid|bad_request/i, 400],
];

/** The status that an error would have had, had it not come after a 200. */
function statusOf(error: unknown): number {
  const code = Number(at(error, 'code'));
  if (code >= 400 && code < 600) return code;
  return STATUS_BY_CODE.find(([pattern]) => pattern.test(codesOf(error)))?.[1] ?? 500;
}

const OVERFLOW =
  /context[ _-]?(length|window|size|limit)|(prompt|input) (is )?too long|input token count|too many (input )?tokens|maximum (prompt|model) length|reduce the length|request_too_large/i;
const SIGNATURE = /signature|encrypted[ _]content|`(redacted_)?thinking`|type 'reasoning'|'reasoning' item/i;
const WRONG_SETTING =
  /api[ _-]?key|model_not_found|(unknown|invalid|no such) model|model .{0,80}(not found|does not exist)|does not support tools|location is not supported/i;

function classify(status: number, codes: string, detail: string): FailureCause {
  const all = `${codes} ${detail}`;
  if (status === 402 || /insufficient_quota|billing/i.test(codes)) return 'billing';
  // Rate limits also speak of billing and tokens. One request that is over the limit by itself never passes, though.
  if (status === 429) return /^request too large/i.test(detail) ? 'overflow' : 'rate_limited';
  if (status < 500 && /credit balance|billing|usage limits/i.test(detail)) return 'billing';
  if (status === 401 || status === 403) return 'misconfigured';
  if (status === 413 || OVERFLOW.test(all)) return 'overflow';
  if (status === 529 || /overloaded/i.test(all)) return 'overloaded';
  if (status >= 500 || status === 408 || status === 409) return 'unavailable';
  if (SIGNATURE.test(all)) return 'signature';
  return status < 400 || status === 404 || status === 405 || WRONG_SETTING.test(all) ? 'misconfigured' : 'rejected';
}
