import { addMember, bash, calls, PASSWORD, says } from '#testing';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const trail = async (http, query?) =>
  (await http.call('listAudit', { query: { limit: 1000, order: 'asc', ...query } })).data;
const download = async (http, query) =>
  Buffer.from(await (await http.fetch('listAudit', { query })).arrayBuffer()).toString();

function rowsOf(csv) {
  const rows = [[]];
  for (const [, cell, end] of csv.slice(1).matchAll(/"((?:[^"]|"")*)"(,|\r\n)/gy)) {
    rows.at(-1).push(cell.replaceAll('""', '"'));
    if (end !== ',') rows.push([]);
  }
  const [header, ...rest] = rows.slice(0, -1);
  return rest.map((row) => Object.fromEntries(row.map((cell, index) => [header[index], cell])));
}

const pad = (tenant, count, width) =>
  stack.sql(
    `INSERT INTO audit_entries (tenant_id, id, action, actor, target_id, details)
     SELECT $1, 'audit_' || lpad(n::text, 26, '0'), 'test.padded', '{"type": "system", "id": "system", "name": "Paddock"}', n,
       json_build_object('padding', repeat('x', $3))
     FROM generate_series(1, $2) AS n`,
    [tenant.id, count, width],
  );

test('a call is recorded with its input, rule, version, requester and approver, and outlives its session', async () => {
  const rules = [
    { name: 'touching', decision: 'ask', command: 'touch' },
    { name: 'no-push', decision: 'deny', command: 'git push' },
  ];
  const tenant = await stack.tenant({ policy: { rules } });
  const [developer, approver] = [await tenant.withRole('developer'), await tenant.withRole('approver')];
  stack.model.script(bash('touch a'), calls('read', { file_path: 'a' }), bash('git push'), says('Done.'));
  const session = await tenant.session();
  const events = [{ type: 'user.message', content: [{ type: 'text', text: 'go' }] }];
  await developer.call('sendEvents', { params: session.params, body: { events } });
  const approval = await session.approval();
  const body = { decision: 'allow', scope: 'session' };
  const { grant_id } = await approver.call('decideApproval', { params: approval, body });
  await session.ended();
  await tenant.http.call('deleteGrant', { params: { id: grant_id } });
  await tenant.http.call('deleteSession', { params: session.params });

  expect(await trail(tenant.http, { session_id: session.id })).toMatchObject([
    { action: 'grant.created', actor: { id: approver.id }, details: { covers: { commands: ['touch'] } } },
    { action: 'approval.allowed', actor: { id: approver.id }, target_id: approval.id },
    {
      action: 'call.started',
      target_id: approval.tool_use_id,
      details: {
        input: { command: 'touch a' },
        policy_version: 1,
        rule: 'touching',
        requested_by: [{ id: developer.id }],
        approver: { id: approver.id },
      },
    },
    { action: 'call.refused', details: { input: { command: 'git push' }, rule: 'no-push', policy_version: 1 } },
    { action: 'grant.revoked', target_id: grant_id },
    { action: 'session.deleted' },
  ]);
});

test('a search of memory is recorded, and a call that could not start is not left as started', async () => {
  const tenant = await stack.tenant();
  const agent = await tenant.agent({ paddock: { tools: ['memory', 'devices'] } });
  const store = await tenant.http.call('createMemoryStore', { body: { name: 'Notes' } });
  const onDevice = calls('device_call', { device: 'absent', tool: 'bash', input: { command: 'ls' } });
  stack.model.script(calls('recall', { query: 'salaries' }), onDevice, says('Done.'));
  const session = await tenant.start('go', { agent, resources: [{ type: 'memory_store', memory_store_id: store.id }] });
  await session.ended();
  expect(await trail(tenant.http, { action: 'call' })).toMatchObject([
    { action: 'call.started', details: { tool: 'recall', input: { query: 'salaries' } } },
    { action: 'call.allowed', details: { tool: 'device:absent/bash' } },
    { action: 'call.refused', details: { outcome: 'not_started', reason: expect.stringContaining('no device named') } },
  ]);
});

test('every change of settings is recorded with its author, and no secret is', async () => {
  const { http, id } = await stack.tenant({ provider: null });
  const since = (await trail(http)).length;
  const make = async (route, body) => ({ params: await http.call(route, { body }) });
  const key = await make('createApiKey', { name: 'CI', role: 'viewer' });
  await http.call('deleteApiKey', key);
  const provider = await make('createProvider', stack.model.provider('anthropic'));
  await http.call('updateProvider', { ...provider, body: { api_key: 'sk-the-second-secret' } });
  const agent = await make('createAgent', { name: 'A', model: 'scripted-1' });
  await http.call('updateAgent', { ...agent, body: { name: 'B' } });
  await http.call('archiveAgent', agent);
  await http.call('deleteProvider', provider);
  const environment = await make('createEnvironment', { name: 'E' });
  await http.call('updateEnvironment', { ...environment, body: { name: 'F' } });
  await http.call('deleteEnvironment', environment);
  const { author } = await http.call('putPolicy', { body: 'default: ask' });

  const entries = (await trail(http)).slice(since).filter(({ actor }) => actor.id === author.id);
  expect(entries.map(({ action }) => action).join(' ')).toBe(
    'api_key.created api_key.revoked provider.created provider.updated agent.created agent.updated agent.archived ' +
      'provider.deleted environment.created environment.updated environment.deleted policy.updated',
  );
  const everything =
    (await download(http, { format: 'ndjson' })) + (await download(stack.operator, { format: 'ndjson' }));
  for (const secret of [key.params.key, http.key, stack.operator.key, stack.model.apiKey, 'sk-the-second-secret'])
    expect(everything).not.toContain(secret);
  expect(await trail(stack.operator, { target_id: id })).toMatchObject([{ action: 'tenant.created' }]);
  expect(await trail(stack.operator, { actor_id: author.id })).toEqual([]);
});

test("a member's joining, sign-in, change of role and removal are recorded, without their password", async () => {
  const tenant = await stack.tenant();
  const member = await addMember(tenant, 'viewer');
  const params = { id: member.id };
  await member.call('signIn', { body: { email: member.email, password: PASSWORD } });
  await tenant.http.call('updateMember', { params, body: { role: 'approver' } });
  await tenant.http.call('removeMember', { params });
  expect((await trail(tenant.http, { target_id: member.id })).map(({ action }) => action)).toEqual(
    expect.arrayContaining(['member.joined', 'member.signed_in', 'member.updated', 'member.removed']),
  );
  expect(await download(tenant.http, { format: 'ndjson' })).not.toContain(PASSWORD);
});

test('the trail is filtered and paged, for admins of its own tenant only', async () => {
  const tenant = await stack.tenant();
  const { http } = tenant;
  const admin = await tenant.withRole('admin');
  const made = await admin.call('createApiKey', { body: { name: 'Short-lived', role: 'viewer' } });
  await http.call('deleteApiKey', { params: made });
  const all = await trail(http);
  const ofKeys = all.filter(({ action }) => action.startsWith('api_key.'));
  const [created, revoked] = ofKeys.slice(-2);

  for (const action of ['api_key', 'api_key.', 'api_key.*']) expect(await trail(http, { action })).toEqual(ofKeys);
  for (const action of ['api', '%', 'api_ke_', '\\']) expect(await trail(http, { action })).toEqual([]);
  expect(await trail(http, { action: 'api_key.revoked' })).toEqual([revoked]);
  expect(await trail(http, { actor_id: admin.id })).toEqual([created]);
  expect(await trail(http, { target_id: made.id })).toEqual([created, revoked]);
  const earlier = await trail(http, { 'created_at[lt]': created.created_at });
  expect([...earlier, ...(await trail(http, { 'created_at[gte]': created.created_at }))]).toEqual(all);
  expect(earlier).toContainEqual(all[0]);

  const first = await http.call('listAudit', { query: { limit: 2 } });
  const rest = await http.call('listAudit', { query: { page: first.next_page } });
  expect([...first.data, ...rest.data]).toEqual(all.toReversed());
  expect(await (await tenant.withRole('developer')).refusal('listAudit')).toMatchObject({ status: 403 });
  expect(await trail((await stack.tenant()).http, { target_id: made.id })).toEqual([]);
});

test('an export holds every entry that matches, whatever the limit', async () => {
  const tenant = await stack.tenant();
  await pad(tenant, 1001, 1);
  const query = { action: 'test', order: 'asc', limit: 5 };
  const targets = Array.from({ length: 1001 }, (_, n) => String(n + 1));
  const lines = (await download(tenant.http, { ...query, format: 'ndjson' })).trimEnd().split('\n');
  expect(lines.map((line) => JSON.parse(line).target_id)).toEqual(targets);
  expect(rowsOf(await download(tenant.http, { ...query, format: 'csv' }))).toHaveLength(1001);
  expect(await download(tenant.http, { action: 'nothing', format: 'ndjson' })).toBe('');
  expect((await tenant.http.refusal('listAudit', { query: { format: 'csv', page: 'x' } })).code).toBe('invalid_cursor');
});

test('an export that cannot be finished breaks the connection, so that it does not look complete', async () => {
  const tenant = await stack.tenant();
  await pad(tenant, 1000, 60_000);
  const response = await tenant.http.fetch('listAudit', { query: { format: 'ndjson' } });
  expect(response.status).toBe(200);
  await stack.sql('ALTER TABLE audit_entries RENAME TO away');
  try {
    await expect(response.text()).rejects.toThrow('terminated');
  } finally {
    await stack.sql('ALTER TABLE away RENAME TO audit_entries');
  }
});

test("in CSV, users' text stays text, and a cell that is too long says what it lacks", async () => {
  const tenant = await stack.tenant({ policy: { default: 'deny' } });
  const name = '=HYPERLINK("a","é")';
  await tenant.http.call('createApiKey', { body: { name, role: 'viewer' } });
  const commands = [' \n@SUM(1,2)', `echo ${'x'.repeat(40_000)}`];
  stack.model.script(commands.map(bash), says('Done.'));
  await (await tenant.start('go')).ended();

  const csv = await download(tenant.http, { format: 'csv', order: 'asc' });
  const rows = rowsOf(csv);
  expect([csv[0], rows.length]).toEqual(['\uFEFF', (await trail(tenant.http)).length]);
  const key = rows.findLast(({ action }) => action === 'api_key.created');
  expect([key.subject, JSON.parse(key.details).name]).toEqual([`'${name}`, name]);
  const [formula, long] = rows.filter(({ action }) => action === 'call.refused');
  expect(formula).toMatchObject({ tool: 'bash', subject: `'${commands[0]}` });
  expect(long.details).toContain('characters left out; the ndjson export has them');
  expect(Math.max(...Object.values(long).map((cell) => cell.length))).toBeLessThanOrEqual(32_767);
  expect(await download(tenant.http, { format: 'ndjson' })).toContain(commands[1]);
});

test.each(["UPDATE audit_entries SET action = 'x.y'", 'DELETE FROM audit_entries', 'TRUNCATE audit_entries'])(
  'the database refuses even a superuser who tries %s',
  async (statement) => {
    await stack.tenant({ provider: null });
    await expect(stack.sql(statement)).rejects.toThrow('append-only');
  },
);
