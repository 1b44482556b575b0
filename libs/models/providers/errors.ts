import type { FailureCause } from '#agent';
import { textScrubber, type AddressError } from '#egress';
import { at, listAt, messageOf, parseJson, shorten, storableText } from '#protocol';
import { classify } from './causes.ts';
import { retryAfterMs } from './retry-after.ts';

const MAX_DETAIL_CHARS = 1000;
// Shorter keys are placeholders for servers that want none, and hiding them would garble ordinary words.
const MIN_SECRET_CHARS = 4;

/** Why a request failed. Its message may still hold the key, so show it only through `explain`. */
export class ProviderError extends Error {
  constructor(
    override readonly cause: FailureCause,
    detail: string,
    readonly status: number | null = null,
    readonly retryAfterMs?: number,
  ) {
    super(detail);
  }
}

const NO_TOOLS = 'An agent needs a model that can call tools, on a server that is set up for them.';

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
  misconfigured: [
    'cannot be used as it is set up',
    "Check the provider's api_key or credentials, its base_url, and the model's id.",
  ],
};

/** The error as a message for the tenant, without the secrets. */
export function explain(
  { cause, message, status }: ProviderError,
  providerName: string,
  secrets: readonly string[],
): string {
  const sought = secrets.filter(({ length }) => length >= MIN_SECRET_CHARS);
  const scrubbed = textScrubber(sought.map((value) => ({ value, placeholder: '[key]' }))).apply(message);
  const detail = storableText(shorten(scrubbed.replace(/\s+/g, ' ').trim(), MAX_DETAIL_CHARS)) || 'it gave no reason';
  const [problem, usual] = SUMMARIES[cause];
  const remedy = cause === 'misconfigured' && /\btools?\b/.test(message) ? NO_TOOLS : usual;
  const http = status === null ? '' : ` (HTTP ${status})`;
  return `The provider ${providerName} ${problem}${http}: ${detail}${/[.!?…]$/.test(detail) ? '' : '.'} ${remedy}`.trim();
}

/** Reads an error body, in any of the shapes that providers and the proxies in front of them use. */
export function httpError(status: number, headers: Headers, text: string): ProviderError {
  const error = errorIn(parseJson(text));
  const detail = detailOf(error) ?? text;
  const cause = classify(status < 300 ? statusOf(error) : status, codesOf(error), detail);
  return new ProviderError(cause, detail, status, retryAfterMs(headers, error, detail));
}

/** Reads an error event in a stream, or whatever the SDK or the connection threw. */
export function toProviderError(thrown: unknown): ProviderError {
  if (thrown instanceof ProviderError) return thrown;
  if (at(thrown, 'code') === ('ADDRESS_REFUSED' satisfies AddressError['code'])) {
    return new ProviderError('misconfigured', messageOf(thrown));
  }
  const body = at(thrown, 'responseBody');
  const event = typeof body === 'string' ? parseJson(body) : thrown;
  const unparsed = at(event, 'name') === 'AI_TypeValidationError' ? at(event, 'value') : undefined;
  if (unparsed !== undefined) {
    // Bedrock's errors in a stream, and llama.cpp's, are not in the shape that the SDK expects of one.
    const inner = at(unparsed, 'error');
    const error = typeof inner === 'string' ? (parseJson(inner) ?? inner) : (inner ?? unparsed);
    if (detailOf(error) !== undefined) return toProviderError({ error });
    return new ProviderError(
      'invalid_reply',
      `it sent an event that its format does not have: ${JSON.stringify(unparsed)}`,
    );
  }
  if (typeof at(event, 'stack') === 'string') return new ProviderError('unavailable', causesOf(event));
  if (Array.isArray(at(event, 'choices'))) {
    return new ProviderError(
      'misconfigured',
      'it speaks Chat Completions, for which the provider type is openai_compatible',
    );
  }
  const error = at(event, 'response', 'error') ?? at(event, 'error') ?? event;
  const detail = detailOf(error) ?? 'it sent an error event';
  const cause = classify(statusOf(error), codesOf(error), detail);
  return new ProviderError(cause, detail, null, retryAfterMs(new Headers(), error, detail));
}

function errorIn(parsed: unknown): unknown {
  const body: unknown = Array.isArray(parsed) ? parsed[0] : parsed;
  return at(body, 'error') ?? body;
}

/** OpenRouter says only "Provider returned error", and passes on what that provider said as `metadata.raw`. */
function upstreamOf(error: unknown): unknown {
  const raw = at(error, 'metadata', 'raw');
  return errorIn(typeof raw === 'string' ? (parseJson(raw) ?? raw) : raw);
}

function detailOf(error: unknown): string | undefined {
  const said = [error, upstreamOf(error)].flatMap(
    (each) =>
      [each, at(each, 'message'), at(each, 'Message'), at(each, 'detail')].find((found) => typeof found === 'string') ??
      [],
  );
  return said.length > 0 ? said.join(': ') : undefined;
}

function codesOf(error: unknown): string {
  const codes = [error, upstreamOf(error)].flatMap((each) => [
    at(each, 'type'),
    at(each, 'code'),
    at(each, 'status'),
    at(each, 'details', 'error_code'),
    ...listAt(each, 'details').map((detail) => at(detail, 'reason')),
  ]);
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

/** Infers the HTTP status of an error that arrived inside a 200 response. */
function statusOf(error: unknown): number {
  const code = Number(at(error, 'code'));
  if (code >= 400 && code < 600) return code;
  return STATUS_BY_CODE.find(([pattern]) => pattern.test(codesOf(error)))?.[1] ?? 500;
}
