import { expect } from '@jest/globals';
import { bash, eventually, says, type Stack, type TestSession } from '#testing';
import { range } from '../fixtures/faults.fixture.ts';
import { after, background, isSignalled, monitor, signal } from '../jobs/jobs.fixture.ts';

/** Prints 1 to 30: ten lines at once, ten when the service is down, and ten when it is back. */
const counting = (name: string): string =>
  `echo ${name} >> tally; seq 1 10; ${after('down')}; seq 11 20; touch ${name}; ${after('up')}; seq 21 30`;

const LINES = range(1, 30).map(String);

/** Runs a command, a job and a monitor across a fault. Each must run once, and lose and repeat nothing. */
export async function expectSurvival(stack: Stack, fault: { begin(): Promise<unknown>; end(): Promise<unknown> }) {
  const tenant = await stack.tenant();
  stack.model.script([monitor(counting('monitor')), background(counting('job')), bash(counting('command'))]);
  stack.model.respond(() => says('Noted.'));
  const session = await tenant.start('Go.');
  await session.next('tool.waiting');
  await eventually(async () => (await monitored(session)).length === 10);

  await fault.begin();
  signal(stack, tenant, session, 'down');
  await eventually(() => ['monitor', 'job', 'command'].every((name) => isSignalled(stack, tenant, session, name)));
  await fault.end();
  signal(stack, tenant, session, 'up');

  expect((await session.ended()).outcome).toBe('completed');
  await eventually(async () => (await session.events('job.ended')).length === 2);
  expect(await session.events('job.ended')).toMatchObject([1, 2].map(() => ({ reason: 'exited', exit_code: 0 })));
  expect((await session.results()).slice(2)).toEqual([
    { outcome: 'ran', isError: false, text: expect.stringMatching(`^${LINES.join('\n')}\n(?!\\d)`) },
  ]);
  expect(await monitored(session)).toEqual(LINES);
  expect((await session.file('tally'))?.split('\n').toSorted()).toEqual(['', 'command', 'job', 'monitor']);
  await stack.operator.call('deleteTenant', { params: { id: tenant.id } });
}

async function monitored(session: TestSession): Promise<string[]> {
  return (await session.events('monitor.event')).flatMap(({ lines }) => lines);
}
