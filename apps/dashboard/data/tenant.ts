import { createContext, use } from 'react';
import type { Client, Live } from '#client';
import { TENANT_PARAMETER, type Membership, type Role } from '#protocol';

/** The tenant that this tab shows, and who is looking. */
export interface TenantContextValue extends Membership {
  api: Client;
  /** The tab's one socket. */
  live: Live;
  /** Only for what to show: the gateway decides what is allowed. */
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

/** The props of a link to a route that sends a file, which the browser then streams to disk. */
export function useDownload(): (path: string) => { href: string; download: true } {
  const { tenant } = useTenant();
  return (path) => ({ href: `${path}?${TENANT_PARAMETER}=${tenant.id}`, download: true });
}
