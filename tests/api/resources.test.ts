import { bash, calls, eventually, message, PIXEL_PNG, says, toolset } from '#testing';
import { leaveOpen, writersWait } from '../fixtures/faults.fixture.ts';
import { officialClient, useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack({ settings: { PADDOCK_MAX_BODY_BYTES: '200000' } });
const model = 'scripted-1';

describe('through the official client', () => {
  test('an agent has versions, and a session keeps the one it began with', async () => {
    const client = officialClient((await stack.tenant()).http);
    const first = await client.agents.create({ name: 'A', model, system: 'One.', metadata: { a: '1', b: '2' } });
    const session = await client.sessions.create({ agent: first.id });
    const second = await client.agents.update(first.id, {
      version: 1,
      system: 'Two.',
      metadata: { a: null },
      model: { id: model, effort: 'high' },
    });
    expect(second).toMatchObject({ version: 2, name: 'A', system: 'Two.', model: { effort: { type: 'high' } } });
    expect(second.metadata).toEqual({ b: '2' });
    expect((await client.agents.update(first.id, { system: 'Two.' })).version).toBe(2);
    await expect(client.agents.update(first.id, { version: 1, name: 'Late' })).rejects.toMatchObject({ status: 409 });

    expect(await client.agents.retrieve(first.id, { version: 1 })).toEqual(first);
    const versions = [];
    for await (const { version } of client.agents.versions.list(first.id, { limit: 1 })) versions.push(version);
    expect(versions).toEqual([2, 1]);
    expect((await client.sessions.retrieve(session.id)).agent).toMatchObject({ version: 1, system: 'One.' });
    const overridden = await client.sessions.create({
      agent: { type: 'agent_with_overrides', id: first.id, system: null, tools: toolset() },
    });
    expect(overridden.agent).toMatchObject({
      version: 2,
      system: null,
      tools: [{ default_config: { enabled: true } }],
    });

    await client.agents.archive(first.id);
    await expect(client.sessions.create({ agent: first.id })).rejects.toMatchObject({ status: 400 });
    expect((await client.agents.list()).data.map(({ name }) => name)).toEqual(['Default agent']);
    expect((await client.agents.list({ include_archived: true })).data).toHaveLength(2);
  });

  test('an environment keeps what an update leaves out, and cannot be deleted while in use', async () => {
    const client = officialClient((await stack.tenant()).http);
    const limited = (fields) => ({ type: 'cloud', networking: { type: 'limited', ...fields } });
    expect((await client.environments.create({ name: 'Bare' })).config.networking).toMatchObject({
      allowed_hosts: [],
      allow_package_managers: true,
    });
    const { id } = await client.environments.create({
      name: 'E',
      config: limited({ allowed_hosts: ['API.example.com'] }),
      metadata: { a: '1' },
    });
    const updated = await client.environments.update(id, {
      config: limited({ allow_mcp_servers: true }),
      metadata: { a: '' },
    });
    expect(updated.config.networking).toEqual({
      type: 'limited',
      allowed_hosts: ['api.example.com'],
      allow_mcp_servers: true,
      allow_package_managers: false,
    });
    expect(updated.metadata).toEqual({});

    const session = await client.sessions.create({ environment_id: id });
    await expect(client.environments.delete(id)).rejects.toMatchObject({ status: 409 });
    await client.environments.archive(id);
    await expect(client.environments.update(id, { name: 'F' })).rejects.toMatchObject({
      errorCode: 'environment_archived',
    });
    await client.sessions.delete(session.id);
    expect(await client.environments.delete(id)).toMatchObject({ id, type: 'environment_deleted' });
  });

  test('sessions page both ways, filter, and end when archived', async () => {
    const client = officialClient((await stack.tenant()).http);
    const ids = [];
    for (const title of 'abcde') ids.push((await client.sessions.create({ title })).id);
    const titles = async (query) => {
      const { data, next_page, prev_page } = await client.sessions.list({ limit: 2, ...query });
      return { next_page, prev_page, titles: data.map(({ title }) => title).join('') };
    };
    const first = await titles();
    const second = await titles({ page: first.next_page });
    expect([
      first,
      second,
      await titles({ page: second.next_page }),
      await titles({ page: second.prev_page }),
    ]).toMatchObject([
      { titles: 'ed', prev_page: null },
      { titles: 'cb' },
      { titles: 'a', next_page: null },
      { titles: 'ed', prev_page: null },
    ]);
    expect((await titles({ order: 'asc' })).titles).toBe('ab');

    expect(await client.sessions.archive(ids[4])).toMatchObject({ status: 'terminated' });
    await expect(client.sessions.events.send(ids[4], { events: [message('hi')] })).rejects.toMatchObject({
      status: 400,
    });
    expect((await titles({ statuses: ['idle', 'running'] })).titles).toBe('dc');
    expect((await titles({ 'created_at[lt]': '2000-01-01T00:00:00Z' })).titles).toBe('');
    await client.sessions.update(ids[0], { title: 'z' });
    const events = await client.sessions.events.list(ids[0], {
      limit: 1000,
      types: ['session.updated', 'session.thread_created'],
      order: 'desc',
    });
    expect(events.data).toMatchObject([{ type: 'session.updated', title: 'z' }]);
  });
});

describe('providers', () => {
  test('the demo tours real tools with an approval, until a real model replaces it as the default', async () => {
    const tenant = await stack.tenant({ provider: null, demo: true, policy: 'cautious' });
    const session = await tenant.start('Show me around.');
    await session.decide(await session.approval(), 'allow');
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    expect((await session.results()).filter(({ isError }) => isError)).toEqual([]);
    expect(await session.http.call('getSession', { params: session.params })).toMatchObject({
      paddock: { scripted: true },
    });

    await tenant.http.call('createProvider', { body: stack.model.provider('openai') });
    expect(await tenant.http.call('createSession')).toMatchObject({
      agent: { model: { id: `openai/${model}` } },
      paddock: { scripted: false },
    });
  });

  test('a key is stored sealed, never returned, and never follows a changed address', async () => {
    const { http, id } = await stack.tenant();
    const [provider] = (await http.call('listProviders')).data;
    const params = { id: provider.id };
    const tables = await Promise.all(
      ['providers', 'audit_entries'].map((table) => stack.sql(`SELECT * FROM ${table} WHERE tenant_id = $1`, [id])),
    );
    expect(JSON.stringify([provider, tables])).not.toContain(stack.model.apiKey);
    expect(JSON.stringify(await stack.sql('SELECT * FROM api_keys'))).not.toContain(http.key);
    expect(
      await http.refusal('updateProvider', { params, body: { base_url: `${stack.model.url}/other` } }),
    ).toMatchObject({ message: expect.stringMatching(/^api_key/) });
    stack.model.script(calls('get_time', {}), says('Noon.'));
    expect(await http.call('testProvider', { params })).toMatchObject({ ok: true, available_models: [model] });
  });

  test('an update that repeats the address does not bring it back over a change made meanwhile', async () => {
    const { http } = await stack.tenant();
    const [{ id, base_url }] = (await http.call('listProviders')).data;
    const moved = `${stack.model.url}/moved`;
    const rival = await leaveOpen(stack, 'UPDATE providers SET base_url = $2 WHERE id = $1', [id, moved]);
    try {
      const updating = http.refusal('updateProvider', { params: { id }, body: { base_url } });
      await writersWait(stack, 1, '%providers%');
      await rival.query('COMMIT');
      expect(await updating).toMatchObject({ message: expect.stringMatching(/^api_key/) });
      expect(await http.call('getProvider', { params: { id } })).toMatchObject({ base_url: moved });
    } finally {
      await rival.end();
    }
  });

  test('a private address is refused unless the tenant has it as a quota', async () => {
    const body = { ...stack.model.provider('openai_compatible'), base_url: stack.gateway.url };
    const { http, id } = await stack.tenant({ provider: null });
    expect(await http.refusal('createProvider', { body })).toMatchObject({
      status: 400,
      message: expect.stringContaining('PADDOCK_PRIVATE_HOSTS'),
    });
    await stack.operator.call('updateTenant', {
      params: { id },
      body: { quotas: { private_hosts: [new URL(body.base_url).host] } },
    });
    expect(await http.call('createProvider', { body })).toMatchObject({ has_api_key: true });
  });

  test("the operator's provider serves every tenant, and none can change it", async () => {
    const { http } = await stack.tenant({ provider: null });
    expect(await http.refusal('createRun', { body: { goal: 'go' } })).toMatchObject({
      message: expect.stringContaining('paddock provider add'),
    });
    const params = {
      id: (await stack.operator.call('createProvider', { body: stack.model.provider('google', 'house') })).id,
    };
    stack.model.script(says('Hi.'));
    expect(await http.call('createRun', { body: { goal: 'go', wait: true } })).toMatchObject({ status: 'completed' });
    expect(await http.call('getProvider', { params })).toMatchObject({ shared: true, base_url: null });
    expect(await http.refusal('deleteProvider', { params })).toMatchObject({ status: 403 });

    await http.call('createProvider', { body: stack.model.provider('openai') });
    const { id } = (await http.call('listModels')).data.find((listed) => listed.default);
    expect(await http.call('createSession')).toMatchObject({ agent: { model: { id } } });
    await stack.operator.call('deleteProvider', { params });
  });
});

describe('idempotency keys', () => {
  test('racing repeats of a message append it once and get the same reply', async () => {
    stack.model.script(says('Once.'));
    const session = await (await stack.tenant()).session();
    const send = (text) => ({
      params: session.params,
      headers: { 'idempotency-key': 'k1' },
      body: { events: [message(text)] },
    });
    const replies = await Promise.all(Array.from({ length: 8 }, () => session.http.call('sendEvents', send('hi'))));
    expect(new Set(replies.map((reply) => JSON.stringify(reply))).size).toBe(1);
    expect(await session.http.refusal('sendEvents', send('other'))).toMatchObject({ code: 'idempotency_key_reused' });
    await session.ended();
    expect(await session.events('user.message')).toHaveLength(1);
  });

  test('a key belongs to its caller, lasts a day, is not used up by a refusal, and keeps no secret in the clear', async () => {
    const [one, two] = [await stack.tenant(), await stack.tenant()];
    const headers = { 'idempotency-key': 'k2' };
    const create = ({ http }) => http.call('createApiKey', { headers, body: { name: 'K', role: 'viewer' } });
    await one.http.refusal('createSession', { headers, body: { agent: 'agent_none' } });
    const first = await create(one);
    expect(await create(one)).toEqual(first);
    expect((await create(two)).id).not.toBe(first.id);
    expect(JSON.stringify(await stack.sql('SELECT * FROM idempotency_keys'))).not.toContain(first.key);
    await stack.sql("UPDATE idempotency_keys SET expires_at = expires_at - interval '24 hours'");
    expect((await create(one)).id).not.toBe(first.id);
  });
});

describe('the workspace route', () => {
  test('lists folders, and streams a file of several chunks as a download', async () => {
    stack.model.script(bash(`mkdir out; seq 1 400000 > "out/a'é\\".html"; ln -s /etc/passwd link`), says('Done.'));
    const session = await (await stack.tenant()).start('go');
    await session.ended();
    const at = (path) => ({ params: session.params, query: { path } });
    expect((await session.http.call('readWorkspace', at(''))).entries).toMatchObject([
      { name: 'link', type: 'link' },
      { name: 'out', type: 'folder' },
    ]);
    const response = await session.http.fetch('readWorkspace', at(`/workspace/out/a'é".html`));
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'content-type': 'application/octet-stream',
      'content-disposition': "attachment; filename*=UTF-8''a%27%C3%A9%22.html",
    });
    expect((await response.text()) === Array.from({ length: 400_000 }, (_, index) => `${index + 1}\n`).join('')).toBe(
      true,
    );
    const statuses = await Promise.all(
      ['link', '../etc/passwd', 'nothing'].map(
        async (path) => (await session.http.refusal('readWorkspace', at(path))).status,
      ),
    );
    expect(statuses).toEqual([400, 400, 404]);

    await session.http.call('deleteSession', { params: session.params });
    await eventually(async () => (await stack.sql('SELECT FROM purges')).length === 0);
  });
});

describe('bad input', () => {
  const image = (source) => ({ events: [{ type: 'user.message', content: [{ type: 'image', source }] }] });
  const agent = (fields) => ({ name: 'A', model, ...fields });

  test.each([
    ['createAgent', agent({ multiagent: { type: 'coordinator', agents: [] } }), 'multiagent'],
    ['createAgent', agent({ execution_identity: { type: 'aws_role', role_arn: 'x' } }), 'aws_role'],
    ['createAgent', agent({ skills: [{ type: 'anthropic', skill_id: 'xlsx' }] }), 'anthropic'],
    [
      'createAgent',
      agent({ tools: [{ type: 'agent_toolset_20260401', configs: [{ name: 'web_search', enabled: true }] }] }),
      'web_search',
    ],
    ['createEnvironment', { name: 'E', config: { type: 'self_hosted' } }, 'self_hosted'],
    ['createEnvironment', { name: 'E', config: { type: 'cloud', packages: { pip: ['numpy'] } } }, 'packages'],
    ['createSession', { async_tools: { type: 'enabled' } }, 'async_tools'],
    ['createSession', { initial_events: [{ type: 'user.define_outcome' }] }, 'user.define_outcome'],
    ['sendEvents', { events: [{ type: 'system.message', content: [] }] }, 'system.message'],
    ['sendEvents', { events: [{ type: 'user.tool_result', tool_use_id: 'x' }] }, 'user.tool_result'],
    ['sendEvents', { events: [{ type: 'user.message', content: [{ type: 'redacted' }] }] }, 'redacted'],
  ])('%s names an option that is not supported (%#)', async (route, body, name) => {
    const session = await (await stack.tenant()).session();
    const refusal = await session.http.refusal(route, { params: session.params, body });
    expect(refusal).toMatchObject({ status: 400, code: 'unsupported', message: expect.stringContaining(name) });
  });

  test.each([
    ['createAgent', { body: { model } }, 400, /^name: is required/],
    ['createAgent', { body: agent({ sytem: 'x' }) }, 400, /no field "sytem".*system/],
    ['createAgent', { body: agent({ model: 'gpt-none' }) }, 400, /^model:.*anthropic\/scripted-1/],
    ['createAgent', { body: agent({ model: { id: model, effort: 'huge' } }) }, 400, /^model\.effort/],
    ['createAgent', { body: '{"api_key": sk-secret}' }, 400, /^(?!.*sk-secret)body: is not valid JSON/],
    ['createAgent', { body: new Uint8Array([0x22, 0xff, 0x22]) }, 400, /UTF-8/],
    ['createAgent', { body: '['.repeat(50_000) + ']'.repeat(50_000) }, 400, /64 levels/],
    ['createAgent', { body: agent({ system: 'x'.repeat(300_000) }) }, 413, /PADDOCK_MAX_BODY_BYTES/],
    [
      'createSession',
      { body: { budget: { type: 'limit', max_list_cost: { amount: '2.50', currency: 'USD' } } } },
      400,
      /amount: must be whole cents/,
    ],
    ['createRun', { body: { goal: ' ' } }, 400, /^goal/],
    ['sendEvents', { body: { events: [message('  ')] } }, 400, /^events\[0]\.content: must hold text/],
    [
      'sendEvents',
      { body: { events: [{ type: 'user.tool_confirmation', tool_use_id: 'x', result: 'allow' }] } },
      400,
      /tool_use_id/,
    ],
    [
      'sendEvents',
      { body: image({ type: 'base64', media_type: 'image/jpeg', data: PIXEL_PNG }) },
      400,
      /Set media_type to image\/png/,
    ],
    [
      'sendEvents',
      { body: image({ type: 'base64', media_type: 'image/png', data: `data:image/png;base64,${PIXEL_PNG}` }) },
      400,
      /not base64/,
    ],
    ['listEvents', { query: { limit: 1001 } }, 400, /^limit/],
    ['listEvents', { query: { page: 'nonsense' } }, 400, /^page/],
    ['listSessions', { query: { 'created_at[gt]': 'yesterday' } }, 400, /RFC 3339/],
    ['getSession', { params: { id: "\0'; --" } }, 404, /no session/],
  ])('%s says what is wrong, and not to try again (%#)', async (route, sent, status, text) => {
    const session = await (await stack.tenant()).session();
    const refusal = await session.http.refusal(route, { params: session.params, ...sent });
    expect(refusal).toMatchObject({ status, message: expect.stringMatching(text) });
    expect(refusal.headers.get('x-should-retry')).toBe('false');
  });

  test.each([
    ['/v1/nothing', 404],
    ['/v1/sessions/%E0%A4%A', 400],
  ])('%s gets the error envelope too', async (path, status) => {
    const response = await fetch(stack.gateway.url + path);
    expect([response.status, await response.json()]).toMatchObject([
      status,
      { type: 'error', request_id: expect.stringMatching(/^req_/) },
    ]);
  });
});

test('the OpenAPI document and its page need no key', async () => {
  const document = await (await fetch(`${stack.gateway.url}/openapi.json`)).json();
  expect(document.paths['/v1/runs'].post.requestBody.content['application/json'].schema.required).toEqual(['goal']);
  const page = await (await fetch(`${stack.gateway.url}/docs`)).text();
  const assets = [...page.matchAll(/"(docs\/[^"]+)"/g)].map(
    async ([, path]) => (await (await fetch(`${stack.gateway.url}/${path}`)).text()).length > 50,
  );
  expect(await Promise.all(assets)).toEqual([true, true, true]);
});
