import type { Arrival, Format } from '../format.ts';
import { Refusal } from '../request.ts';
import type { Credentials } from './credentials.ts';

/** What the server is set to be. */
export interface Served {
  model: string;
  contextWindow: number;
  maxOutputTokens: number | null;
  /** Ollama tells a model's window only once it has loaded the model. */
  loaded: boolean;
}

/** One provider, or one kind of server. */
export interface Service {
  /** What follows the service's own address in a provider's `base_url`. */
  basePath?: string;
  /** Throws the provider's own refusal. */
  authenticate(arrival: Arrival, credentials: Credentials): void;
  /** By the path of a POST. */
  formats: [RegExp, Format][];
  /** Listings and the like, by the method and the path. */
  routes?: Record<string, (served: Served) => object>;
}

export const bearerOf = ({ headers }: Arrival): string => headers.authorization?.replace(/^Bearer /, '') ?? '';

export function requireBearer(arrival: Arrival, credentials: Credentials): void {
  const key = bearerOf(arrival);
  if (!credentials.accepts(key)) throw new Refusal(`Incorrect API key provided: ${key}.`, 401, 'invalid_api_key');
}

export const listOf = (entry: object) => ({ object: 'list', data: [{ object: 'model', created: 0, ...entry }] });
