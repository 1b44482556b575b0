import { bash, says, toolset, type Stack, type TestTenant } from '#testing';
import { follow, median, type Figure } from './figures.ts';
import { measureFloor } from './floor.ts';

const SAMPLES = 100;

/** Times each turn of a new session, from just before the message is sent until the model has the whole request. */
export async function messageLatencies(stack: Stack, tenant: TestTenant, turns: number): Promise<number[]> {
  const session = await tenant.session();
  const stream = await follow(session);
  const samples = [];
  for (let turn = 0; turn < turns; turn++) {
    const text = `Turn ${turn} of ${session.id}.`;
    const sentAt = performance.now();
    await session.send(text);
    await stream.idle();
    const request = stack.model.requests.findLast(({ messages }) => messages.at(-1)?.text === text);
    if (!request) throw new Error('The model never saw the message');
    samples.push(request.arrivedAt - sentAt);
  }
  await stream.close();
  return samples;
}

async function shellSteps(stack: Stack, tenant: TestTenant): Promise<number[]> {
  stack.model.reset();
  stack.model.script(...Array.from({ length: SAMPLES + 10 }, () => bash('true')), says('Done.'));
  const session = await tenant.session();
  const stream = await follow(session);
  await session.send('Go.');
  await stream.idle();
  await stream.close();
  const times = stack.model.requests.map(({ arrivedAt }) => arrivedAt).slice(10);
  return times.slice(1).map((time, index) => time - (times[index] ?? time));
}

async function approvals(stack: Stack, tenant: TestTenant): Promise<number[]> {
  stack.model.respond(() => bash('true'));
  const session = await tenant.session({ agent: await tenant.agent({ tools: toolset('always_ask') }) });
  const stream = await follow(session);
  await session.send('Go.');
  const samples = [];
  for (let step = 0; step < SAMPLES + 10; step++) {
    const [tool_use_id] = await stream.idle('requires_action');
    const request = stack.model.nextRequest();
    const sentAt = performance.now();
    await session.post({ type: 'user.tool_confirmation', tool_use_id, result: 'allow' });
    samples.push((await request).arrivedAt - sentAt);
  }
  await stream.close();
  return samples.slice(10);
}

export async function latencyFigures(stack: Stack): Promise<Figure[]> {
  const tenant = await stack.tenant();
  stack.model.respond(() => says('Done.'));
  await messageLatencies(stack, tenant, 200);
  const early = [];
  for (let session = 0; session < 10; session++) early.push(...(await messageLatencies(stack, tenant, 6)).slice(1));
  const late = (await messageLatencies(stack, tenant, 120)).slice(80);
  const [steps, answers] = [await shellSteps(stack, tenant), await approvals(stack, tenant)];
  const { request, commit, hop, command } = await measureFloor(stack);
  const floor = (value: number) => ({ baseline: { name: 'floor', value } });
  const part = (label: string, value: number): Figure => ({ label: `Floor: ${label}`, value, unit: 'ms' });
  const first = median('Message sent to model request, turns 2 to 6', early);
  return [
    part('an HTTP request, one way', request),
    part('a commit', commit),
    part("a BullMQ hop, which only a session's first turn takes", hop),
    part('a sandboxed bash -c true', command),
    { ...first, ...floor(2 * request + 2 * commit) },
    { ...median('The same, turns 81 to 120', late), baseline: { name: 'turns 2 to 6', value: first.value } },
    { ...median('One shell step, from request to request', steps), ...floor(2 * request + 2 * commit + command) },
    {
      ...median('Approval sent to next model request, with its command', answers),
      ...floor(2 * request + 3 * commit + command),
    },
  ];
}

export async function throughputFigures(stack: Stack): Promise<Figure[]> {
  const [sessions, turns] = [20, 10];
  const tenant = await stack.tenant();
  stack.model.respond(({ messages }) => (messages.at(-1)?.role === 'tool' ? says('Done.') : bash('true')));
  const converse = async (): Promise<void> => {
    const session = await tenant.session();
    const stream = await follow(session);
    for (let turn = 0; turn < turns; turn++) {
      await session.send('Go on.');
      await stream.idle();
    }
    await stream.close();
  };
  const round = async (): Promise<number> => {
    const start = performance.now();
    await Promise.all(Array.from({ length: sessions }, converse));
    return (sessions * turns * 1000) / (performance.now() - start);
  };
  await round();
  return [{ label: '20 new sessions of 10 turns, one command each', value: await round(), unit: 'turns/s' }];
}
