import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Egress } from '#egress';
import { TokenSource, connectTo, McpError, type McpConnection, type McpRequestOptions } from '#mcp';
import { networkProblem } from '#policy';
import { serverKey, withDeadline, type EventDraft, type McpServer } from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import { reachableServers, Store } from '#store';
import type { EffectContext } from '../session/effect-context.ts';

const IDLE_MS = 10 * 60_000;
const MAX_IDLE = 1000;
const MAX_IDLE_CHARS = 100_000_000;

export const explain = ({ name }: McpServer, { message }: McpError): string =>
  `The MCP server ${JSON.stringify(name)} ${message}.`;

export function errorOf(server: McpServer, failure: McpError): EventDraft {
  const type = failure.facts.unauthorised ? 'mcp_authentication_failed_error' : 'mcp_connection_failed_error';
  const message = explain(server, failure);
  return {
    type: 'session.error',
    error: { type, message, mcp_server_name: server.name, retry_status: { type: 'exhausted' } },
  };
}

/** Keeps each session's connections to its MCP servers. A connection that is lost with its worker is opened again. */
@Injectable()
export class McpConnections implements OnApplicationShutdown {
  private readonly idle = new LRUCache<string, McpConnection>({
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
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  async onApplicationShutdown(): Promise<void> {
    await Promise.all([...this.idle.values()].map((connection) => connection.close()));
  }

  /**
   * Runs `work` on the session's connection. If a reused connection fails before the server can have acted, `work` runs
   * once more on a new one. It rejects with an `McpError`, also on an interrupt or a timeout.
   */
  async use<T>(
    server: McpServer,
    context: EffectContext,
    limit: 'PADDOCK_MCP_LIST_SECONDS' | 'PADDOCK_MCP_CALL_SECONDS',
    work: (connection: McpConnection, options: McpRequestOptions) => Promise<T>,
  ): Promise<T> {
    const access = await this.accessTo(server, context);
    // The credential is part of the key, since an MCP session must not outlive the credential that opened it.
    const key = JSON.stringify([context.sessionId, server.name, server.url, access.bearer?.credential.id]);
    const seconds = this.settings[limit];
    const signal = withDeadline(context.signal, seconds * 1000);
    const options = { ...access, signal, maxBytes: this.settings.PADDOCK_MAX_MCP_REPLY_BYTES };

    const attempt = async (kept: McpConnection | undefined): Promise<T> => {
      const connection = kept ?? (await connectTo(server.url));
      try {
        const result = await work(connection, options);
        this.idle.set(key, connection);
        return result;
      } catch (error) {
        void connection.close();
        if (kept && !signal.aborted && connection.isSafeToRepeat(error)) return attempt(undefined);
        if (!signal.aborted || error !== signal.reason) throw error;
        if (error === context.signal.reason) throw new McpError('had not answered when the turn was interrupted');
        throw new McpError(`did not answer within ${seconds} s (${limit})`);
      }
    };
    const kept = this.idle.get(key);
    this.idle.delete(key);
    return attempt(kept);
  }

  /** This is read each time, so that a change to the environment, the policy or a vault applies from the next call. */
  private async accessTo(
    { url }: McpServer,
    context: EffectContext,
  ): Promise<Pick<McpRequestOptions, 'fetch' | 'bearer'>> {
    const { tenantId, policies, privateHosts, session, networking } = context;
    const { store } = this;
    const credentials = await store.tenantWithRetry(tenantId, (tx) => tx.credentials.usable(session.vaultIds));
    const problem = networkProblem(url, networking, policies, reachableServers(session));
    if (problem) throw new McpError(`may not be reached. ${problem.replace(/\.$/, '')}`, { unsent: true });
    const fetch = this.egress.fetchFor(privateHosts, tenantId);
    const credential = credentials.find(
      ({ auth }) => auth.type !== 'environment_variable' && serverKey(auth.mcp_server_url) === serverKey(url),
    );
    return { fetch, bearer: credential ? new TokenSource({ store, tenantId, policies, fetch }, credential) : null };
  }
}
