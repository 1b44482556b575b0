import { bash, eventually, message, says, toolset } from '#testing';
import { officialClient, useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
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
    const pending = () => stack.sql('SELECT FROM purges WHERE session_id = $1', [session.id]);
    await eventually(async () => (await pending()).length === 0);
  });
});
