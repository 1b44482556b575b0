import { bash, calls, says } from '#testing';
import { PostgresLink } from './postgres-link.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';
import { vaultWith } from '../vaults/vaults.fixture.ts';

const stack = useStack();
let link;

beforeAll(async () => {
  link = await PostgresLink.to(stack.database.url);
  await stack.addPool('shaky', { DATABASE_URL: link.url });
});
afterAll(() => link.close());

const shakyTenant = () => stack.tenant({ quotas: { pool: 'shaky' } });

async function expectOneRun(session) {
  expect((await session.ended()).outcome).toBe('completed');
  expect(await session.results()).toMatchObject([{ outcome: 'ran', isError: false }]);
  expect(await session.file('tally')).toBe('x\n');
}

test.each(['answer', 'request'])("a call runs once when the %s of its start's commit is lost", async (part) => {
  stack.model.script(bash('echo x >> tally'), says('Done.'));
  const struck = link.lose(part, 'tool.started');
  await expectOneRun(await (await shakyTenant()).start('Go.'));
  await struck;
});

test.each([
  ['answer', 'tool.waiting'],
  ['request', 'tool.waiting'],
  ['answer', 'tool.answered'],
  ['request', 'tool.answered'],
])('a long command runs once when the %s of the commit of its %s is lost', async (part, type) => {
  stack.model.script(bash('echo x >> tally; sleep 2.5'), says('Done.'));
  const struck = link.lose(part, type);
  const session = await (await shakyTenant()).start('Go.');
  await expectOneRun(session);
  await struck;
  expect(await session.events(type)).toHaveLength(1);
});

test('so does an approved call, whose start commits with the lease', async () => {
  stack.model.script(bash('echo x >> tally'), says('Done.'));
  const session = await (await shakyTenant()).startAsking('Go.');
  const approval = await session.approval();
  const struck = link.lose('answer', 'tool.started');
  await session.decide(approval, 'allow');
  await expectOneRun(session);
  await struck;
});

test('an approved call runs although Postgres is lost while its network rules load', async () => {
  stack.model.script(bash('echo x >> tally'), says('Done.'));
  const tenant = await shakyTenant();
  const { id: vault } = await vaultWith(tenant.http);
  const session = await tenant.startAsking('Go.', { vault_ids: [vault] });
  const approval = await session.approval();
  const struck = link.lose('request', vault);
  await session.decide(approval, 'allow');
  await expectOneRun(session);
  await struck;
});

test.each(['answer', 'request'])("a tool's own write happens once when the %s of its commit is lost", async (part) => {
  const tenant = await shakyTenant();
  const store = await tenant.http.call('createMemoryStore', { body: { name: 'Notes' } });
  stack.model.script(calls('remember', { path: '/note.md', text: 'Tea at four.' }), says('Done.'));
  const struck = link.lose(part, 'session_actor');
  const session = await tenant.start('Go.', { resources: [{ type: 'memory_store', memory_store_id: store.id }] });
  expect((await session.ended()).outcome).toBe('completed');
  await struck;
  expect(await session.results()).toMatchObject([{ outcome: 'ran', isError: false }]);
  expect(await stack.sql('SELECT FROM memory_versions WHERE tenant_id = $1', [tenant.id])).toHaveLength(1);
});
