import { LRUCache } from 'lru-cache';
import { Agent, buildConnector } from 'undici';
import type { Settings } from '#settings';
import {
  type AddressCheck,
  type AddressDenial,
  checkAddress,
  checkLiteral,
  isPublic,
  type Resolve,
} from '../addresses/check.ts';
import { Lookups } from '../addresses/lookups.ts';
import { SystemResolver } from '../addresses/resolver.ts';
import { dial, pinnedTo, type DialRoute } from './dial.ts';
import { fetchThrough } from './redirects.ts';

const MAX_POOLS = 1024;
const KEEP_ALIVE_MS = 30_000;

/** What a fetch rejects with when the address check stops it. The message is for the tenant. */
export class AddressError extends Error {
  readonly code: 'ADDRESS_REFUSED' | 'ADDRESS_UNRESOLVED';

  constructor({ cause, reason }: AddressDenial) {
    super(reason);
    this.code = cause === 'refused' ? 'ADDRESS_REFUSED' : 'ADDRESS_UNRESOLVED';
  }
}

export interface EgressOptions {
  /** The private hosts that every tenant may reach. */
  privateHosts: readonly string[];
  /** The URL of an HTTP proxy through which public hosts are reached. */
  upstream?: string;
  resolve?: Resolve;
}

/** Makes every outbound connection to an address that a tenant or a model chooses. */
export class Egress {
  readonly #privateHosts: readonly string[];
  readonly #upstream: URL | null;
  readonly #resolver = new SystemResolver();
  readonly #lookups: Lookups;
  /**
   * A connection is checked only when it opens, so each pair of tenant and allow-list has its own pool. An evicted pool
   * finishes its requests, and its idle connections time out.
   */
  readonly #pools = new LRUCache<string, Agent>({ max: MAX_POOLS });

  constructor({ privateHosts, upstream, resolve }: EgressOptions) {
    this.#privateHosts = privateHosts;
    this.#upstream = upstream ? new URL(upstream) : null;
    this.#lookups = new Lookups(resolve ?? ((host) => this.#resolver.resolve(host)));
  }

  static from(settings: Settings): Egress {
    return new Egress({ privateHosts: settings.PADDOCK_PRIVATE_HOSTS, upstream: settings.PADDOCK_UPSTREAM_PROXY });
  }

  /** @param tenantId The look-up counts against this tenant's share. */
  check(url: string | URL, tenantPrivateHosts: readonly string[], tenantId: string): Promise<AddressCheck> {
    const resolve: Resolve = (host) => this.#lookups.for(tenantId, host);
    return checkAddress(url, [...this.#privateHosts, ...tenantPrivateHosts], resolve);
  }

  /** Why an IP address is refused. A host name gives null and is not looked up, since a look-up could leak data. */
  literalProblem(url: string, tenantPrivateHosts: readonly string[]): string | null {
    return checkLiteral(new URL(url), [...this.#privateHosts, ...tenantPrivateHosts])?.reason ?? null;
  }

  /** The upstream proxy gets the names that do not resolve here, since a network that needs one often has no other DNS. */
  async route(url: URL, tenantPrivateHosts: readonly string[], tenantId: string): Promise<DialRoute | AddressDenial> {
    const checked = await this.check(url, tenantPrivateHosts, tenantId);
    const upstream = this.#upstream;
    const isOutside = checked.ok ? checked.addresses.every(isPublic) : checked.cause === 'unresolved';
    if (upstream && isOutside) return { ok: true, url, private: false, upstream };
    if (!checked.ok) return checked;
    return { ok: true, url, private: !checked.addresses.some(isPublic), addresses: checked.addresses };
  }

  /** A `fetch` that makes the address check. Only connecting has a time limit, so bound the rest with a signal. */
  fetchFor(tenantPrivateHosts: readonly string[], tenantId: string): typeof fetch {
    const allowed = [...new Set(tenantPrivateHosts)].toSorted();
    return async (input, init) => {
      try {
        return await fetchThrough(() => this.#poolFor(allowed, tenantId), input, init);
      } catch (error) {
        throw error instanceof Error && error.cause instanceof AddressError ? error.cause : error;
      }
    };
  }

  /** Ends every connection, and the requests on them. */
  async close(): Promise<void> {
    const pools = [...this.#pools.values()];
    this.#pools.clear();
    this.#resolver.close();
    await Promise.all(pools.map((pool) => pool.destroy()));
  }

  #poolFor(allowed: readonly string[], tenantId: string): Agent {
    const key = JSON.stringify([tenantId, allowed]);
    const pool =
      this.#pools.get(key) ??
      new Agent({
        connect: this.#checkedConnector(allowed, tenantId),
        keepAliveTimeout: KEEP_ALIVE_MS,
        headersTimeout: 0,
        bodyTimeout: 0,
      });
    this.#pools.set(key, pool);
    return pool;
  }

  #checkedConnector(allowed: readonly string[], tenantId: string): buildConnector.connector {
    const connect = async (...[options, done]: Parameters<buildConnector.connector>): Promise<void> => {
      try {
        const route = await this.route(new URL(`${options.protocol}//${options.host}`), allowed, tenantId);
        if (!route.ok) throw new AddressError(route);
        if ('addresses' in route) {
          buildConnector(pinnedTo(route.addresses))(options, done);
        } else if (options.protocol === 'https:') {
          buildConnector({})({ ...options, httpSocket: await dial(route) }, done);
        } else {
          done(null, await dial(route));
        }
      } catch (error) {
        done(error as Error, null);
      }
    };
    return (options, done) => void connect(options, done);
  }
}
