import { timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { Inject, Injectable } from '@nestjs/common';
import { hasRole, OPERATOR, Refusal, Role, type Access } from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import { hashToken, OPERATOR_TENANT, Store, type Caller } from '#store';

const THE_OPERATOR: Caller = {
  tenantId: OPERATOR_TENANT,
  actor: OPERATOR,
  role: 'admin',
  credential: { type: 'operator' },
  suspended: false,
};

/** Throws unless the caller may use what needs `access`. */
export function authorize(caller: Caller, access: Exclude<Access, 'public'>): Caller {
  if (caller.credential.type === 'operator') {
    if (access.endsWith('operator')) return caller;
    throw new Refusal(
      'forbidden',
      "The operator's key belongs to no tenant. Use a tenant's key, such as the admin_key from POST /v1/tenants.",
    );
  }
  if (access === 'operator') throw new Refusal('forbidden', "This needs the operator's key (PADDOCK_OPERATOR_KEY).");
  if (caller.suspended) throw new Refusal('tenant_suspended', 'This tenant is suspended. The operator can lift that.');
  const needed = Role.parse(access.replace('_or_operator', ''));
  if (hasRole(caller.role, needed)) return caller;
  throw new Refusal(
    'forbidden',
    `This needs the role ${needed}, and the caller has the role ${caller.role}. An admin can give that.`,
  );
}

export function signedIn(caller: Caller | null, problem: string): Caller {
  if (!caller) throw new Refusal('unauthenticated', problem);
  return caller;
}

@Injectable()
export class Authenticator {
  private readonly operatorHash: Buffer | undefined;

  constructor(
    private readonly store: Store,
    @Inject(SETTINGS) { PADDOCK_OPERATOR_KEY: key }: Settings,
  ) {
    this.operatorHash = key === undefined ? undefined : Buffer.from(hashToken(key));
  }

  async admit(request: IncomingMessage, access: Exclude<Access, 'public'>): Promise<Caller> {
    return authorize(await this.identify(request), access);
  }

  async admitSocket(request: IncomingMessage): Promise<Caller> {
    const ticket = new URL(request.url ?? '', 'http://gateway').searchParams.get('ticket');
    if (ticket === null) return this.admit(request, 'viewer');
    const caller = await this.store.callers.byTicket(ticket);
    return authorize(
      signedIn(caller, 'ticket: is unknown, used or expired. Get another from POST /v1/ws_tickets.'),
      'viewer',
    );
  }

  private async identify({ headers }: IncomingMessage): Promise<Caller> {
    const key = String(headers['x-api-key'] ?? '') || /^Bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1];
    if (!key)
      throw new Refusal('unauthenticated', 'Send an API key, in the x-api-key header or as Authorization: Bearer.');
    if (this.operatorHash && timingSafeEqual(Buffer.from(hashToken(key)), this.operatorHash)) return THE_OPERATOR;
    return signedIn(
      await this.store.callers.byKey(key),
      'The API key is unknown or revoked. An admin can create another.',
    );
  }
}
