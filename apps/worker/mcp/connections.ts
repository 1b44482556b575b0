import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Egress } from '#egress';
import { TokenSource, connectTo, McpError, type McpConnection, type McpRequestOptions } from '#mcp';
import { networkProblem } from '#policy';
import { serverKey, type Draft, type McpServer } from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import { Store } from '#store';
import type { EffectContext } from '../session/effect-context.ts';

const IDLE_MS = 10 * 60_000;
const MAX_IDLE = 1000;
const MAX_IDLE_CHARS = 100_000_000;

export const explain = ({ name }: McpServer, { message }: McpError): string =>
  `The MCP server ${JSON.stringify(name)} ${message}.`;

export function errorOf(server: McpServer, failure: McpError): Draft {
  const type = failure.facts.unauthorised ? 'mcp_authentication_failed_error' : 'mcp_connection_failed_error';
  const message = explain(server, failure);
  return {
    type: 'session.error',
    error: { type, message, mcp_server_name: server.name, retry_status: { type: 'exhausted' } },
  };
}

interface Visit {
  context: EffectContext;
  server: McpServer;
  signal: AbortSignal;
  limit: 'PADDOCK_MCP_LIST_SECONDS' | 'PADDOCK_MCP_CALL_SECONDS';
}

/** Each session's own connections to its MCP servers. One that is lost with its worker is simply opened again. */
@Injectable()
export class McpConnections implements OnApplicationShutdown {
  private readonly idle = new LRUCache<string, McpConnection>({
    max: MAX_IDLE,
    maxSize: MAX_IDLE_CHARS,
    sizeCalculation: ({ catalog: catalogue }) => 1 + (catalogue?.chars ?? 0),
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
   * Does `work` on the session's connection, and once more on a new one if an old one failed harmlessly.
   * Rejects with an `McpFailure`, also when it is interrupted or out of time.
   */
  async use<T>(visit: Visit, work: (connection: McpConnection, terms: McpRequestOptions) => Promise<T>): Promise<T> {
    const { context, server, limit } = visit;
    const access = await this.accessTo(server, context);
    // A session must not outlive the credential that opened it.
    const key = JSON.stringify([context.sessionId, server.name, server.url, access.bearer?.credential.id]);
    const seconds = this.settings[limit];
    const stop = new AbortController();
    const interrupt = (): void => stop.abort(new McpError('had not answered when the turn was interrupted'));
    const late = new McpError(`did not answer within ${seconds} s (${limit})`);
    const timer = setTimeout(() => stop.abort(late), seconds * 1000);
    if (visit.signal.aborted) interrupt();
    visit.signal.addEventListener('abort', interrupt);
    const terms = { ...access, signal: stop.signal, maxBytes: this.settings.PADDOCK_MAX_MCP_REPLY_BYTES };

    const attempt = async (kept: McpConnection | undefined): Promise<T> => {
      const connection = kept ?? (await connectTo(server.url));
      try {
        const result = await work(connection, terms);
        this.idle.set(key, connection);
        return result;
      } catch (error) {
        void connection.close();
        if (kept && !stop.signal.aborted && connection.isSafeToRepeat(error)) return attempt(undefined);
        throw error;
      }
    };
    const kept = this.idle.get(key);
    this.idle.delete(key);
    return attempt(kept).finally(() => {
      clearTimeout(timer);
      visit.signal.removeEventListener('abort', interrupt);
    });
  }

  /** Read anew each time, so that a change to the environment, the policy or a vault holds from the next call. */
  private async accessTo(
    { url }: McpServer,
    context: EffectContext,
  ): Promise<Pick<McpRequestOptions, 'fetch' | 'bearer'>> {
    const { tenantId, policies, privateHosts, session, networking } = context;
    const { vaultIds, agent, lineage } = session;
    const credentials = await this.store.patiently(tenantId, (tx) => tx.credentials.usable(vaultIds));
    const problem = networkProblem(url, networking, policies, lineage?.mcpServers ?? agent.mcp_servers);
    if (problem) throw new McpError(`may not be reached. ${problem.replace(/\.$/, '')}`, { unsent: true });
    const fetch = this.egress.fetchFor(privateHosts, tenantId);
    const credential = credentials.find(
      ({ auth }) => auth.type !== 'environment_variable' && serverKey(auth.mcp_server_url) === serverKey(url),
    );
    return {
      fetch,
      bearer: credential ? new TokenSource({ store: this.store, tenantId, policies, fetch }, credential) : null,
    };
  }
}
