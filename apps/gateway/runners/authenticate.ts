import { randomUUID, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { ApiError, validate } from '#protocol';
import { RunnerHeaders } from '#sandbox';
import { DEFAULT_POOL, hashToken, type RunnerConnection } from '#store';
import { bearerOf } from '../auth/authenticator.ts';
import type { GatewayDependencies } from '../http/service.ts';

const UNKNOWN_TOKEN =
  "The runner's token is unknown here. Set PADDOCK_RUNNER_TOKEN to the same value as on the gateways, or to a token from POST /v1/runner_tokens.";

const isSame = (a: string, b: string): boolean => timingSafeEqual(Buffer.from(hashToken(a)), Buffer.from(hashToken(b)));

/** The token decides the pool, and the runner's own key decides which runner of that pool it is. */
export async function authenticateRunner(
  { store, settings }: GatewayDependencies,
  request: IncomingMessage,
): Promise<RunnerConnection> {
  const secret = bearerOf(request) ?? '';
  const isDefault = settings.PADDOCK_RUNNER_TOKEN !== undefined && isSame(secret, settings.PADDOCK_RUNNER_TOKEN);
  const token = isDefault ? { id: null, pool: DEFAULT_POOL } : await store.runners.tokenBySecret(secret);
  if (!token) throw new ApiError('unauthenticated', UNKNOWN_TOKEN);
  const headers = validate(RunnerHeaders, request.headers, 'headers');
  return {
    id: randomUUID(),
    runnerId: `runner_${hashToken(`${token.pool} ${headers['paddock-runner-key']}`).slice(0, 26)}`,
    pool: token.pool,
    tokenId: token.id,
    boot: headers['paddock-runner-boot'],
  };
}
