import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { bash, says, type Stack } from '#testing';
import { range } from '../fixtures/faults.fixture.ts';
import { background } from '../jobs/jobs.fixture.ts';
import { countOf, follow, median, memoryMb, untilCounted, type Figure } from './figures.ts';
import { messageLatencies } from './turns.ts';

const COMMANDS = 200;
const SLOTS = 16;
const OUTPUT_MB = 200;

async function longCommands(stack: Stack): Promise<Figure[]> {
  await stack.worker.stop();
  const worker = await stack.add('worker', { PADDOCK_WORKER_CONCURRENCY: String(SLOTS) });
  const tenant = await stack.tenant();
  stack.model.respond(({ messages }) => (messages.at(-1)?.text === 'Sleep.' ? bash('sleep 60') : says('Done.')));
  await messageLatencies(stack, tenant, 100);
  const alone = median('', await messageLatencies(stack, tenant, 40));

  const start = performance.now();
  await pLimit(16).map(range(1, COMMANDS), () => tenant.start('Sleep.'));
  await untilCounted(stack, "events WHERE type = 'tool.waiting'", COMMANDS);
  const startedSeconds = (performance.now() - start) / 1000;
  // The last call gives its slot back a moment after it has begun to wait.
  await sleep(500);
  const leases = await countOf(stack, 'sessions WHERE lease_owner IS NOT NULL');
  const metrics = await (await fetch(`${worker.url}/metrics`)).text();
  const beside = await messageLatencies(stack, tenant, 40);
  const running = await countOf(stack, 'waiting_commands');
  if (running !== COMMANDS) throw new Error(`Only ${running} commands were still running after the measurement`);

  await untilCounted(stack, 'turns WHERE outcome IS NULL', 0);
  const succeeded = `events WHERE tenant_id = '${tenant.id}' AND type = 'agent.tool_result' AND body ->> 'is_error' = 'false'`;
  return [
    { label: `${COMMANDS} commands of sleep 60 all wait, on ${SLOTS} slots, after`, value: startedSeconds, unit: 's' },
    { label: 'Leases that are then held', value: leases, unit: '' },
    { label: 'Slots that are then busy', value: Number(/^paddock_slots_busy (\d+)/m.exec(metrics)?.[1]), unit: '' },
    {
      ...median("The same tenant's message to model request meanwhile", beside),
      baseline: { name: 'alone', value: alone.value },
    },
    { label: 'Commands that ended with exit code 0', value: await countOf(stack, succeeded), unit: '' },
  ];
}

/** A client follows the session, so that the gateway also has live output to pass on. */
async function largeOutput(stack: Stack): Promise<Figure[]> {
  const session = await (await stack.tenant()).session();
  const stream = await follow(session);
  const print = (mb: number) => `yes ${'word '.repeat(15)}| head -c ${mb}M; echo the end`;
  const inCommand = async (mb: number): Promise<void> => {
    stack.model.script(bash(print(mb)));
    await session.send('Go.');
    await stream.idle();
    if (!(await session.results()).at(-1)?.text.includes('the end')) throw new Error('The output lacks its end');
  };
  const inJob = async (mb: number): Promise<void> => {
    stack.model.script(background(print(mb)));
    await session.send('Go.');
    const { exit_code, message } = await session.next('job.ended');
    if (exit_code !== 0) throw new Error(`The job failed: ${message}`);
  };
  const growth = async (label: string, work: () => Promise<void>): Promise<Figure[]> => {
    const { servers } = stack;
    // This sets the kernel's record of the peak back to the present size.
    for (const { pid } of servers) writeFileSync(`/proc/${pid}/clear_refs`, '5');
    const before = servers.map((server) => memoryMb(server));
    const start = performance.now();
    await work();
    return [
      { label, value: (performance.now() - start) / 1000, unit: 's' },
      ...servers.map((server, index) => ({
        label: `  Growth of the ${server.name}'s peak memory`,
        value: memoryMb(server, 'VmHWM') - (before[index] ?? NaN),
        unit: 'MB',
      })),
    ];
  };

  stack.model.respond(() => says('Done.'));
  await inCommand(1);
  const figures = [
    ...(await growth(`A command that prints ${OUTPUT_MB} MB`, () => inCommand(OUTPUT_MB))),
    ...(await growth('Then one that prints five times as much', () => inCommand(5 * OUTPUT_MB))),
    ...(await growth(`Then a job that prints ${OUTPUT_MB} MB`, () => inJob(OUTPUT_MB))),
  ];
  await stream.close();
  return figures;
}

export async function runnerFigures(stack: Stack): Promise<Figure[]> {
  return [...(await largeOutput(stack)), ...(await longCommands(stack))];
}
