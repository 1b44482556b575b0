import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { bash, eventually, says, toolset, type Stack } from '#testing';
import { TestSocket } from '../streams/socket.fixture.ts';
import { countOf, untilCounted, median, openStore, percentile, timed, memoryMb, type Figure } from './figures.ts';

const inParallel = <T>(count: number, work: (index: number) => Promise<T>): Promise<T[]> =>
  pLimit(16).map(Array.from({ length: count }), (_nothing, index) => work(index));

/** Each socket follows its own session. This process appends the events, one per transaction, as a worker would. */
export async function socketFigures(stack: Stack): Promise<Figure[]> {
  const [sockets, perSecond, seconds, warmUp] = [2000, 500, 20, 5];
  const tenants = await inParallel(20, () => stack.tenant());
  const delays: number[] = [];
  const followed = await inParallel(sockets, async (index) => {
    const tenant = tenants[index % tenants.length];
    if (!tenant) throw new Error('There is no tenant');
    const [session, socket] = await Promise.all([tenant.session(), TestSocket.open(tenant.http)]);
    await socket.request('subscribe', { id: 's', channel: 'session', session_id: session.id });
    socket.raw.on('message', () => {
      const frame = socket.frames.pop();
      if (frame?.event === 'event' && frame.data.event.type === 'notice')
        delays.push(performance.now() - Number(frame.data.event.message));
    });
    return { tenantId: tenant.id, sessionId: session.id, socket };
  });

  const store = await openStore(stack);
  const append = ({ tenantId, sessionId }: (typeof followed)[number]) =>
    store.tenant(tenantId, async (tx) =>
      (await tx.sessions.lock(sessionId))?.append({ type: 'notice', code: 'tick', message: String(performance.now()) }),
    );
  const appends: Promise<unknown>[] = [];
  const start = performance.now();
  while (appends.length < perSecond * seconds) {
    const next = followed[appends.length % sockets];
    if (next && appends.length < ((performance.now() - start) * perSecond) / 1000) appends.push(append(next));
    else await sleep(1);
  }
  await Promise.all(appends);
  const rate = (appends.length * 1000) / (performance.now() - start);
  await eventually(() => delays.length === appends.length);
  for (const { socket } of followed) socket.raw.terminate();
  await store.close();
  const settled = delays.slice(perSecond * warmUp);
  return [
    { label: 'Events appended, with 2,000 sockets', value: rate, unit: '/s' },
    median('Commit to WebSocket client', settled),
    { label: 'The same, p95', value: percentile(settled, 0.95), unit: 'ms' },
  ];
}

export async function slowModelFigures(stack: Stack): Promise<Figure[]> {
  const turns = 1000;
  await stack.worker.stop();
  // One tenant can have three quarters of the slots.
  const worker = await stack.add('worker', { PADDOCK_WORKER_CONCURRENCY: String(Math.ceil(turns / 0.75)) });
  const tenant = await stack.tenant({ quotas: { unlimited: ['max_concurrent_turns'] } });
  stack.model.respond(() => sleep(5000, says('Done.')));
  const sessions = await inParallel(turns, () => tenant.session());
  const start = performance.now();
  await inParallel(turns, async (index) => sessions[index]?.send('Go.'));
  await untilCounted(stack, "turns WHERE outcome = 'completed'", turns);
  return [
    { label: '1,000 turns at once, on a model that takes 5 s', value: (performance.now() - start) / 1000, unit: 's' },
    { label: "The worker's peak memory", value: memoryMb(worker, 'VmHWM'), unit: 'MB' },
  ];
}

export async function waitingFigures(stack: Stack): Promise<Figure[]> {
  const sessions = 10_000;
  const tenant = await stack.tenant({ policy: { approvals: { max_pending: sessions } } });
  const agent = await tenant.agent({ tools: toolset('always_ask') });
  stack.model.respond(() => {
    stack.model.requests.length = 0;
    return bash('true');
  });
  await inParallel(sessions, () => tenant.http.call('createRun', { body: { goal: 'Go.', agent } }));
  await untilCounted(stack, "approvals WHERE status = 'pending'", sessions);
  const page = () => tenant.http.call('listApprovals', { query: { status: 'pending', limit: 50 } });
  return [
    {
      label: '10,000 sessions wait: those that hold a slot or are due',
      value: await countOf(stack, 'sessions WHERE lease_owner IS NOT NULL OR due_at IS NOT NULL'),
      unit: '',
    },
    { label: 'Sandboxes that are up', value: sandboxCount(stack), unit: '' },
    median('A page of 50 of the inbox', await timed(page)),
    { label: 'Sandboxes that are up 35 s later', value: await sleep(35_000).then(() => sandboxCount(stack)), unit: '' },
  ];
}

/** The containers that are up on the stack's runner. */
function sandboxCount({ environment }: Stack): number {
  const folder = join(environment.PADDOCK_DATA_DIR ?? '', 'run');
  const names = readdirSync(folder).flatMap((run) => readdirSync(join(folder, run)));
  return names.filter((name) => name.startsWith('sandbox-')).length;
}
