// Sessions whose turns have all ended.
import { bash, calls, eventually, says, thinks } from '#testing';
import { coordinatorOf, delegate } from '../../children/children.fixture.ts';
import { furnish } from '../../files/files.fixture.ts';
import { background } from '../../jobs/jobs.fixture.ts';
import { outcome, verdict } from '../../outcomes/outcomes.fixture.ts';
import { turnOf } from '../../undo/undo.fixture.ts';
import { forUser, withToken } from '../../users/users.fixture.ts';

export const settled = (stack) =>
  eventually(
    async () => (await stack.sql('SELECT FROM sessions WHERE lease_owner IS NOT NULL OR due_at <= now()')).length === 0,
  );

/** A finished turn with reasoning, files, a grant, both kinds of refusal, a job, a child and an output. */
export async function busySession(stack, tenant, fields) {
  const agent = await tenant.agent({ paddock: { tools: ['delegate', 'jobs'] } });
  await tenant.http.call('updateAgent', { params: { id: agent }, body: { version: 1, system: 'Be brief.' } });
  const session = await tenant.session({ agent, title: 'Žluťoučký kůň 🐎', metadata: { ticket: '7' }, ...fields });
  const stored = await furnish(tenant.http, session.id);
  stack.model.script(
    [thinks('First the notes.'), says('Starting.'), calls('write', { file_path: 'notes.txt', content: 'one\n' })],
    [bash('mv notes.txt kept.txt'), bash('cp kept.txt copy.txt'), bash('rm kept.txt')],
    bash('echo report > /mnt/session/outputs/report.txt'),
    calls('delegate', { task: 'Say hello.' }),
    says('Hello from the child.'),
    background('echo from a job'),
  );
  await session.send('Do a bit of everything.');
  await session.decide(await session.approval(), 'allow', { scope: 'session' });
  await session.decide(await session.approval(), 'deny');
  await session.next('job.ended');
  await eventually(async () => (await tenant.http.call('getSession', { params: session.params })).status === 'idle');
  await settled(stack);
  return stored;
}

export async function compactedSession(stack, tenant) {
  const provider = stack.model.provider('openai');
  const small = { ...provider, models: [{ ...provider.models[0], id: 'small', context_window: 8000 }] };
  await tenant.http.call('createProvider', { body: small });
  let steps = 0;
  stack.model.respond(({ system }) => {
    if (system.includes('You summarise')) return says('SUMMARY: counting.');
    return ++steps <= 5 ? bash(`cd /tmp; seq ${steps}000 ${steps}999`) : says('Counted.');
  });
  const session = await tenant.start('Count.', { agent: await tenant.agent({ model: 'openai/small' }) });
  await session.next('agent.thread_context_compacted');
  await session.ended();
  stack.model.respond(() => says('Done.'));
  return session;
}

/** A thread of a roster, a graded outcome with a plan, and a run that ends with JSON. */
export async function structuredWork(stack, tenant) {
  const agent = await coordinatorOf(tenant, await tenant.agent({ name: 'Writer' }));
  const lead = await tenant.session({ agent });
  await turnOf(stack, lead, 'Have it written.', delegate('Write.', { agent: 'Writer' }), says('Written.'));

  stack.model.script(
    calls('update_plan', { plan: [{ step: 'Add it up', status: 'completed' }] }),
    says('It holds 42.'),
    verdict('satisfied'),
  );
  await (await tenant.session({ initial_events: [outcome()] })).ended();

  stack.model.script(says('{"lines": 3}'));
  const output_schema = { type: 'object', properties: { lines: { type: 'integer' } }, required: ['lines'] };
  const run = await tenant.http.call('createRun', { body: { goal: 'Count.', output_schema, wait: true } });
  expect(run).toMatchObject({ output: { lines: 3 } });
}

/** An end user with a limit, and a token for their session. */
export async function endUser(stack, tenant) {
  await tenant.http.call('updateUser', { params: { id: 'customer-7' }, body: { monthly_limit_usd: 50 } });
  const session = await tenant.session(forUser('customer-7'));
  await turnOf(stack, session, 'Hello from a page.');
  return { session: session.id, token: (await withToken(session)).made.token };
}
