import { setTimeout as sleep } from 'node:timers/promises';
import { networkProblem, type Policies } from '#policy';
import { SYSTEM, type RefreshFault } from '#protocol';
import { SetupError } from '#settings';
import { isOutage, type Store, type TenantTx, type UsableCredential } from '#store';
import { McpFailure } from './failure.ts';
import { exchange, type Exchange, type Failed } from './oauth.ts';

const EXPIRY_MARGIN_MS = 30_000;
/** Short, since a server that takes a spent refresh token again does so only briefly. Its holder keeps extending it. */
const CLAIM_MS = 12_000;
const POLL_MS = 200;

/** How one tenant gets to the outside. */
export interface Reach {
  store: Store;
  tenantId: string;
  policies: Policies;
  /** Makes the address check. */
  fetch: typeof fetch;
}

type Refresh = Failed | { status: 'succeeded' };

const NO_REFRESH: Refresh = { status: 'no_refresh_token', reason: 'it has no refresh token' };

const underWay = new Set<Promise<unknown>>();

/** A process waits for this before it closes its store, since a reply may hold the only copy of a refresh token. */
export async function finishRefreshes(): Promise<void> {
  while (underWay.size > 0) await Promise.allSettled(underWay);
}

/** A refusal that follows a refresh without an answer means that the answer held the next token. */
function faultAfter(before: RefreshFault | null, { fault }: Failed): RefreshFault | null {
  if (before === 'lost' || (before === 'unanswered' && fault === 'refused')) return 'lost';
  return fault ?? before;
}

function opened<T>(open: () => T): T {
  try {
    return open();
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    const facts = { unsent: true, unauthorised: true };
    throw new McpFailure(`has a credential that cannot be read. ${error.message.replace(/\.$/, '')}`, facts);
  }
}

/** A credential's token for one listing, call or probe, during which it is refreshed at most once. */
export class Bearer {
  /** How the refresh went, if there was one. */
  refreshed: Refresh | null = null;
  #refreshing: Promise<void> | undefined;
  #granted: string | undefined;

  constructor(
    private readonly reach: Reach,
    readonly credential: UsableCredential,
  ) {}

  async token(): Promise<string> {
    const { auth } = this.credential;
    const expiry = auth.type === 'mcp_oauth' && auth.refresh && auth.expires_at;
    if (expiry && Date.parse(expiry) < Date.now() + EXPIRY_MARGIN_MS) await this.refresh();
    return this.#granted ?? opened(() => this.credential.value());
  }

  refresh(): Promise<void> {
    return (this.#refreshing ??= this.#refreshInTurn().then((refreshed) => void (this.refreshed = refreshed)));
  }

  async #refreshInTurn(): Promise<Refresh> {
    const { id, auth } = this.credential;
    if (auth.type !== 'mcp_oauth' || !auth.refresh) return NO_REFRESH;
    const barred = networkProblem(auth.refresh.token_endpoint, { type: 'unrestricted' }, this.reach.policies);
    if (barred) return { status: 'connect_error', reason: barred.replace(/\.$/, '') };
    for (; ; await sleep(POLL_MS)) {
      const turn = await this.#transact(async (tx) => {
        const claimed = await tx.credentials.claimRefresh(id, CLAIM_MS);
        const current = await this.#current(tx);
        const value = opened(() => current?.value());
        const stale = value === opened(() => this.credential.value());
        if (claimed && !stale) tx.credentials.releaseRefresh(id);
        return { claimed, current, value, stale };
      });
      if (!turn.current) return NO_REFRESH;
      if (turn.stale && turn.claimed) {
        const spending = this.#spend(turn.current);
        underWay.add(spending);
        return spending.finally(() => underWay.delete(spending));
      }
      if (turn.stale) continue;
      // Another process has refreshed it, or a person has replaced it.
      this.#granted = turn.value;
      return { status: 'succeeded' };
    }
  }

  async #spend(credential: UsableCredential): Promise<Refresh> {
    const { auth } = credential;
    const [refreshToken, clientSecret] = opened(() => [credential.refreshToken(), credential.clientSecret()] as const);
    if (auth.type !== 'mcp_oauth' || !auth.refresh || !refreshToken) return NO_REFRESH;
    const { refresh } = auth;
    const ask = async (before: RefreshFault | null): Promise<Exchange> => {
      const outcome = await exchange(refresh, { refreshToken, clientSecret }, this.reach.fetch);
      if (outcome.status === 'succeeded' || outcome.refreshToken) return outcome;
      return { ...outcome, fault: faultAfter(before, outcome) ?? undefined };
    };
    const extend = (): Promise<void> =>
      this.reach.store.tenant(this.reach.tenantId, async (tx) => tx.credentials.extendRefresh(credential.id, CLAIM_MS));
    const extending = setInterval(() => void extend().catch(() => undefined), CLAIM_MS / 6);
    try {
      let outcome = await ask(credential.refreshFault);
      // Many servers take a spent token again for some seconds, for just this case.
      if (outcome.status !== 'succeeded' && outcome.fault === 'unanswered') outcome = await ask('unanswered');
      await this.#store(refreshToken, outcome);
      if (outcome.status !== 'succeeded') return outcome;
      this.#granted = outcome.accessToken;
      return { status: 'succeeded' };
    } finally {
      clearInterval(extending);
    }
  }

  /** A new refresh token exists only in memory, so this waits for as long as Postgres is away. */
  async #store(spent: string, outcome: Exchange): Promise<void> {
    for (; ; await sleep(POLL_MS)) {
      try {
        return await this.#transact((tx) => this.#record(tx, spent, outcome));
      } catch (error) {
        if (!isOutage(error) || !outcome.refreshToken) throw error;
      }
    }
  }

  async #record(tx: TenantTx, spent: string, outcome: Exchange): Promise<void> {
    const { id, vaultId } = this.credential;
    await tx.vaults.lock(vaultId);
    tx.credentials.releaseRefresh(id);
    const current = await this.#current(tx);
    // What a person has entered meanwhile stands.
    if (current?.auth.type !== 'mcp_oauth' || current.refreshToken() !== spent) return;
    const audit = (action: string, details: object): void =>
      tx.audit.record({
        action: `vault_credential.${action}`,
        actor: SYSTEM,
        targetId: id,
        details: { vault_id: vaultId, ...details },
      });
    const { refreshToken } = outcome;
    if (outcome.status !== 'succeeded') {
      if (refreshToken) await tx.credentials.update(id, { secrets: { refreshToken } });
      tx.credentials.noteRefreshFault(id, outcome.fault ?? null);
      return audit('refresh_failed', { reason: outcome.reason, fault: outcome.fault });
    }
    tx.credentials.noteRefreshFault(id, null);
    const { accessToken: value, expiresIn } = outcome;
    const expires_at = expiresIn ? new Date(Date.now() + expiresIn * 1000).toISOString() : null;
    await tx.credentials.update(id, { auth: { ...current.auth, expires_at }, secrets: { value, refreshToken } });
    audit('refreshed', { expires_at });
  }

  async #current(tx: TenantTx): Promise<UsableCredential | undefined> {
    return (await tx.credentials.usable([this.credential.vaultId])).find(({ id }) => id === this.credential.id);
  }

  #transact<T>(work: (tx: TenantTx) => Promise<T>): Promise<T> {
    return this.reach.store.patiently(this.reach.tenantId, work);
  }
}
