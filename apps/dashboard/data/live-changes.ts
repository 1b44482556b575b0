// Keeps every read of a screen up to date, with no work in the screen.
import { useInterval } from '@mantine/hooks';
import type { Query, QueryClient, QueryKey } from '@tanstack/react-query';
import { useEffect } from 'react';
import { PaddockError, type Live } from '#client';
import { api, type Api, type Route } from '#protocol';
import { refreshAccount } from './account.ts';
import { findUnsaved } from './unsaved.ts';

const POLL_MS = 3000;

const ROUTES: Partial<Record<string, Route>> = api;

/** The reads that a kind of change makes stale, although their paths do not name it. */
const ALSO_STALE: Partial<Record<string, (keyof Api)[]>> = {
  agent: ['exportDeclarations'],
  environment: ['exportDeclarations'],
  deployment: ['exportDeclarations'],
  policy: ['exportDeclarations'],
  provider: ['listModels'],
  session: ['getUsage', 'listUsers', 'getUser', 'listBuilds'],
  api_key: ['listMemberDependents', 'listFormerMembers'],
  member: ['listInvitations'],
};

/**
 * A change to a `vault_credential` concerns each GET with "/vault" in its path. Sessions have channels of their own.
 * @param kind Undefined if anything may have changed.
 */
function concerns(kind: string | undefined, [name, input]: QueryKey): boolean {
  const route = ROUTES[String(name)];
  if (name === 'listSessions' && input === 'of user') return kind === undefined || kind === 'session';
  if (route?.method !== 'GET' || route.path.startsWith('/v1/sessions')) return false;
  // The trail stays still while it is read. Only the question whether it has newer entries is asked again.
  if (name === 'listAudit') return input === 'newest';
  if (kind === undefined) return true;
  const [word = kind] = kind.split('_');
  return route.path.includes(`/${word}`) || (ALSO_STALE[kind]?.some((stale) => stale === name) ?? false);
}

/** A read that is under way may predate the change. It is awaited and not cancelled, or a slow one would never end. */
export function reread(cache: QueryClient, which: (key: QueryKey) => boolean): void {
  for (const query of cache.getQueryCache().findAll({ predicate: ({ queryKey }) => which(queryKey) })) {
    const again = () =>
      cache.invalidateQueries(
        // A hidden tab reads what is stale when it is shown again.
        { predicate: (each) => each === query, refetchType: document.hidden ? 'none' : 'active' },
        { cancelRefetch: false },
      );
    // The timer lets the query take in its result first.
    void Promise.allSettled([query.promise]).then(() => setTimeout(() => void again()));
  }
}

export function useLiveChanges(live: Live | null, cache: QueryClient): void {
  useEffect(() => {
    const changed = (kind?: string): void => {
      if (kind === undefined || kind === 'member' || kind === 'tenant') refreshAccount().catch(() => {});
      reread(cache, (key) => concerns(kind, key));
    };
    return live?.channel('changes', {
      // The first snapshot counts too, since the page's reads began before the subscription did.
      onSnapshot: () => changed(),
      onChange: ({ kind }) => changed(kind),
      // The connection's notice reports this.
      onError: () => {},
    });
  }, [live, cache]);
}

/** For the operator, whose key opens no socket. */
export function usePolledChanges(cache: QueryClient): void {
  useInterval(() => reread(cache, (key) => concerns(undefined, key)), POLL_MS, { autoInvoke: true });
}

/**
 * A failed read keeps its last reply, which would leave a deleted thing on its page. It stays only under an unsaved
 * form, so that what was typed can still be copied. A read with `meta: { keepIfDeleted: true }` always keeps it.
 */
export function forgetIfDeleted(error: unknown, query: Pick<Query<unknown, unknown>, 'setState' | 'meta'>): void {
  if (query.meta?.keepIfDeleted) return;
  if (error instanceof PaddockError && error.status === 404 && !findUnsaved()) query.setState({ data: undefined });
}
