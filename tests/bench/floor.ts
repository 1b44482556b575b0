// Measures the operations that a turn cannot avoid. Each runs alone, with only Paddock's queue and sandbox settings.
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { openSandboxes, type Stack } from '#testing';
import { openStore, percentile } from './figures.ts';

const [WARM_UP, SAMPLES] = [100, 200];
/** Lets the consumer go back to waiting after each queue message, as it does between two turns. */
const PAUSE_MS = 10;

/** Medians, in milliseconds. */
export interface Floor {
  /** From sending a request until its body has arrived. */
  request: number;
  commit: number;
  /** From adding a queue message until its handler begins. */
  hop: number;
  command: number;
}

/** `work` may return the time at which it counts as done, if that is earlier than when it resolves. */
async function medianMs(work: () => Promise<number | void>, pauseMs = 0): Promise<number> {
  const samples = [];
  for (let count = 0; count < WARM_UP + SAMPLES; count++) {
    const start = performance.now();
    samples.push(((await work()) ?? performance.now()) - start);
    if (pauseMs > 0) await sleep(pauseMs);
  }
  return percentile(samples.slice(WARM_UP), 0.5);
}

async function request(): Promise<number> {
  let arrivedAt = 0;
  const server = createServer((incoming, response) =>
    incoming.resume().on('end', () => {
      arrivedAt = performance.now();
      response.end('{}');
    }),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const time = await medianMs(async () => {
    await (await fetch(url, { method: 'POST', body: '{}' })).text();
    return arrivedAt;
  });
  server.close().closeAllConnections();
  return time;
}

async function commit({ database }: Stack): Promise<number> {
  const client = new pg.Client(database.adminUrl);
  await client.connect();
  await client.query('CREATE TABLE floor (id serial PRIMARY KEY)');
  const time = await medianMs(() => client.query('INSERT INTO floor DEFAULT VALUES').then(() => undefined));
  await client.end();
  return time;
}

async function hop(stack: Stack): Promise<number> {
  const store = await openStore(stack);
  const deliveries = new EventEmitter();
  const consumer = await store.queues.consume('turns', 'floor', 1, () =>
    Promise.resolve(void deliveries.emit('begun', performance.now())),
  );
  const time = await medianMs(async () => {
    const [[begunAt]] = await Promise.all([
      once(deliveries, 'begun') as Promise<[number]>,
      store.queues.add('turns', 'floor', { tenantId: '', sessionId: '' }),
    ]);
    return begunAt;
  }, PAUSE_MS);
  await consumer.close();
  await store.close();
  return time;
}

async function command(): Promise<number> {
  const sandboxes = await openSandboxes();
  const sandbox = sandboxes.get({ tenantId: 'floor', sessionId: 'floor', tenantNumber: 0 });
  const time = await medianMs(async () => {
    const { kind } = await sandbox.run({
      argv: ['/bin/bash', '--norc', '-c', 'true'],
      readOnly: false,
      timeoutMs: 60_000,
    });
    if (kind !== 'exited') throw new Error('A command did not run');
  });
  await sandboxes.close();
  return time;
}

export const measureFloor = async (stack: Stack): Promise<Floor> => ({
  request: await request(),
  commit: await commit(stack),
  hop: await hop(stack),
  command: await command(),
});
