import { setTimeout as sleep } from 'node:timers/promises';
import { networkProblem, type Policies } from '#policy';
import { SYSTEM, type RefreshFault } from '#protocol';
import { SetupError } from '#settings';
import { isOutage, type Store, type TenantTx, type UsableCredential } from '#store';
import { McpError } from './errors.ts';
import { requestRefresh, type RefreshResult, type RefreshFailure } from './oauth.ts';

const EXPIRY_MARGIN_MS = 30_000;
/**
 * How long a claim on a refresh lasts unless its holder extends it. It is short so that another process can repeat the
 * refresh after a crash, while the server may still accept the used refresh token.
 */
const CLAIM_MS = 12_000;
const POLL_MS = 200;

/** What a refresh needs to know about its tenant. */
export interface RefreshContext {
  store: Store;
  tenantId: string;
  policies: Policies;
  /** Must make the address check. */
  fetch: typeof fetch;
}

type RefreshStatus = RefreshFailure | { status: 'succeeded' };

const NO_REFRESH: RefreshStatus = { status: 'no_refresh_token', reason: 'it has no refresh token' };

const inFlight = new Set<Promise<unknown>>();

/** A process waits for this before it closes its store, since a reply may hold the only copy of a refresh token. */
export async function finishRefreshes(): Promise<void> {
  while (inFlight.size > 0) await Promise.allSettled(inFlight);
}

/** If a refresh got no answer and the next one is refused, the lost answer held the new refresh token. */
function faultAfter(before: RefreshFault | null, { fault }: RefreshFailure): RefreshFault | null {
  if (before === 'lost' || (before === 'unanswered' && fault === 'refused')) return 'lost';
  return fault ?? before;
}

function decrypted<T>(open: () => T): T {
  try {
    return open();
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    const facts = { unsent: true, unauthorised: true };
    throw new McpError(`has a credential that cannot be read. ${error.message.replace(/\.$/, '')}`, facts);
  }
}

/** A credential's token for one listing, call or probe, during which it is refreshed at most once. */
export class TokenSource {
  /** How the refresh went, if there was one. */
  refreshed: RefreshStatus | null = null;
  #refreshing: Promise<void> | undefined;
  #granted: string | undefined;

  constructor(
    private readonly context: RefreshContext,
    readonly credential: UsableCredential,
  ) {}

  async token(): Promise<string> {
    const { auth } = this.credential;
    const expiry = auth.type === 'mcp_oauth' && auth.refresh && auth.expires_at;
    if (expiry && Date.parse(expiry) < Date.now() + EXPIRY_MARGIN_MS) await this.refresh();
    return this.#granted ?? decrypted(() => this.credential.value());
  }

  refresh(): Promise<void> {
    return (this.#refreshing ??= this.#refreshExclusively().then((refreshed) => void (this.refreshed = refreshed)));
  }

  async #refreshExclusively(): Promise<RefreshStatus> {
    const { id, auth } = this.credential;
    if (auth.type !== 'mcp_oauth' || !auth.refresh) return NO_REFRESH;
    const problem = networkProblem(auth.refresh.token_endpoint, { type: 'unrestricted' }, this.context.policies);
    if (problem) return { status: 'connect_error', reason: problem.replace(/\.$/, '') };
    for (; ; await sleep(POLL_MS)) {
      const claim = await this.#transact(async (tx) => {
        const claimed = await tx.credentials.claimRefresh(id, CLAIM_MS);
        const current = await this.#current(tx);
        const value = decrypted(() => current?.value());
        const stale = value === decrypted(() => this.credential.value());
        if (claimed && !stale) tx.credentials.releaseRefresh(id);
        return { claimed, current, value, stale };
      });
      if (!claim.current) return NO_REFRESH;
      if (claim.stale && claim.claimed) {
        const exchanging = this.#exchange(claim.current);
        inFlight.add(exchanging);
        return exchanging.finally(() => inFlight.delete(exchanging));
      }
      if (claim.stale) continue;
      // Another process has refreshed it, or a person has replaced it.
      this.#granted = claim.value;
      return { status: 'succeeded' };
    }
  }

  async #exchange(credential: UsableCredential): Promise<RefreshStatus> {
    const { auth } = credential;
    const [refreshToken, clientSecret] = decrypted(
      () => [credential.refreshToken(), credential.clientSecret()] as const,
    );
    if (auth.type !== 'mcp_oauth' || !auth.refresh || !refreshToken) return NO_REFRESH;
    const { refresh } = auth;
    const request = async (before: RefreshFault | null): Promise<RefreshResult> => {
      const result = await requestRefresh(refresh, { refreshToken, clientSecret }, this.context.fetch);
      if (result.status === 'succeeded' || result.refreshToken) return result;
      return { ...result, fault: faultAfter(before, result) ?? undefined };
    };
    const extend = (): Promise<void> =>
      this.context.store.tenant(this.context.tenantId, async (tx) =>
        tx.credentials.extendRefresh(credential.id, CLAIM_MS),
      );
    const extending = setInterval(() => void extend().catch(() => undefined), CLAIM_MS / 6);
    try {
      let result = await request(credential.refreshFault);
      // Many servers accept a used refresh token again for some seconds, in case their answer was lost.
      if (result.status !== 'succeeded' && result.fault === 'unanswered') result = await request('unanswered');
      await this.#store(refreshToken, result);
      if (result.status !== 'succeeded') return result;
      this.#granted = result.accessToken;
      return { status: 'succeeded' };
    } finally {
      clearInterval(extending);
    }
  }

  /** A new refresh token exists only in memory, so this retries for as long as Postgres is down. */
  async #store(used: string, result: RefreshResult): Promise<void> {
    for (; ; await sleep(POLL_MS)) {
      try {
        return await this.#transact((tx) => this.#record(tx, used, result));
      } catch (error) {
        if (!isOutage(error) || !result.refreshToken) throw error;
      }
    }
  }

  async #record(tx: TenantTx, used: string, result: RefreshResult): Promise<void> {
    const { id, vaultId } = this.credential;
    await tx.vaults.lock(vaultId);
    tx.credentials.releaseRefresh(id);
    const current = await this.#current(tx);
    // If a person has replaced the credential meanwhile, their value is kept.
    if (current?.auth.type !== 'mcp_oauth' || current.refreshToken() !== used) return;
    const audit = (action: string, details: object): void =>
      tx.audit.record({
        action: `vault_credential.${action}`,
        actor: SYSTEM,
        targetId: id,
        details: { vault_id: vaultId, ...details },
      });
    const { refreshToken } = result;
    if (result.status !== 'succeeded') {
      if (refreshToken) await tx.credentials.update(id, { secrets: { refreshToken } });
      tx.credentials.noteRefreshFault(id, result.fault ?? null);
      return audit('refresh_failed', { reason: result.reason, fault: result.fault });
    }
    tx.credentials.noteRefreshFault(id, null);
    const { accessToken: value, expiresIn } = result;
    const expires_at = expiresIn ? new Date(Date.now() + expiresIn * 1000).toISOString() : null;
    await tx.credentials.update(id, { auth: { ...current.auth, expires_at }, secrets: { value, refreshToken } });
    audit('refreshed', { expires_at });
  }

  async #current(tx: TenantTx): Promise<UsableCredential | undefined> {
    return (await tx.credentials.usable([this.credential.vaultId])).find(({ id }) => id === this.credential.id);
  }

  #transact<T>(work: (tx: TenantTx) => Promise<T>): Promise<T> {
    return this.context.store.tenantWithRetry(this.context.tenantId, work);
  }
}
