import type { IncomingMessage } from 'node:http';
import { Inject, Injectable } from '@nestjs/common';
import {
  hasRole,
  OPERATOR,
  ApiError,
  Role,
  storable,
  TENANT_HEADER,
  TENANT_PARAMETER,
  type CallerAccess,
} from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import { OPERATOR_TENANT, Store, type Caller, type Login } from '#store';
import { Browsers, sameSecret } from './cookies.ts';
import { ConnectionLimit } from '../limits/connection-limit.ts';
import { RequestLimit } from '../limits/request-limit.ts';
import { Strangers } from '../limits/auth-throttle.ts';

const THE_OPERATOR: Caller = {
  tenantId: OPERATOR_TENANT,
  actor: OPERATOR,
  role: 'admin',
  credential: { type: 'operator' },
  suspended: false,
  quotas: {},
};

/** Throws unless the caller may use what needs `access`. */
export function authorize(caller: Caller, access: CallerAccess): Caller {
  if (caller.credential.type === 'operator') {
    if (access.endsWith('operator')) return caller;
    throw new ApiError(
      'forbidden',
      "The operator's key belongs to no tenant. Use a tenant's key, such as the admin_key from POST /v1/tenants.",
    );
  }
  if (access === 'operator') throw new ApiError('forbidden', "This needs the operator's key (PADDOCK_OPERATOR_KEY).");
  if (caller.suspended) throw new ApiError('tenant_suspended', 'This tenant is suspended. The operator can lift that.');
  const needed = Role.parse(access.replace('_or_operator', ''));
  if (hasRole(caller.role, needed)) return caller;
  throw new ApiError(
    'forbidden',
    `This needs the role ${needed}, and the caller has the role ${caller.role}. An admin can give that.`,
  );
}

export function signedIn(caller: Caller | null, problem: string): Caller {
  if (!caller) throw new ApiError('unauthenticated', problem);
  return caller;
}

function keyOf({ headers }: IncomingMessage): string | undefined {
  return String(headers['x-api-key'] ?? '') || /^Bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1];
}

function parameterOf({ url = '' }: IncomingMessage, name: string): string | null {
  return new URL(url, 'http://gateway').searchParams.get(name);
}

/** There is no default, so a tab can never act on a tenant other than the one that it shows. */
function tenantNamedBy(request: IncomingMessage): string {
  const named = request.headers[TENANT_HEADER] ?? (request.method === 'GET' && parameterOf(request, TENANT_PARAMETER));
  if (named) return storable(String(named));
  throw new ApiError(
    'invalid_request',
    `${TENANT_HEADER}: is required with a cookie; a GET may use ?${TENANT_PARAMETER}= instead. GET /v1/auth/me lists your tenants.`,
  );
}

@Injectable()
export class Authenticator {
  readonly strangers = new Strangers();

  constructor(
    private readonly store: Store,
    private readonly browsers: Browsers,
    readonly requests: RequestLimit,
    private readonly connections: ConnectionLimit,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  /** A request that has a key is the key's, whatever cookie comes with it. */
  async admit(request: IncomingMessage, access: CallerAccess): Promise<Caller> {
    const key = keyOf(request);
    return authorize(await (key ? this.byKey(key) : this.byCookie(request)), access);
  }

  async admitSocket(request: IncomingMessage): Promise<Caller> {
    const ticket = parameterOf(request, 'ticket');
    const caller = await this.strangers.screen(
      request.socket.remoteAddress ?? '',
      ticket ?? this.credentialOf(request),
      () => (ticket === null ? this.admit(request, 'viewer') : this.byTicket(ticket)),
      ({ tenantId }) => tenantId,
    );
    // A ticket was paid for when it was made.
    if (ticket === null) await this.requests.charge(caller);
    await this.connections.hold(caller, request.socket);
    return caller;
  }

  async admitPerson(request: IncomingMessage): Promise<Login> {
    if (keyOf(request))
      throw new ApiError(
        'forbidden',
        'This is for a person who is signed in, and a key is not one. Send the cookie alone.',
      );
    const login = await this.loginOf(request);
    if (!login) throw new ApiError('unauthenticated', 'You are not signed in, or no longer. Sign in.');
    this.browsers.requireOwnPage(request, login.token);
    return login;
  }

  /** The key or the cookie by which the request would be admitted. */
  credentialOf(request: IncomingMessage): string | undefined {
    return keyOf(request) ?? this.browsers.cookie(request, 'login');
  }

  /** Whose cookie the request carries. That alone does not show that they sent it. */
  async loginOf(request: IncomingMessage): Promise<Login | null> {
    const token = this.browsers.cookie(request, 'login');
    return token === undefined ? null : this.store.people.login(token);
  }

  private async byTicket(ticket: string): Promise<Caller> {
    const caller = await this.store.callers.byTicket(ticket);
    return authorize(
      signedIn(caller, 'ticket: is unknown, used or expired. Get another from POST /v1/ws_tickets.'),
      'viewer',
    );
  }

  private async byCookie(request: IncomingMessage): Promise<Caller> {
    if (this.browsers.cookie(request, 'login') === undefined) {
      throw new ApiError(
        'unauthenticated',
        'Send an API key, in the x-api-key header or as Authorization: Bearer, or sign in.',
      );
    }
    const login = await this.admitPerson(request);
    const caller = await this.store.callers.byLogin(login.id, tenantNamedBy(request));
    if (caller) return caller;
    throw new ApiError('not_a_member', 'You are not a member of that tenant. GET /v1/auth/me lists your tenants.');
  }

  private async byKey(key: string): Promise<Caller> {
    const { PADDOCK_OPERATOR_KEY: operatorKey } = this.settings;
    if (operatorKey !== undefined && sameSecret(key, operatorKey)) return THE_OPERATOR;
    return signedIn(
      await this.store.callers.byKey(key),
      'The API key is unknown or revoked. An admin can create another.',
    );
  }
}
