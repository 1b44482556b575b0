import type { IncomingMessage, ServerResponse } from 'node:http';

/** Why the proxy did not pass on a connection or a request. */
export interface EgressDenial {
  /** `unreachable` is a failure. The others are blocks, of which an escalation can lift only `environment`. */
  cause: 'environment' | 'ceiling' | 'address' | 'request' | 'limit' | 'unreachable';
  reason: string;
  /** The host is closed except to the requests that `authorize` allows. */
  partial?: true;
}

export interface ProxySecret {
  /** The text that the sandbox holds in place of the secret. */
  placeholder: string;
  value: string;
  /** Where the proxy injects it. If neither is set, the proxy only scrubs it from responses. */
  header: boolean;
  body: boolean;
}

export interface RequestSecrets {
  secrets: ProxySecret[];
  /** `user:password`, for a request that has no Authorization header of its own. */
  login?: string;
}

/** What one sandbox may do at this moment. */
export interface EgressRules {
  privateHosts: readonly string[];
  /** Judges the host by its name alone. The proxy calls it before it resolves the name. */
  denialOf(origin: URL): EgressDenial | null;
  /** Whether the proxy must read the requests to this host, and therefore terminate their TLS. */
  intercepts(origin: URL): boolean;
  /** The secrets that this host may have been sent, and so may give back. */
  secretsAt(origin: URL): ProxySecret[];
  /** @param target The path and query, as they were sent and will be passed on. */
  authorize(origin: URL, method: string, target: string): RequestSecrets | EgressDenial;
}

/** The egress policy of the sandbox that a connection came from. */
export interface EgressPolicy {
  readonly tenantId: string;
  rules(): Promise<EgressRules>;
  onDenied(origin: URL, refusal: EgressDenial): void;
  /** Serves a request to the proxy's own address. Such a request has no time limit. */
  serveLocal(request: IncomingMessage, response: ServerResponse): void;
}
