import { createHash } from 'node:crypto';
import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import {
  isObject,
  ApiError,
  storable,
  type Api,
  type AuditDraft,
  type BodyOf,
  type ParamsOf,
  type QueryOf,
  type Route,
} from '#protocol';
import { Store, type Caller, type TenantTx, type Transact } from '#store';
import { bodyOf, queryOf } from './input.ts';

const MAX_KEY_LENGTH = 255;

/** Runs `work` in one transaction, once for each idempotency key. `request` tells one request from another. */
export function commitOnce<T>(
  store: Store,
  caller: Caller,
  once: { key: string | undefined; request: () => unknown },
  work: (tx: TenantTx) => Promise<T>,
): Promise<T> {
  const { key } = once;
  if (!key) return store.tenant(caller.tenantId, work);
  const fingerprint = createHash('sha256').update(JSON.stringify(once.request(), sortingKeys)).digest('hex');
  return store.tenant(caller.tenantId, (tx) =>
    tx.idempotency.once({ actorId: caller.actor.id, key, fingerprint }, () => work(tx)),
  );
}

/**
 * An admin's change takes turns with removals, and checks its author again. Otherwise a key or a webhook could be made
 * just after the removal of its maker had looked for such things.
 */
async function requireStillAdmin(tx: TenantTx, { actor }: Caller): Promise<void> {
  tx.members.lock();
  const role = await tx.members.roleOf(actor);
  if (role !== 'admin') throw new ApiError('forbidden', 'Your access as an admin has just ended.');
}

function sortingKeys(_key: string, value: unknown): unknown {
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)));
}

/** One request to a route, admitted and validated. */
export class Call<Name extends keyof Api> {
  readonly params: ParamsOf<Api[Name]>;
  readonly query: QueryOf<Api[Name]>;
  readonly body: BodyOf<Api[Name]>;

  constructor(
    private readonly route: Route,
    readonly request: FastifyRequest,
    readonly reply: FastifyReply,
    private readonly store: Store,
  ) {
    // The route's own schemas made these, which the type checker cannot follow through `Name`.
    this.params = storable({ ...(request.params as object) }) as this['params'];
    this.query = queryOf(route, request) as this['query'];
    this.body = bodyOf(route, request) as this['body'];
  }

  get caller(): Caller {
    if (!this.request.caller) throw new Error(`${this.route.path} is public, so it has no caller`);
    return this.request.caller;
  }

  /** Aborted when the client has gone or has its whole reply. */
  get signal(): AbortSignal {
    const { raw } = this.reply;
    if (raw.destroyed) return AbortSignal.abort();
    const closed = new AbortController();
    raw.once('close', () => closed.abort());
    return closed.signal;
  }

  header(name: string): string | undefined {
    const value = this.request.headers[name];
    return Array.isArray(value) ? value[0] : value;
  }

  readonly read: Transact = (work) =>
    this.store.tenant(this.caller.tenantId, (tx) => {
      // Lists and exports are what take a query.
      if (this.route.query) tx.readByIndex();
      return work(tx);
    });

  /**
   * The request's change, in one transaction. A repeat under the same Idempotency-Key gets the first result instead.
   * @param body For a form, what tells it from another.
   */
  commit<T>(work: (tx: TenantTx) => Promise<T>, body: unknown = this.body): Promise<T> {
    const key = this.route.method === 'POST' ? this.header('idempotency-key') : undefined;
    if (key && key.length > MAX_KEY_LENGTH) {
      throw new ApiError(
        'invalid_request',
        `Idempotency-Key: is longer than ${MAX_KEY_LENGTH} characters. A UUID will do.`,
      );
    }
    const { caller, route } = this;
    return commitOnce(this.store, caller, { key, request: () => [route.path, this.params, body] }, async (tx) => {
      if (String(route.access).startsWith('admin') && caller.actor.type !== 'operator')
        await requireStillAdmin(tx, caller);
      return work(tx);
    });
  }

  audit(tx: TenantTx, action: AuditDraft['action'], targetId: string, details?: Record<string, unknown>): void {
    tx.audit.record({ action, actor: this.caller.actor, targetId, details });
  }
}

@Injectable()
export class CallGuard implements CanActivate {
  constructor(private readonly store: Store) {}

  canActivate(context: ExecutionContext): boolean {
    if (context.getType() !== 'http') return true;
    const http = context.switchToHttp();
    const request = http.getRequest<FastifyRequest>();
    const { route } = request.routeOptions.config;
    if (route) request.call = new Call(route, request, http.getResponse(), this.store);
    return true;
  }
}
