import { Inject, Injectable } from '@nestjs/common';
import { Egress } from '#egress';
import { networkProblem, type Policies } from '#policy';
import { messageOf, ApiError, shorten, type InputParams } from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import { Store, type Caller } from '#store';
import { authorize } from '../auth/authenticator.ts';
import { TenantPolicies } from '../policy/documents.ts';
import { requireFit, requireTotalFit } from './content-limits.ts';

const MAX_LINKS = 20;
const MAX_REDIRECTS = 5;
const WITHIN_MS = 30_000;

const fetched = new WeakMap<object, Buffer>();

/** What `LinkedContent.fetch` got for a block's source. */
export function linkedBytes(source: { type: 'url' }): Buffer {
  const bytes = fetched.get(source);
  if (!bytes) throw new Error("A block's URL was not fetched before its transaction");
  return bytes;
}

/** Fetches the images and documents that messages name by URL. It comes before their transaction, which must wait for no server. */
@Injectable()
export class LinkedContent {
  constructor(
    private readonly store: Store,
    private readonly egress: Egress,
    private readonly policies: TenantPolicies,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  async fetch(caller: Caller, inputs: readonly InputParams[], field: string): Promise<void> {
    const links = inputs.flatMap((input, at) =>
      ('content' in input ? input.content : []).flatMap((block, index) =>
        block.type !== 'text' && block.source.type === 'url'
          ? { type: block.type, source: block.source, place: `${field}[${at}].content[${index}]` }
          : [],
      ),
    );
    if (links.length === 0) return;
    authorize(caller, 'developer');
    if (links.length > MAX_LINKS)
      throw new ApiError('too_large', `${field}: may name ${MAX_LINKS} URLs. Upload the rest to /v1/files.`);
    const { policies, privateHosts } = await this.store.tenant(caller.tenantId, async (tx) => ({
      policies: await this.policies.inForce(tx),
      privateHosts: (await tx.account.get()).quotas.private_hosts ?? [],
    }));

    const signal = AbortSignal.timeout(WITHIN_MS);
    const send = (url: string) =>
      this.egress.fetchFor(privateHosts, caller.tenantId)(url, { signal, redirect: 'manual' });
    let total = 0;
    for (const { type, source, place } of links) {
      const chunks: Uint8Array[] = [];
      let size = 0;
      try {
        for await (const chunk of (await follow(source.url, policies, send)) ?? []) {
          requireFit(type, (size += chunk.length), place, this.settings);
          requireTotalFit((total += chunk.length), place, this.settings);
          chunks.push(chunk);
        }
      } catch (error) {
        if (error instanceof ApiError) throw error;
        const cause = signal.aborted ? `It took more than ${WITHIN_MS / 1000} s.` : causeOf(error);
        throw new ApiError(
          'invalid_request',
          `${place}.source.url: cannot be fetched. ${cause} Or upload the file to /v1/files.`,
        );
      }
      fetched.set(source, Buffer.concat(chunks));
    }
  }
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
