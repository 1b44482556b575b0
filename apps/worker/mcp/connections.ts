import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Egress } from '#egress';
import { TokenSource, connectOverStdio, connectTo, McpError, type McpRequestOptions, type McpSession } from '#mcp';
import { networkProblem } from '#policy';
import {
  serverKey,
  withDeadline,
  type AnyMcpServer,
  type EventDraft,
  type McpServer,
  type StdioMcpServer,
} from '#protocol';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { reachableServers, Store } from '#store';
import { Network } from '../network/network.ts';
import type { EffectContext } from '../session/effect-context.ts';
import { environmentOf, programOf, refusalToStart } from './stdio-servers.ts';

const IDLE_MS = 10 * 60_000;
const MAX_IDLE = 1000;
const MAX_IDLE_CHARS = 100_000_000;

export const explain = ({ name }: AnyMcpServer, { message }: McpError): string =>
  `The MCP server ${JSON.stringify(name)} ${message}.`;

export function errorOf(server: AnyMcpServer, failure: McpError): EventDraft {
  const type = failure.facts.unauthorised ? 'mcp_authentication_failed_error' : 'mcp_connection_failed_error';
  const message = explain(server, failure);
  return {
    type: 'session.error',
    error: { type, message, mcp_server_name: server.name, retry_status: { type: 'exhausted' } },
  };
}

/** Calls that run together share a connection, since its server may keep state for that MCP session. */
interface SharedConnection {
  connection: Promise<McpSession>;
  isReused: boolean;
  users: number;
}

/** How a session reaches one of its servers now. A connection is reused only under the same `key`. */
interface Access extends Pick<McpRequestOptions, 'fetch' | 'bearer'> {
  key: string;
  connect(): Promise<McpSession>;
}

/** The keys of a session's stdio servers, or of one of them, start with this. */
const stdioPrefix = (sessionId: string, name?: string): string =>
  `${sessionId} stdio ${name === undefined ? '' : JSON.stringify(name)}`;

/** Keeps each session's connections to its MCP servers. A connection that is lost with its worker is opened again. */
@Injectable()
export class McpConnections implements OnApplicationShutdown {
  /** A connection that has failed is taken out of here, and its last user closes it. */
  private readonly busy = new Map<string, SharedConnection>();
  private readonly idle = new LRUCache<string, McpSession>({
    max: MAX_IDLE,
    maxSize: MAX_IDLE_CHARS,
    sizeCalculation: ({ catalog }) => 1 + (catalog?.chars ?? 0),
    ttl: IDLE_MS,
    ttlAutopurge: true,
    dispose: (connection, _key, reason) => void (reason === 'delete' || connection.close()),
  });

  constructor(
    private readonly store: Store,
    private readonly egress: Egress,
    private readonly network: Network,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  async onApplicationShutdown(): Promise<void> {
    await Promise.all([...this.idle.values()].map((connection) => connection.close()));
  }

  /** Stops those that no call is using. */
  stopStdioServers(sessionId: string, name?: string): void {
    for (const [key, connection] of Array.from(this.idle.entries())) {
      if (!key.startsWith(stdioPrefix(sessionId, name))) continue;
      this.idle.delete(key);
      void connection.close();
    }
  }

  /**
   * Runs `work` on the session's connection. If a reused connection fails before the server can have acted, `work` runs
   * once more on a new one. It rejects with an `McpError`, also on an interrupt or a timeout.
   */
  async use<T>(
    server: AnyMcpServer,
    context: EffectContext,
    limit: 'PADDOCK_MCP_LIST_SECONDS' | 'PADDOCK_MCP_CALL_SECONDS',
    work: (connection: McpSession, options: McpRequestOptions) => Promise<T>,
  ): Promise<T> {
    const access = await (server.type === 'stdio'
      ? this.accessOverStdio(server, context)
      : this.accessOverHttp(server, context));
    const { key, fetch, bearer } = access;
    const seconds = this.settings[limit];
    const signal = withDeadline(context.signal, seconds * 1000);
    const options = { fetch, bearer, signal, maxBytes: this.settings.PADDOCK_MAX_MCP_REPLY_BYTES };

    const attempt = async (mayRepeat: boolean): Promise<T> => {
      const shared = this.acquire(access);
      const connection = await shared.connection;
      try {
        return await work(connection, options);
      } catch (error) {
        if (this.busy.get(key) === shared) this.busy.delete(key);
        if (mayRepeat && shared.isReused && !signal.aborted && connection.isSafeToRepeat(error))
          return await attempt(false);
        if (!signal.aborted || error !== signal.reason) throw error;
        if (error === context.signal.reason) throw new McpError('had not answered when the turn was interrupted');
        throw new McpError(`did not answer within ${seconds} s (${limit})${connection.diagnosis ?? ''}`);
      } finally {
        this.release(key, shared, connection);
      }
    };
    return attempt(true);
  }

  private acquire(access: Access): SharedConnection {
    const { key } = access;
    const kept = this.idle.get(key);
    this.idle.delete(key);
    const shared = this.busy.get(key) ?? {
      connection: kept ? Promise.resolve(kept) : access.connect(),
      isReused: kept !== undefined,
      users: 0,
    };
    shared.users++;
    this.busy.set(key, shared);
    return shared;
  }

  private release(key: string, shared: SharedConnection, connection: McpSession): void {
    if (--shared.users > 0) return;
    if (this.busy.get(key) !== shared) return void connection.close();
    this.busy.delete(key);
    this.idle.set(key, connection);
  }

  private async accessOverStdio(server: StdioMcpServer, context: EffectContext): Promise<Access> {
    const { tenantId, sessionId, privateHosts } = context;
    const refusal = refusalToStart(server, context.policies, context.session.agent.id);
    if (refusal) {
      this.stopStdioServers(sessionId, server.name);
      throw new McpError(`may not be started: ${refusal}`, { unsent: true });
    }
    const env = environmentOf(server, await this.network.variablesOf(context));
    const onError = (err: unknown): void =>
      this.logger.warn({ err, tenantId, sessionId }, "An MCP server's process could not be run");
    const connect = (): Promise<McpSession> => {
      // One with other variables may still be running.
      this.stopStdioServers(sessionId, server.name);
      return connectOverStdio(programOf(server, env, context.sandbox, onError));
    };
    const key = stdioPrefix(sessionId, server.name) + JSON.stringify(env);
    return { key, connect, fetch: this.egress.fetchFor(privateHosts, tenantId), bearer: null };
  }

  /** This is read each time, so that a change to the environment, the policy or a vault applies from the next call. */
  private async accessOverHttp({ name, url }: McpServer, context: EffectContext): Promise<Access> {
    const { tenantId, policies, privateHosts, session, networking } = context;
    const { store } = this;
    const credentials = await store.tenantWithRetry(tenantId, (tx) => tx.credentials.usable(session.vaultIds));
    const problem = networkProblem(url, networking, policies, reachableServers(session));
    if (problem) throw new McpError(`may not be reached. ${problem.replace(/\.$/, '')}`, { unsent: true });
    const fetch = this.egress.fetchFor(privateHosts, tenantId);
    const credential = credentials.find(
      ({ auth }) => auth.type !== 'environment_variable' && serverKey(auth.mcp_server_url) === serverKey(url),
    );
    const bearer = credential ? new TokenSource({ store, tenantId, policies, fetch }, credential) : null;
    // The credential is part of the key, since an MCP session must not outlive the credential that opened it.
    const key = JSON.stringify([context.sessionId, name, url, credential?.id]);
    return { key, connect: () => connectTo(url), fetch, bearer };
  }
}
