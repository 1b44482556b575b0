import { type Dispatcher, fetch } from 'undici';

const MAX_REDIRECTS = 5;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);

// Any header may hold a key (x-api-key, x-goog-api-key), so only these follow a redirect to another origin.
const HARMLESS_HEADERS = new Set(['accept', 'accept-language', 'content-type', 'range', 'user-agent']);

interface RedirectOptions {
  max: number;
  /** Fetches one URL without following redirects. Use `Egress.fetchFor`, so that each hop gets the address check. */
  send: (url: URL) => Promise<Response>;
  /** Turns a Location header into the next URL. */
  next?: (location: string, from: URL, status: number) => URL;
  isRedirect?: (status: number) => boolean;
}

/** Resolves to the last URL and its response. The response is null if there were more than `max` redirects. */
export async function followRedirects(
  first: URL,
  { max, send, next = (to, from) => new URL(to, from), isRedirect = (code) => REDIRECTS.has(code) }: RedirectOptions,
): Promise<{ url: URL; response: Response | null }> {
  for (let url = first, hops = 0; ; hops++) {
    const response = await send(url);
    const location = isRedirect(response.status) ? response.headers.get('location') : null;
    if (location === null) return { url, response };
    await response.body?.cancel();
    if (hops === max) return { url, response: null };
    url = next(location, url, response.status);
  }
}

/** Like `fetch`, but every hop goes through `pool`, and credentials stay with the origin they were meant for. */
export async function fetchThrough(
  pool: () => Dispatcher,
  input: string | URL | Request,
  init?: RequestInit,
): Promise<Response> {
  // A Request stops following its signal once it is garbage collected, so the caller's own signal is passed on.
  const signal = init?.signal ?? (input instanceof Request ? input.signal : null);
  const text = typeof init?.body === 'string' ? init.body : null;
  const request = new Request(input, { ...init, signal: null });
  let { method } = request;
  let headers = [...request.headers];
  let body = text ?? (request.body && (await request.arrayBuffer()));

  const send = async (url: URL): Promise<Response> => {
    if (!/^https?:$/.test(url.protocol)) throw new TypeError(`A ${url.protocol} URL cannot be fetched.`);
    const response = await fetch(url, { method, headers, body, signal, dispatcher: pool(), redirect: 'manual' });
    // The two types describe one class, in two versions of undici.
    return response as unknown as Response;
  };
  if (request.redirect === 'manual') return send(new URL(request.url));

  const next = (location: string, from: URL, status: number): URL => {
    const to = new URL(location, from);
    if (to.origin !== from.origin) headers = headers.filter(([name]) => HARMLESS_HEADERS.has(name));
    if (status === 303 ? method !== 'HEAD' : status < 303 && method === 'POST') {
      method = 'GET';
      body = null;
      headers = headers.filter(([name]) => !name.startsWith('content-'));
    }
    return to;
  };
  const max = request.redirect === 'error' ? 0 : MAX_REDIRECTS;
  const { url, response } = await followRedirects(new URL(request.url), { max, send, next });
  if (!response) throw new TypeError(`${url.host} redirected ${max ? `more than ${max} times` : 'the request'}.`);
  return response;
}
