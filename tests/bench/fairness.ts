import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { eventually, says, type Stack, type TestTenant } from '#testing';
import { range } from '../fixtures/faults.fixture.ts';
import { background } from '../jobs/jobs.fixture.ts';
import { median, percentile, type Figure } from './figures.ts';
import { messageLatencies } from './turns.ts';

const MEASURE_MS = 10_000;
const SLOW_MODEL_MS = 5000;

/** Starts a flood, which `signal` ends. Once the flood is under way, resolves to a function that measures its size. */
type Flood = (stack: Stack, tenant: TestTenant, signal: AbortSignal) => Promise<() => Promise<number>>;

// This script requests each of `paths` in a loop. It runs in its own thread, so that it delays neither the quiet
// tenant's client nor the scripted model.
const REQUESTS = `
const { parentPort, workerData: { url, key, paths, values, pauseMs } } = require('node:worker_threads');
const body = values && Buffer.from('[' + '{"a":1},'.repeat(values) + '0]');
const statuses = {};
const send = (path) => {
  const request = require('node:http').request(url + path, { method: body ? 'POST' : 'GET', headers: { 'x-api-key': key }, agent: false });
  request.on('response', (response) => {
    statuses[response.statusCode] = (statuses[response.statusCode] ?? 0) + 1;
    response.on('error', () => undefined).resume();
  });
  request.on('error', () => undefined).on('close', () => setTimeout(send, pauseMs, path)).end(body);
};
paths.forEach((path, index) => setTimeout(send, 2 * index, path));
parentPort.on('message', () => parentPort.postMessage(statuses));`;

/** Returns a function that counts the replies with a status from `low` to `high`. */
function startRequests({ http }: TestTenant, options: object, signal: AbortSignal) {
  const thread = new Worker(REQUESTS, {
    eval: true,
    execArgv: [],
    workerData: { url: http.url, key: http.key, ...options },
  });
  signal.addEventListener('abort', () => void thread.terminate());
  return async (low: number, high = low): Promise<number> => {
    thread.postMessage('count', []);
    const [statuses] = (await once(thread, 'message')) as [Record<string, number>];
    return range(low, high).reduce((sum, status) => sum + (statuses[status] ?? 0), 0);
  };
}

async function countOf(stack: Stack, { id }: TestTenant, table: 'turns' | 'jobs'): Promise<number> {
  return (await stack.sql(`SELECT FROM ${table} WHERE tenant_id = $1`, [id])).length;
}

const turns: Flood = async (stack, tenant) => {
  for (let count = 0; count < 300; count++) await tenant.start('Slow.');
  return () => countOf(stack, tenant, 'turns');
};

const jobs: Flood = async (stack, tenant) => {
  for (let count = 0; count < 20; count++) await tenant.start('Jobs.');
  await eventually(async () => (await sleep(200), (await countOf(stack, tenant, 'jobs')) >= 20), 30_000);
  return () => countOf(stack, tenant, 'jobs');
};

const streams: Flood = async (_stack, tenant, signal) => {
  const sessions = await Promise.all(range(1, 50).map(() => tenant.session()));
  const paths = range(1, 50).flatMap(() => sessions.map(({ id }) => `/v1/sessions/${id}/events/stream`));
  const replies = startRequests(tenant, { paths, pauseMs: 5000 }, signal);
  await eventually(async () => (await sleep(200), (await replies(429)) > 0), 120_000);
  void (async () => {
    for (let turn = 0; !signal.aborted; turn++) {
      await sessions[turn % sessions.length]?.send('Go.').catch(() => undefined);
      await sleep(500);
    }
  })();
  return () => replies(200);
};

const bodies: Flood = async (_stack, tenant, signal) => {
  const replies = startRequests(
    tenant,
    { paths: Array(4).fill('/v1/sessions'), values: 3_750_000, pauseMs: 100 },
    signal,
  );
  await eventually(async () => (await sleep(200), (await replies(400, 413)) > 0), 30_000);
  return () => replies(400, 413);
};

const FLOODS: [during: string, size: string, Flood][] = [
  ['300 turns on a model that takes 5 s', 'Turns begun', turns],
  ['20 sessions that start 16 jobs each', 'Jobs started', jobs],
  ['2,500 event streams', 'Streams let in', streams],
  ['4 senders of 30 MB bodies', 'Bodies refused', bodies],
];

/** Times new sessions of three turns. It pauses between them, so that the quiet tenant adds little load itself. */
async function quietTimes(stack: Stack, tenant: TestTenant): Promise<number[]> {
  const samples = [];
  for (const end = performance.now() + MEASURE_MS; performance.now() < end; await sleep(150))
    samples.push(...(await messageLatencies(stack, tenant, 3)));
  return samples;
}

export async function fairnessFigures(stack: Stack): Promise<Figure[]> {
  stack.model.respond(({ messages }) => {
    const text = messages.at(-1)?.text;
    if (text === 'Slow.') return sleep(SLOW_MODEL_MS, says('Done.'));
    return text === 'Jobs.' ? range(1, 16).map(() => background('while sleep 5; do date; done')) : says('Done.');
  });
  const quiet = await stack.tenant();
  await messageLatencies(stack, quiet, 100);
  const alone = await quietTimes(stack, quiet);
  const figuresOf = (label: string, samples: number[]): Figure[] => [
    { ...median(label, samples), baseline: { name: 'usual', value: percentile(alone, 0.5) } },
    {
      label: '  p95',
      value: percentile(samples, 0.95),
      unit: 'ms',
      baseline: { name: 'usual', value: percentile(alone, 0.95) },
    },
  ];
  const figures = figuresOf("A quiet tenant's message to model request", alone);
  for (const [during, size, flood] of FLOODS) {
    const tenant = await stack.tenant();
    const stop = new AbortController();
    try {
      const count = await flood(stack, tenant, stop.signal);
      figures.push(...figuresOf(`Beside ${during}`, await quietTimes(stack, quiet)));
      figures.push({ label: `  ${size}`, value: await count(), unit: '' });
    } finally {
      stop.abort();
    }
    await stack.operator.call('suspendTenant', { params: { id: tenant.id } });
    const busy = `SELECT FROM sessions WHERE tenant_id = $1 AND (lease_owner IS NOT NULL OR running_jobs > 0)`;
    await eventually(async () => (await sleep(200), (await stack.sql(busy, [tenant.id])).length === 0), 30_000);
  }
  return figures;
}
