import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { collectDefaultMetrics, register } from 'prom-client';
import { SetupError, type Settings } from './settings.ts';

type Probes = Partial<Record<string, () => Promise<{ ok: boolean }>>>;

/**
 * Serves /metrics and `probes` on the port that a setting names, if it is set. The port needs no key, so no metric may
 * describe a single tenant, and every label's values must come from the code.
 */
export async function serveProbes(
  settings: Settings,
  setting: 'PADDOCK_METRICS_PORT' | 'PADDOCK_WORKER_PORT' | 'PADDOCK_RUNNER_PORT',
  probes: Probes = {},
): Promise<Server | undefined> {
  const { [setting]: port, PADDOCK_HOST: host } = settings;
  if (port === undefined) return undefined;
  collectDefaultMetrics({ eventLoopMonitoringPrecision: 100 });
  const server = createServer(({ url = '' }, response) => {
    answer(url.replace(/\?.*/, ''), probes).then(
      ({ status, type, body }) => response.writeHead(status, { 'content-type': type }).end(body),
      () => response.writeHead(500).end(),
    );
  });
  await once(server.listen(port, host), 'listening').catch((error: Error) => {
    throw new SetupError(`Cannot listen on ${host}:${port}: ${error.message}. Set ${setting} to a free port.`);
  });
  return server;
}

async function answer(path: string, probes: Probes): Promise<{ status: number; type: string; body: string }> {
  if (path === '/metrics') return { status: 200, type: register.contentType, body: await register.metrics() };
  const report = await probes[path]?.();
  const status = report ? (report.ok ? 200 : 503) : 404;
  return { status, type: 'application/json', body: JSON.stringify(report ?? { ok: false }) };
}
