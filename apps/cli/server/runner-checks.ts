// What `paddock doctor` says of runners.
import { WebSocket } from 'ws';
import { messageOf } from '#protocol';
import { RUNNER_PATH, type Check } from '#sandbox';
import { required, SetupError, type Settings } from '#settings';
import { DEFAULT_POOL, type PoolRunners } from '#store';

const HANDSHAKE_MS = 5000;

/** A pool without a runner is only a warning, since servers start without one and its turns wait. */
export function describePools(pools: PoolRunners[], startsOwn: boolean): Check[] {
  return pools.map(({ pool, online, lost }) => {
    const check = { name: 'runners', ok: true };
    if (online === 0 && startsOwn && pool === DEFAULT_POOL)
      return { ...check, detail: `the pool "${pool}" has none online: \`paddock start\` runs one` };
    if (online === 0) {
      const remedy =
        'Its tenants cannot run commands. Start `paddock runner` with a token of that pool: see docs/deployment.md#runners.';
      return { ...check, detail: `the pool "${pool}" has none online.`, remedy };
    }
    const detail = `the pool "${pool}" has ${online} online`;
    if (lost === 0) return { ...check, detail };
    const remedy = "A lost runner's workspaces are out of reach until it is started again on its data directory.";
    return { ...check, detail: `${detail}, and ${lost} lost.`, remedy };
  });
}

/** Offers the token without a runner's key. A gateway checks the token first, so nothing is registered. */
export async function checkGateway(settings: Settings): Promise<string> {
  const [url, token] = [required(settings, 'PADDOCK_URL'), required(settings, 'PADDOCK_RUNNER_TOKEN')];
  const socket = new WebSocket(url.replace(/^http/i, 'ws').replace(/\/*$/, RUNNER_PATH), {
    handshakeTimeout: HANDSHAKE_MS,
    headers: { authorization: `Bearer ${token}` },
  });
  const status = await new Promise<number | undefined>((resolve, reject) => {
    socket.on('error', (error) =>
      reject(new SetupError(`Cannot reach ${url}: ${messageOf(error)}. Check PADDOCK_URL.`)),
    );
    socket.once('open', () => resolve(101));
    socket.once('unexpected-response', (_request, { statusCode }) => resolve(statusCode));
  }).finally(() => socket.terminate());
  if (status === 400) return `${url} knows the token`;
  if (status === 401)
    throw new SetupError(
      `${url} does not know the token. Set PADDOCK_RUNNER_TOKEN to the same value as on the gateways, or to a token from POST /v1/runner_tokens.`,
    );
  throw new SetupError(
    `${url} answered ${status}. Check that PADDOCK_URL is a gateway, and that any proxy before it passes WebSockets.`,
  );
}
