import { networkProblem, type Policies } from '#policy';
import { ApiError, invalidRequest, messageOf, shorten, type InputParams } from '#protocol';
import { checkSize, checkTotalSize, policiesInForce, type Sender } from '#sessions';
import type { Caller } from '#store';
import { authorize } from '../auth/authenticator.ts';
import { tenantFetch } from '../http/egress.ts';
import type { Service } from '../http/service.ts';

const MAX_LINKS = 20;
const MAX_REDIRECTS = 5;
const TIMEOUT_MS = 30_000;

/** Fetches the images and documents that inputs name by URL, and returns the sender that carries their bytes. */
export async function fetchLinkedContent(
  { store, egress, settings }: Service,
  caller: Caller,
  inputs: readonly InputParams[],
  field: string,
): Promise<Sender> {
  const sender = { actor: caller.actor, settings, fetched: new Map<object, Buffer>() };
  const links = inputs.flatMap((input, at) =>
    ('content' in input ? input.content : []).flatMap((block, index) =>
      block.type !== 'text' && block.source.type === 'url'
        ? { type: block.type, source: block.source, place: `${field}[${at}].content[${index}]` }
        : [],
    ),
  );
  if (links.length === 0) return sender;
  authorize(caller, 'developer');
  if (links.length > MAX_LINKS)
    throw new ApiError('too_large', `${field}: may name ${MAX_LINKS} URLs. Upload the rest to /v1/files.`);
  const { policies, fetch } = await store.tenant(caller.tenantId, async (tx) => ({
    policies: await policiesInForce(tx),
    fetch: await tenantFetch(egress, tx),
  }));

  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const send = (url: string) => fetch(url, { signal, redirect: 'manual' });
  let total = 0;
  for (const { type, source, place } of links) {
    const chunks: Uint8Array[] = [];
    let size = 0;
    try {
      for await (const chunk of (await follow(source.url, policies, send)) ?? []) {
        checkSize(type, (size += chunk.length), place, settings);
        checkTotalSize((total += chunk.length), place, settings);
        chunks.push(chunk);
      }
    } catch (error) {
      if (error instanceof ApiError) throw error;
      const cause = signal.aborted ? `It took more than ${TIMEOUT_MS / 1000} s.` : causeOf(error);
      throw invalidRequest(`${place}.source.url: cannot be fetched. ${cause} Or upload the file to /v1/files.`);
    }
    sender.fetched.set(source, Buffer.concat(chunks));
  }
  return sender;
}

const causeOf = (error: unknown): string =>
  shorten(messageOf(error instanceof Error && error.cause ? error.cause : error), 500).replace(/\.?$/, '.');

/** Redirects are followed here, so that the policy's list of hosts holds for each. */
async function follow(
  first: string,
  policies: Policies,
  send: (url: string) => Promise<Response>,
): Promise<AsyncIterable<Uint8Array> | null> {
  for (let url = first, hops = 0; hops <= MAX_REDIRECTS; hops++) {
    const problem = networkProblem(url, { type: 'unrestricted' }, policies);
    if (problem) throw new Error(problem);
    const response = await send(url);
    if (response.ok) return response.body;
    await response.body?.cancel();
    const location = response.status < 400 ? response.headers.get('location') : null;
    if (location === null) throw new Error(`Its server answered ${response.status}. Check that it needs no sign-in.`);
    url = new URL(location, url).href;
  }
  throw new Error(`It redirects more than ${MAX_REDIRECTS} times.`);
}
