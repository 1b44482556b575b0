import { randomUUID } from 'node:crypto';
import { parseSetCookie, stringifyCookie } from 'cookie';
import { CSRF_HEADER, SignedIn, TENANT_HEADER, type Api, type Role } from '#protocol';
import { Http, type Sent } from './http.ts';
import type { TestTenant } from './tenant.ts';

export const PASSWORD = 'a gate with a latch';

export const newEmail = (): string => `${randomUUID()}@example.com`;

export const tokenOf = ({ url }: { url: string }): string => new URL(url).hash.slice(1);

interface Profile {
  cookies: Record<string, string>;
  csrfToken?: string;
}

/** A browser tab: it keeps cookies, and sends the headers that the dashboard would send. */
export class Tab extends Http {
  constructor(
    url: string,
    readonly tenantId?: string,
    private readonly profile: Profile = { cookies: {} },
  ) {
    super(url, null);
  }

  override at(url: string): Tab {
    return new Tab(url, this.tenantId, this.profile);
  }

  /** Another tab of the same browser. */
  on(tenantId: string): Tab {
    return new Tab(this.url, tenantId, this.profile);
  }

  get headers(): Record<string, string> {
    const { cookies, csrfToken } = this.profile;
    return {
      origin: this.url,
      cookie: stringifyCookie(cookies),
      ...(csrfToken && { [CSRF_HEADER]: csrfToken }),
      ...(this.tenantId && { [TENANT_HEADER]: this.tenantId }),
    };
  }

  override async fetch(name: keyof Api, sent: Sent = {}): Promise<Response> {
    const response = await super.fetch(name, { ...sent, headers: { ...this.headers, ...sent.headers } });
    const cookies = response.headers.getSetCookie().map((line) => parseSetCookie(line));
    for (const { name: cookie, value = '' } of cookies) this.profile.cookies[cookie] = value;
    if (cookies.length > 0) this.profile.csrfToken = SignedIn.safeParse(await response.clone().json()).data?.csrf_token;
    return response;
  }
}

/** Invites a person, who accepts in a browser of their own. `id` is the id of the new member. */
export async function addMember(
  tenant: TestTenant,
  role: Role,
  { email = newEmail(), password = PASSWORD, name = `A ${role}` } = {},
): Promise<Tab & { id: string; email: string }> {
  const token = tokenOf(await tenant.http.call('inviteMember', { body: { email, role } }));
  const tab = new Tab(tenant.http.url, tenant.id);
  await tab.call('acceptInvitation', { body: { token, password, name } });
  return Object.assign(tab, { id: (await tab.call('identity')).actor.id, email });
}
