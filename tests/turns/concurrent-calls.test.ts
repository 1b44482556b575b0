import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bash, calls, eventually, says } from '#testing';
import { folderOf } from '../fixtures/faults.fixture.ts';
import { useStack, useTenant } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const tenant = useTenant(stack);

const untilExists = (name) => bash(`echo waiting; until [ -e ${name} ]; do sleep 0.05; done; cat ${name}`);
const countOf = async (session, type) => (await session.events(type)).length;

test('commands that only read run together, a write waits for them all, and the model gets its own order', async () => {
  const names = ['a', 'b', 'c'];
  const write = calls('write', { file_path: 'note', content: 'written' });
  stack.model.script([...names.map(untilExists), write, bash('cat note')], says('Done.'));
  const session = await tenant.start('Go.');
  await eventually(async () => (await countOf(session, 'tool.waiting')) === 3);
  expect((await tenant.http.call('getSession', { params: session.params })).status).toBe('running');

  // They can end last to first only if all three are running.
  for (const [ended, name] of names.toReversed().entries()) {
    expect(await countOf(session, 'tool.started')).toBe(3);
    writeFileSync(join(folderOf(stack, tenant, session), 'workspace', name), name);
    await eventually(async () => (await countOf(session, 'agent.tool_result')) > ended);
  }
  await session.ended();
  const { results } = stack.model.requests.at(-1).messages.at(-1);
  expect(results.map(({ text }) => text)).toEqual([
    ...names.map((name) => `waiting\n${name}`),
    expect.stringContaining('note'),
    'written',
  ]);
  expect(await countOf(session, 'session.status_idle')).toBe(1);
});

test('an interrupt stops every call in flight, and the write behind them never starts', async () => {
  stack.model.script([untilExists('never'), calls('glob', { pattern: '*' }), untilExists('never'), bash('touch a')]);
  const session = await tenant.start('Go.');
  await session.next('agent.tool_result');
  await session.interrupt();
  expect((await session.ended()).outcome).toBe('interrupted');
  const results = await session.events('agent.tool_result');
  const outcomes = (await session.events('agent.tool_use')).map(
    ({ id }) => results.find(({ tool_use_id }) => tool_use_id === id).paddock.outcome,
  );
  const stopped = expect.stringMatching(/unknown|not_started/);
  expect(outcomes).toEqual([stopped, 'ran', stopped, 'not_started']);
  expect(await countOf(session, 'tool.started')).toBe(3);
});
