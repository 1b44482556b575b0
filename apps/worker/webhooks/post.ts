import { Webhook } from 'standardwebhooks';
import { AddressError } from '#egress';
import { SetupError } from '#settings';
import type { AttemptResult, ClaimedDelivery } from '#store';

interface PostOptions {
  fetch: typeof fetch;
  timeoutSeconds: number;
  stopping: AbortSignal;
}

/** Makes one signed attempt. The reply's body is never read, so it can neither fill memory nor echo a secret into the log. */
export async function post(claim: ClaimedDelivery, body: string, options: PostOptions): Promise<AttemptResult> {
  const began = performance.now();
  const took = (): number => Math.round(performance.now() - began);
  const timeout = AbortSignal.timeout(options.timeoutSeconds * 1000);
  try {
    const { url, secret } = claim.endpoint();
    const now = new Date();
    const response = await options.fetch(url, {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        'user-agent': 'Paddock',
        'webhook-id': claim.id,
        'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
        'webhook-signature': new Webhook(secret).sign(claim.id, now, body),
      },
      body,
      redirect: 'manual',
      signal: AbortSignal.any([timeout, options.stopping]),
    });
    await response.body?.cancel().catch(() => undefined);
    return { duration_ms: took(), status: response.status, error: problemWith(response.status) };
  } catch (error) {
    const timedOut = `The endpoint did not answer within ${options.timeoutSeconds} s (PADDOCK_WEBHOOK_SECONDS).`;
    return { duration_ms: took(), status: null, error: timeout.aborted ? timedOut : explain(error, options.stopping) };
  }
}

function problemWith(status: number): string | null {
  if (status < 300) return null;
  if (status < 400) return 'The endpoint redirected, and redirects are not followed. Use its final address.';
  return `The endpoint answered ${status}.`;
}

/** A network error's own message is left out, because it can hold the URL or an internal address. */
function explain(error: unknown, stopping: AbortSignal): string {
  if (error instanceof AddressError) return error.message;
  if (error instanceof SetupError)
    return 'This webhook was stored under another PADDOCK_SECRET_KEY. Restore that key, or add the webhook again.';
  if (stopping.aborted) return 'The worker stopped before the endpoint answered.';
  const cause = error instanceof Error ? error.cause : undefined;
  const code = typeof cause === 'object' && cause !== null && 'code' in cause ? ` (${String(cause.code)})` : '';
  return `The connection to the endpoint failed${code}.`;
}
