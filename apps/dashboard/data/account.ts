import { createClient, PaddockError, type Client } from '#client';
import { CSRF_HEADER, TENANT_HEADER, type SignedIn } from '#protocol';
import { createStore } from './store.ts';
import { forgetUnsaved } from './unsaved.ts';

/** Null when nobody is signed in, and undefined until the gateway has answered. */
const account = createStore<SignedIn | null | undefined>(undefined);

/** Each look at the account, and each change of it, takes a number. The highest that has an answer is shown. */
const numbers = { taken: 0, shown: 0 };

export const useAccount = account.useValue;

// Tabs share the cookie, and the CSRF token changes with it.
const otherTabs = new BroadcastChannel('account');
otherTabs.addEventListener('message', () => void refreshAccount().catch(() => {}));

export function clientFor(tenantId = ''): Client {
  return createClient({
    url: location.origin,
    headers: () => ({ [TENANT_HEADER]: tenantId, [CSRF_HEADER]: account.get()?.csrf_token ?? '' }),
  });
}

/** The client for routes that belong to no tenant. */
export const auth = clientFor();

/** Call this with the reply of any request that changed the cookie. */
export function setAccount(next: SignedIn | null): void {
  numbers.shown = ++numbers.taken;
  account.set(next);
  otherTabs.postMessage('changed');
}

export async function refreshAccount(): Promise<void> {
  const number = ++numbers.taken;
  const found = await auth.whoAmI().catch((error: unknown) => {
    if (error instanceof PaddockError && error.status === 401) return null;
    throw error;
  });
  if (number < numbers.shown) return;
  numbers.shown = number;
  const before = account.get();
  // An equal account is kept, since a new one makes the whole page render again.
  if (JSON.stringify(found) !== JSON.stringify(before)) account.set(found);
  // Single sign-on ends with a page load, which another tab may be waiting for.
  if (before === undefined && found) otherTabs.postMessage('loaded');
}

export async function signOut(): Promise<void> {
  await auth.signOut();
  forgetUnsaved();
  setAccount(null);
}
