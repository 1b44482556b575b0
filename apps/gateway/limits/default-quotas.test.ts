import { EventEmitter } from 'node:events';
import { ConnectionLimit } from './connection-limit.ts';
import { RequestLimit } from './request-limit.ts';

const caller = (tenantId, quotas = {}) => ({ tenantId, quotas, credential: { type: 'api_key' } });

test('the default of max_connections is counted with no query, and closing a connection frees its place', async () => {
  const limit = new ConnectionLimit(null);
  const connections = Array.from({ length: 2000 }, () => new EventEmitter());
  for (const connection of connections) await limit.hold(caller('busy'), connection);
  await expect(limit.hold(caller('busy'), new EventEmitter())).rejects.toThrow('2000 sockets and streams');
  await expect(limit.requireCapacity(caller('busy'))).rejects.toThrow('max_connections');
  await limit.hold(caller('quiet'), new EventEmitter());
  connections[0].emit('close');
  await limit.hold(caller('busy'), new EventEmitter());
  await limit.hold(caller('busy', { unlimited: ['max_connections'] }), new EventEmitter());
  await limit.onApplicationShutdown();
});

test('the default of requests_per_minute costs one query in 120 requests', async () => {
  let queries = 0;
  let taken = 0;
  const tryTake = async ({ burst }, count) => (queries++, (taken += count) <= burst ? 0 : 60_000);
  const limit = new RequestLimit({ throttles: { tryTake } });
  for (let count = 0; count < 12_000; count++) await limit.charge(caller('busy'));
  expect(queries).toBe(100);
  await expect(limit.charge(caller('busy'))).rejects.toThrow('12000 requests a minute');
  await limit.charge(caller('busy', { unlimited: ['requests_per_minute'] }));
});
