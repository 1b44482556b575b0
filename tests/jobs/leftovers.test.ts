import { bash, eventually, says } from '#testing';
import { isRunning } from '../fixtures/faults.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';
import { after, isSignalled, jobMessagesIn, signal } from './jobs.fixture.ts';

const stack = useStack();

const outputOf = async ({ http, id }, { job_id }) =>
  (await http.call('getJobOutput', { params: { id, job: job_id } })).output;

test('a server that a command leaves is a job that later commands reach and kill, within max_jobs, and it wakes nobody', async () => {
  const tenant = await stack.tenant({ policy: { default: 'allow', limits: { max_jobs: 1 } } });
  const serve = `socat TCP-LISTEN:3000,fork,reuseaddr SYSTEM:'read -r _; echo asked >&2; echo served' 2>&1 & cd /tmp`;
  stack.model.script([bash(serve), bash('pwd; curl -s --http0.9 localhost:3000'), bash('sleep 600 &')], says('Up.'));
  const session = await tenant.start('Go.', { agent: await tenant.agent({ paddock: { tools: [] } }) });
  const job = await session.next('job.started');
  expect(job).toMatchObject({ kind: 'background', command: serve, left_running: ['socat'] });
  expect(await session.ended()).toMatchObject({ outcome: 'completed' });
  expect((await session.results()).map(({ text }) => text)).toEqual([
    expect.stringContaining(`Still running, as ${job.job_id}: socat.`),
    '/tmp\nserved\n',
    expect.stringMatching(/and killed: sleep\. A session may have 1 jobs/),
  ]);
  await eventually(async () => (await outputOf(session, job)) === 'asked\n');

  stack.model.script(bash('kill $(pgrep -f ^socat.TCP-LISTEN:3000)'), says('Down.'));
  await session.send('Stop it.');
  await eventually(async () => (await session.events('job.ended')).length === 1);
  await session.ended();
  expect(await session.events('job.ended')).toMatchObject([{ reason: 'exited', exit_code: null }]);
  stack.model.script(says('Yes.'));
  await session.send('Is it down?');
  await session.ended();
  expect(await session.events('turn.started')).toHaveLength(3);
  expect(jobMessagesIn(stack.model.requests.at(-1))).toEqual([]);
});

test('what a waiting call leaves while its worker is dead becomes one job, which a person can stop', async () => {
  const tenant = await stack.tenant();
  const mark = `left-${tenant.id}`;
  const daemon = `(sleep 0.6; echo later; touch printed; exec -a ${mark} sleep 600) &`;
  stack.model.script(bash(`${after('go')}; echo first; ${daemon}`), says('Done.'));
  const session = await tenant.start('Go.');
  await session.next('tool.waiting');
  await stack.worker.stop('SIGKILL');
  signal(stack, tenant, session, 'go');
  await eventually(() => isSignalled(stack, tenant, session, 'printed'));
  await stack.expireLeases(stack.worker);
  await stack.worker.start();

  await session.ended();
  const [job, ...others] = await session.events('job.started');
  expect(others).toEqual([]);
  expect(await session.results()).toMatchObject([{ text: expect.stringMatching(`^first\n.*${job.job_id}`) }]);
  await eventually(async () => (await outputOf(session, job)) === 'later\n');
  expect(isRunning(mark)).toBe(true);
  const stopped = await session.http.call('stopJob', { params: { id: session.id, job: job.job_id } });
  expect([stopped.reason, isRunning(mark)]).toEqual(['stopped', false]);
});
