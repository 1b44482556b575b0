import type { RawRequest, ScriptedFormat } from '../formats/format.ts';
import { RejectedRequest } from '../conversation/request.ts';
import type { Credentials } from './credentials.ts';

/** The settings of the scripted server that its listings report. */
export interface ServerState {
  model: string;
  contextWindow: number;
  maxOutputTokens: number | null;
  /** Ollama reports a model's context window only once it has loaded the model. */
  loaded: boolean;
}

/** One provider, or one kind of server. */
export interface FakeProvider {
  /** The path that a `base_url` has after the provider's prefix. */
  basePath?: string;
  /** Throws the provider's own error if the credentials are wrong. */
  authenticate(rawRequest: RawRequest, credentials: Credentials): void;
  /** The format of a POST, by its path. */
  formats: [RegExp, ScriptedFormat][];
  /** The other routes, such as listings, by method and path. */
  routes?: Record<string, (state: ServerState) => object>;
}

export const bearerOf = ({ headers }: RawRequest): string => headers.authorization?.replace(/^Bearer /, '') ?? '';

export function requireBearer(rawRequest: RawRequest, credentials: Credentials): void {
  const key = bearerOf(rawRequest);
  if (!credentials.accepts(key))
    throw new RejectedRequest(`Incorrect API key provided: ${key}.`, 401, 'invalid_api_key');
}

export const listOf = (entry: object) => ({ object: 'list', data: [{ object: 'model', created: 0, ...entry }] });
