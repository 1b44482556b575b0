import type { FastifyInstance, FastifyRequest } from 'fastify';
import { Counter, Histogram } from 'prom-client';
import type { Logger } from '#settings';

const requests = new Counter({
  name: 'paddock_http_requests_total',
  help: 'Requests that were answered.',
  labelNames: ['method', 'route', 'status'],
});

const durations = new Histogram({
  name: 'paddock_http_request_seconds',
  help: 'The time to answer a request, apart from event streams.',
  labelNames: ['method', 'route'],
  buckets: [0.005, 0.025, 0.1, 0.5, 2.5, 10],
});

/** The ids that tie a log line to its request. A path can hold anything, so only a well-formed id is taken from it. */
export function idsOf({ id, caller, url }: FastifyRequest) {
  const sessionId = /^\/v1\/(?:sessions|runs)\/(sesn_[0-9a-z]{26})(?:[/?]|$)/.exec(url)?.[1];
  return { requestId: id, tenantId: caller?.tenantId, sessionId };
}

/** Counts and logs each request, under its route's pattern and never its path. */
export function observeRequests(fastify: FastifyInstance, logger: Logger): void {
  fastify.addHook('onResponse', (request, reply, done) => {
    const { statusCode: status, elapsedTime: ms } = reply;
    const route = request.routeOptions.config.route?.path;
    const labels = route ? { method: request.method, route } : { method: 'other', route: 'other' };
    requests.inc({ ...labels, status });
    if (!route?.endsWith('/stream')) durations.observe(labels, ms / 1000);
    // Reads and floods of refused requests would crowd out the other log lines.
    const level = request.method === 'GET' || status === 429 || !request.caller ? 'debug' : 'info';
    logger[level]({ ...idsOf(request), method: request.method, route, status, ms: Math.round(ms) }, 'Request');
    done();
  });
}
