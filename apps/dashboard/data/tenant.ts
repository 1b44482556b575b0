import { createContext, use } from 'react';
import type { Client, Live } from '#client';
import { hasRole, Role, type CallerAccess, type Membership } from '#protocol';

/** The tenant that this tab shows, and who is looking. */
export interface InTenant extends Membership {
  api: Client;
  /** The tab's one socket. */
  live: Live;
  /** Only for what to show: the gateway decides what is allowed. */
  can: (access: CallerAccess) => boolean;
}

export const TenantContext = createContext<InTenant | null>(null);

export function useTenant(): InTenant {
  const inTenant = use(TenantContext);
  if (!inTenant) throw new Error('useTenant needs the shell around it');
  return inTenant;
}

export function mayUse({ tenant, member }: Membership, access: CallerAccess): boolean {
  if (tenant.id === 'operator') return access.endsWith('operator');
  return access !== 'operator' && hasRole(member.role, Role.parse(access.replace('_or_operator', '')));
}

/** A link that opens in this tenant, whichever one its reader last used. */
export const inTenant = (path: string, tenantId: string): string => `${path}?tenant=${encodeURIComponent(tenantId)}`;
