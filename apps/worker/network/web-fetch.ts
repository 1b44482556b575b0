import {
  AddressError,
  byteScrubber,
  isDistinct,
  originOf,
  textScrubber,
  type Egress,
  type EgressDenial,
  type ProxySecret,
} from '#egress';
import { FRESH_SHELL, judge } from '#policy';
import { head, messageOf, ofType, shorten, type WebFetchLimits } from '#protocol';
import type { Settings } from '#settings';
import type { Page } from '#tools';
import { BYTES_PER_TOKEN, recogniseImage } from '#agent';
import type { EffectContext } from '../session/effect-context.ts';
import { permissionOf } from './access.ts';
import { mayBeText, readable } from './readable.ts';
import type { SessionNetwork } from './session-network.ts';

const MAX_REDIRECTS = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const HEADERS = { 'user-agent': 'Paddock web_fetch', accept: 'text/markdown, text/html;q=0.9, */*;q=0.5' };

interface Errand {
  session: SessionNetwork;
  context: EffectContext;
  egress: Egress;
  settings: Settings;
  signal: AbortSignal;
}

const failed = (reason: string): Page => ({ ok: false, reason });

function limitsOf({ session: { agent } }: EffectContext): WebFetchLimits {
  const [toolset] = ofType(agent.tools, 'agent_toolset_20260401');
  return toolset?.configs.find((config) => config.name === 'web_fetch') ?? {};
}

function refusalByAgent({ hostname }: URL, context: EffectContext): EgressDenial | null {
  const { allowed_domains: allowed, blocked_domains: blocked } = limitsOf(context);
  const covers = (domain: string): boolean => `.${hostname}`.endsWith(`.${domain}`);
  if (allowed ? allowed.some(covers) : !blocked?.some(covers)) return null;
  const list = allowed ? 'allowed_domains' : 'blocked_domains';
  return { cause: 'request', reason: `${hostname} is ruled out by the ${list} of the agent's web_fetch.` };
}

/** The gate has judged the first host only. */
function needsJudging(url: URL, { session: { agent }, policies }: EffectContext): boolean {
  const call = { tool: 'web_fetch', input: { url: url.href }, agentId: agent.id, shell: FRESH_SHELL };
  return judge(call, policies, { permission: permissionOf(agent, 'web_fetch'), grants: [] }).decision !== 'allow';
}

async function startOf(body: Response['body'], maxBytes: number): Promise<{ bytes: Buffer; whole: boolean }> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > maxBytes) break;
  }
  return { bytes: Buffer.concat(chunks).subarray(0, maxBytes), whole: size <= maxBytes };
}

async function pageOf(response: Response, url: string, secrets: ProxySecret[], errand: Errand): Promise<Page> {
  const { context, settings, signal } = errand;
  const scrubber = textScrubber(secrets);
  const { PADDOCK_MAX_FETCH_BYTES: maxBytes } = settings;
  const { status, body } = response;
  const contentType = response.headers.get('content-type') ?? '';
  const kind = /^[\w.+-]{1,30}\/[\w.+-]{1,80}/.exec(scrubber.apply(contentType))?.[0] ?? 'of no stated type';
  const noText = failed(`The response (status ${status}, ${kind}) is not text. Download it with curl.`);
  const labelledImage = /^image\/(png|jpe?g|gif|webp)/i.test(contentType);
  if (!labelledImage && !mayBeText(contentType)) {
    await body?.cancel();
    return noText;
  }
  const { bytes, whole } = await startOf(body, maxBytes);
  if (response.ok && recogniseImage(bytes)) {
    if (whole) return { ok: true, url, image: bytes };
    return failed(
      `The image has over ${maxBytes} bytes (PADDOCK_MAX_FETCH_BYTES). Download it with curl, and read it.`,
    );
  }
  // Reading a page can both disguise a secret, by wrapping it, and reveal one, by decoding it.
  const read = labelledImage
    ? null
    : await readable(byteScrubber(secrets).bytes(bytes, whole), { contentType, url }, signal, context.tenantId);
  if (read === null) return noText;
  const text = scrubber.apply(read);
  const tokens = limitsOf(context).max_content_tokens ?? Infinity;
  if (text.length > tokens * BYTES_PER_TOKEN) {
    const start = head(text, tokens * BYTES_PER_TOKEN);
    return { ok: true, url, status, text: start, cut: `the agent's max_content_tokens is ${tokens}` };
  }
  const cut = whole ? null : `only ${maxBytes} bytes are read (PADDOCK_MAX_FETCH_BYTES)`;
  return { ok: true, url, status, text, cut };
}

async function follow(first: URL, errand: Errand): Promise<Page> {
  const { session, context, egress, signal } = errand;
  let url = first;
  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    const named = hops === 0 ? 'The URL' : `The page redirects to ${shorten(url.href, 2000)}, which`;
    const origin = url.username || url.password ? null : originOf(url.href);
    if (!origin) return failed(`${named} is not a plain URL of HTTP or HTTPS with a valid host.`);
    const blocked = (refusal: EgressDenial): Page => {
      session.onDenied(origin, refusal);
      return failed(`${named} is blocked. ${refusal.reason}`);
    };
    const rules = await session.rules();
    const refusal = refusalByAgent(origin, context) ?? rules.denialOf(origin);
    if (refusal) return blocked(refusal);
    if (url.hostname !== first.hostname && needsJudging(url, context)) {
      return failed(`${named} the policy has to judge by itself. Call web_fetch with that URL if you need it.`);
    }

    // It sends no secret, but the host may show one that a command has sent.
    const secrets = rules.secretsAt(origin).filter(isDistinct);
    let response: Response;
    try {
      response = await egress.fetchFor(rules.privateHosts, context.tenantId)(url, {
        headers: HEADERS,
        redirect: 'manual',
        signal,
      });
    } catch (error) {
      if (!(error instanceof AddressError && error.code === 'ADDRESS_REFUSED')) throw error;
      return blocked({ cause: 'address', reason: error.message });
    }
    const given = REDIRECTS.has(response.status) ? response.headers.get('location') : null;
    if (given === null) return pageOf(response, url.href, secrets, errand);
    const location = byteScrubber(secrets).apply(given);
    await response.body?.cancel();
    if (!URL.canParse(location, url.href)) return failed('The page redirects to something that is no URL.');
    url = new URL(location, url);
  }
  return failed(`The page redirects more than ${MAX_REDIRECTS} times.`);
}

export async function fetchPage(url: URL, errand: Errand): Promise<Page> {
  const { PADDOCK_FETCH_SECONDS: seconds } = errand.settings;
  const late = AbortSignal.timeout(seconds * 1000);
  try {
    return await follow(url, { ...errand, signal: AbortSignal.any([errand.signal, late]) });
  } catch (error) {
    if (errand.signal.aborted) return failed('The call was interrupted.');
    if (late.aborted) return failed(`The page took more than ${seconds} s (PADDOCK_FETCH_SECONDS).`);
    const cause = error instanceof TypeError && error.cause ? error.cause : error;
    return failed(`The page could not be fetched: ${shorten(messageOf(cause), 500)}`);
  }
}
