import { type Dispatcher, fetch } from 'undici';

const MAX_REDIRECTS = 5;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);

// Any header may hold a key (x-api-key, x-goog-api-key), so only these follow a redirect to another origin.
const HARMLESS_HEADERS = new Set(['accept', 'accept-language', 'content-type', 'range', 'user-agent']);

/** Like `fetch`, but every hop goes through `pool`, and credentials stay with the origin they were meant for. */
export async function fetchThrough(
  pool: () => Dispatcher,
  input: string | URL | Request,
  init?: RequestInit,
): Promise<Response> {
  // A Request follows its signal only until it is collected, so the caller's own signal is the one passed on.
  const signal = init?.signal ?? (input instanceof Request ? input.signal : null);
  const text = typeof init?.body === 'string' ? init.body : null;
  const request = new Request(input, { ...init, signal: null });
  let url = new URL(request.url);
  let { method } = request;
  let headers = [...request.headers];
  let body = text ?? (request.body && (await request.arrayBuffer()));

  for (let hops = 0; ; hops++) {
    if (!/^https?:$/.test(url.protocol)) throw new TypeError(`A ${url.protocol} URL cannot be fetched.`);
    const response = await fetch(url, { method, headers, body, signal, dispatcher: pool(), redirect: 'manual' });
    const location = REDIRECTS.has(response.status) ? response.headers.get('location') : null;
    // The two types describe one class, in two versions of undici.
    if (location === null || request.redirect === 'manual') return response as unknown as Response;

    await response.body?.cancel();
    if (request.redirect === 'error') throw new TypeError(`${url.host} redirected the request.`);
    if (hops === MAX_REDIRECTS) throw new TypeError(`${url.host} redirected more than ${MAX_REDIRECTS} times.`);
    const next = new URL(location, url);
    if (next.origin !== url.origin) headers = headers.filter(([name]) => HARMLESS_HEADERS.has(name));
    if (response.status === 303 ? method !== 'HEAD' : response.status < 303 && method === 'POST') {
      method = 'GET';
      body = null;
      headers = headers.filter(([name]) => !name.startsWith('content-'));
    }
    url = next;
  }
}
