import type { IncomingMessage, ServerResponse } from 'node:http';

/** Why a connection or a request went no further. */
export interface Refusal {
  /** `unreachable` is a failure. The others are blocks, of which an escalation can lift only `environment`. */
  cause: 'environment' | 'ceiling' | 'address' | 'request' | 'limit' | 'unreachable';
  reason: string;
  /** The host is closed except to the requests that `treat` lets through. */
  partial?: true;
}

export interface Secret {
  /** What the sandbox has in its stead. */
  placeholder: string;
  value: string;
  /** Where it is put in. With neither, it is only kept out of responses. */
  header: boolean;
  body: boolean;
}

export interface Treatment {
  secrets: Secret[];
  /** `user:password`, for a request that has no Authorization header of its own. */
  login?: string;
}

/** What one sandbox may do at this moment. */
export interface Rules {
  privateHosts: readonly string[];
  /** It goes by the name alone, and is asked before the name is resolved. */
  refusalOf(origin: URL): Refusal | null;
  /** Whether the requests to this host have to be read, and so its TLS ended here. */
  intercepts(origin: URL): boolean;
  /** The secrets that this host may have been sent, and so may give back. */
  secretsAt(origin: URL): Secret[];
  /** @param target The path and query, as they were sent and will be passed on. */
  treat(origin: URL, method: string, target: string): Treatment | Refusal;
}

/** Whoever answers for the sandbox that a connection came from. */
export interface Warden {
  readonly tenantId: string;
  rules(): Promise<Rules>;
  refused(origin: URL, refusal: Refusal): void;
  /** Takes a request that is meant for the proxy's own address. It may hold it for as long as it likes. */
  answer(request: IncomingMessage, response: ServerResponse): void;
}
