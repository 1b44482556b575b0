import { useSyncExternalStore } from 'react';
import { createClient, PaddockError, type Client } from '#client';
import { CSRF_HEADER, TENANT_HEADER, type SignedIn } from '#protocol';

/** Null when nobody is signed in, and undefined until the gateway has said. */
let account: SignedIn | null | undefined;
const watchers = new Set<() => void>();

// Tabs share the cookie, and the CSRF token changes with it.
const otherTabs = new BroadcastChannel('account');
otherTabs.addEventListener('message', () => void refreshAccount().catch(() => {}));

export function clientFor(tenantId = ''): Client {
  return createClient({
    url: location.origin,
    headers: () => ({ [TENANT_HEADER]: tenantId, [CSRF_HEADER]: account?.csrf_token ?? '' }),
  });
}

/** For the routes that belong to no tenant. */
export const auth = clientFor();

function show(next: SignedIn | null): void {
  account = next;
  for (const watcher of watchers) watcher();
}

/** Call it with the reply of whatever changed the cookie. */
export function setAccount(next: SignedIn | null): void {
  show(next);
  otherTabs.postMessage('changed');
}

export async function refreshAccount(): Promise<void> {
  const before = account;
  const found = await auth.whoAmI().catch((error: unknown) => {
    if (error instanceof PaddockError && error.status === 401) return null;
    throw error;
  });
  // A sign-in that ended meanwhile knows better.
  if (account === before) show(found);
}

export async function signOut(): Promise<void> {
  await auth.signOut();
  setAccount(null);
}

function watch(watcher: () => void): () => void {
  watchers.add(watcher);
  return () => void watchers.delete(watcher);
}

export const useAccount = (): SignedIn | null | undefined => useSyncExternalStore(watch, () => account);
