import { explain, httpError } from './errors.ts';

const failure = (status, error, headers = {}) =>
  httpError(status, new Headers(headers), typeof error === 'string' ? error : JSON.stringify({ error }));

test.each([
  [
    429,
    { message: 'Quota exceeded; check your plan and billing details.', status: 'RESOURCE_EXHAUSTED' },
    'rate_limited',
  ],
  [429, { message: 'Quota exceeded; check your plan and billing details.', code: 'insufficient_quota' }, 'billing'],
  [429, { message: 'Too many tokens a minute; reduce the length of the prompt.' }, 'rate_limited'],
  [429, { message: 'Request too large for this model on tokens per min' }, 'overflow'],
  [400, { message: 'Your credit balance is too low.' }, 'billing'],
  [402, '', 'billing'],
  [
    429,
    { type: 'rate_limit_error', message: 'Over.', details: { error_code: 'enforced_spend_limit_reached' } },
    'billing',
  ],
  [
    429,
    { type: 'rate_limit_error', message: 'Slower.', details: { error_code: 'ramp_limit_exceeded' } },
    'rate_limited',
  ],
  [429, { message: 'Your project has exceeded its monthly spending cap.', status: 'RESOURCE_EXHAUSTED' }, 'billing'],
  [403, { message: 'Key limit exceeded (monthly limit).' }, 'billing'],
  [
    400,
    { message: '`max_tokens` must be less than or equal to `8192`, which is less than the `context_window`' },
    'output_limit',
  ],
  [400, { message: "'max_tokens' is too large: 9000. This model's maximum context length is 8192 tokens" }, 'overflow'],
  [400, { message: "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead." }, 'rejected'],
  [400, { message: "property 'reasoning_content' is unsupported" }, 'signature'],
  [400, '{"message":"Invocation of model ID x with on-demand throughput isn’t supported."}', 'misconfigured'],
  [413, '<html>Too large</html>', 'overflow'],
  [400, { message: 'the request exceeds the available context size' }, 'overflow'],
  [400, '[{"error":{"message":"Corrupted thought signature."}}]', 'signature'],
  [400, { message: 'Could not process image' }, 'rejected'],
  [422, '{"detail":"bad field"}', 'rejected'],
  [403, { message: 'The request signature does not match.' }, 'misconfigured'],
  [404, '{"error":"model \\"x\\" not found"}', 'misconfigured'],
  [400, { message: 'The model `x` does not exist' }, 'misconfigured'],
  [503, { message: 'The model is overloaded.' }, 'overloaded'],
  [502, '<html>Bad gateway</html>', 'unavailable'],
  [408, '', 'unavailable'],
  [200, { message: 'Slow down', code: 429 }, 'rate_limited'],
])('HTTP %s with %j is %s', (status, error, cause) => expect(failure(status, error).cause).toBe(cause));

const date = 'Sun, 06 Nov 1994 08:49:00 GMT';

test.each([
  [{ 'retry-after': '2' }, {}, 2000],
  [{ 'retry-after': '0.5' }, {}, 500],
  [{ 'retry-after': '86400' }, {}, 86_400_000],
  [{ 'retry-after': '9'.repeat(400) }, {}, 2 ** 31 - 1],
  [{ 'retry-after': '2', 'retry-after-ms': '1500' }, {}, 1500],
  [{ 'retry-after': 'Sun, 06 Nov 1994 08:49:37 GMT', date }, {}, 37_000],
  [{ 'retry-after': 'Sunday, 06-Nov-94 08:49:37 GMT', date }, {}, 37_000],
  [{ 'retry-after': 'Sun Nov  6 08:49:37 1994', date }, {}, 37_000],
  [{ 'retry-after': date }, {}, 0],
  [{ 'retry-after': '-1' }, {}, undefined],
  [{ 'retry-after': 'soon' }, {}, undefined],
  [{}, { details: [{}, { retryDelay: '34s' }] }, 34_000],
  [{}, { message: 'Please try again in 1m2.5s.' }, 62_500],
  [{}, { message: 'Please try again in 20ms.' }, 20],
])('the headers %j with the error %j ask for a wait of %s ms', (headers, error, wait) => {
  expect(failure(429, error, headers).retryAfterMs).toBe(wait);
});

test('a message is short and holds no part of the key, even where it is cut', () => {
  const key = 'sk-"secret"-0123456789';
  const message = explain(failure(400, { message: `${'x'.repeat(985)}${key}${'y'.repeat(50_000)}` }), 'p', [key]);
  expect(message.length).toBeLessThan(1200);
  expect(message).not.toContain('sk-');
  expect(explain(failure(400, JSON.stringify({ sent: key })), 'p', [key])).not.toContain('secret');
});
