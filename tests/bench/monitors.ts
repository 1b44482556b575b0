import { setTimeout as sleep } from 'node:timers/promises';
import { eventually, says, type Stack } from '#testing';
import { background, monitor } from '../jobs/jobs.fixture.ts';
import { TestSocket } from '../streams/socket.fixture.ts';
import { median, percentile, memoryMb, type Figure } from './figures.ts';
import { messageLatencies } from './turns.ts';

const SESSIONS = 20;
const MONITORS_PER_SESSION = 10;
const MEASURE_MS = 20_000;

/** A script that prints the time at random intervals. It waits with the builtin `read`, so that it starts no processes. */
const clock = (averageSeconds: number): string =>
  `exec 9<> <(:); while :; do read -t $((RANDOM % ${2 * averageSeconds})).$((RANDOM % 9 + 1)) -u 9; echo $EPOCHREALTIME; done`;

async function lineLatency(stack: Stack, perSecond: number): Promise<Figure[]> {
  const tenant = await stack.tenant({ policy: { limits: { max_wakes_without_user: 10_000 } } });
  const sessions = [];
  const clocks = Array.from({ length: MONITORS_PER_SESSION }, () =>
    monitor(clock((SESSIONS * MONITORS_PER_SESSION) / perSecond)),
  );
  stack.model.respond(({ messages }) => (messages.length === 1 ? clocks : says('Noted.')));
  for (let count = 0; count < SESSIONS; count++) {
    const session = await tenant.start('Go.');
    await session.ended();
    sessions.push(session);
  }
  const socket = await TestSocket.open(tenant.http);
  const delays: number[] = [];
  socket.raw.on('message', () => {
    const frame = socket.frames.at(-1);
    if (frame?.event !== 'event' || frame.data.event.type !== 'monitor.event') return;
    delays.push(...frame.data.event.lines.map((line) => Date.now() - Number(line) * 1000));
  });
  await socket.request('subscribe', { id: 'jobs', channel: 'jobs' });
  const live = (await socket.first('snapshot', 'jobs'))?.items.length;
  if (live !== SESSIONS * MONITORS_PER_SESSION) throw new Error(`${live} monitors are running`);
  await sleep(MEASURE_MS);
  socket.raw.close();
  for (const { params } of sessions) await tenant.http.call('deleteSession', { params });
  await eventually(async () => (await stack.sql('SELECT FROM purges')).length === 0);
  return [
    {
      label: `A line to a socket, of ${perSecond} a second from 200 monitors, p95`,
      value: percentile(delays, 0.95),
      unit: 'ms',
    },
  ];
}

/** Paddock stops a monitor of `yes` at once, so the model keeps starting new ones. A background `yes` runs throughout. */
async function flood(stack: Stack): Promise<Figure[]> {
  const tenant = await stack.tenant({ policy: { limits: { max_wakes_without_user: 10_000 } } });
  stack.model.respond(({ messages }) => {
    const last = messages.at(-1)?.text ?? '';
    if (last === 'Flood.') return [background('yes'), monitor('yes')];
    return last.includes('flooded') ? monitor('yes') : says('Noted.');
  });
  const session = await tenant.start('Flood.');
  await sleep(MEASURE_MS / 4);
  const before = memoryMb(stack.worker);
  const others = await messageLatencies(stack, await stack.tenant(), 40);
  await sleep(MEASURE_MS);
  const settled = memoryMb(stack.worker);
  await sleep(2 * MEASURE_MS);
  const after = memoryMb(stack.worker);
  await tenant.http.call('deleteSession', { params: session.params });
  return [
    { label: "Growth of the worker's memory over 20 s of yes", value: settled - before, unit: 'MB' },
    { label: 'The same, over the next 40 s', value: after - settled, unit: 'MB' },
    median("Another tenant's message to model request meanwhile", others),
  ];
}

export async function monitorFigures(stack: Stack): Promise<Figure[]> {
  return [...(await lineLatency(stack, 10)), ...(await lineLatency(stack, 40)), ...(await flood(stack))];
}
