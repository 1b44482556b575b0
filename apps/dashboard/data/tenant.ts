import { createContext, use } from 'react';
import type { Client, Live } from '#client';
import type { Membership, Role } from '#protocol';

/** The tenant that this tab shows, and the member who is signed in. */
export interface TenantContextValue extends Membership {
  api: Client;
  /** The tab's one socket. */
  live: Live;
  /** Decides only what is shown. The gateway decides what is allowed. */
  can: (needed: Role) => boolean;
}

export const TenantContext = createContext<TenantContextValue | null>(null);

export function useTenant(): TenantContextValue {
  const value = use(TenantContext);
  if (!value) throw new Error('useTenant needs the shell around it');
  return value;
}

/** A link that opens in this tenant, whichever one its reader last used. */
export const tenantLink = (path: string, tenantId: string): string => `${path}?tenant=${encodeURIComponent(tenantId)}`;
