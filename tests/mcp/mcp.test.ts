import { once } from 'node:events';
import { calls, eventually, PIXEL_PNG, says, TestSession } from '#testing';
import { equip, mcpResults, McpStandIn, noisePng, saying, tool } from './mcp.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';
import { allTraces, oauthFor, vaultWith } from '../vaults/vaults.fixture.ts';

const stack = useStack();
const call = (name, input = {}) => calls(`mcp__hub__${name}`, input);
const offered = (request = stack.model.requests.at(-1)) => request.tools.filter(({ name }) => name.startsWith('mcp__'));
const namesOffered = (request?) => offered(request).map(({ name }) => name);
const notices = async (session) => (await session.events('notice')).map(({ message }) => message).join('\n');

async function run({ http }, opening) {
  const ended = await http.call('createRun', { body: { goal: 'go', wait: true, ...opening } });
  return { ...ended, session: new TestSession(http, ended.session_id) };
}

test("a tool asks, runs with a vault's token once it is allowed, and is listed anew each turn", async () => {
  const hub = await McpStandIn.start({ token: 'bearer-secret', answer: () => saying('You sent bearer-secret') });
  const { tenant, opening } = await equip(stack, { hub }, { asks: true });
  const vault = await vaultWith(tenant.http, {
    type: 'static_bearer',
    mcp_server_url: `${hub.url}/`,
    token: hub.token,
  });
  stack.model.script(call('echo', { word: 'hi' }), says('Done.'), says('Read-only.'), says('Again.'));
  const session = await tenant.start('go', { ...opening, vault_ids: [vault.id] });

  const approval = await session.approval();
  expect([approval.tool, hub.calls]).toEqual(['mcp:hub/echo', []]);
  await session.decide(approval, 'allow');
  await session.ended();
  expect(hub.calls).toEqual([{ name: 'echo', arguments: { word: 'hi' } }]);
  expect(await mcpResults(session)).toEqual([['ran', 'You sent [secret]']]);
  expect(await allTraces(stack)).not.toContain('bearer-secret');

  hub.page = () => ({ tools: [tool('newer')] });
  await session.send('look', { mode: 'read_only' });
  await session.ended();
  expect(namesOffered()).toEqual([]);
  await session.send('again');
  await session.ended();
  expect(namesOffered()).toEqual(['mcp__hub__newer']);
  expect(hub.methods.join()).toBe('initialize,notifications/initialized,tools/list,tools/call,tools/list');
});

test('an OAuth token is refreshed before it expires, and when the server refuses it in mid-turn', async () => {
  const hub = await McpStandIn.start({ token: 'access-secret-0' });
  hub.answer = () => {
    hub.token = 'revoked';
    return saying('Fine.');
  };
  const { tenant, opening } = await equip(stack, { hub });
  const expires_at = new Date(Date.now() + 25_000).toISOString();
  const vault = await vaultWith(tenant.http, { ...oauthFor(`http://${hub.host}`), expires_at });
  stack.model.script(call('echo'), call('echo'), says('Done.'));
  expect(await run(tenant, { ...opening, vault_ids: [vault.id] })).toMatchObject({ status: 'completed', warnings: [] });
  expect(hub.refreshes.map(({ form }) => form.refresh_token)).toEqual(['refresh-secret-0', 'refresh-secret-1']);
  expect(hub.calls).toHaveLength(2);
});

test('a server that fails is an error and a warning, and the turn goes on with the others', async () => {
  const [hub, locked, hidden] = await Promise.all(
    [{}, { token: 'unknown' }, {}].map((fields) => McpStandIn.start(fields)),
  );
  const quotas = { private_hosts: [hub.host, locked.host] };
  const { tenant, opening } = await equip(stack, { hub, locked, hidden }, { quotas });
  stack.model.respond(() => says('Done.'));

  const { status, warnings, session } = await run(tenant, opening);
  expect([status, namesOffered()]).toEqual(['completed', ['mcp__hub__echo']]);
  expect(warnings).toEqual([
    expect.stringMatching(/"locked" wants a credential/),
    expect.stringMatching(/"hidden" cannot be reached.*private/),
  ]);
  expect((await session.events('session.error')).map(({ error }) => [error.type, error.mcp_server_name])).toEqual([
    ['mcp_authentication_failed_error', 'locked'],
    ['mcp_connection_failed_error', 'hidden'],
  ]);

  hub.methods.length = 0;
  expect((await run(tenant, { agent: opening.agent })).warnings[0]).toMatch(
    /"hub" may not be reached.*allow_mcp_servers/,
  );
  await tenant.http.call('putPolicy', { body: { default: 'allow', network: { blocked_hosts: ['127.0.0.1'] } } });
  expect((await run(tenant, opening)).warnings[0]).toMatch(/"hub" may not be reached.*ruled out/);
  expect([hub.methods, hidden.methods]).toEqual([[], []]);
});

test('a child cannot reach a server that its parent lacks', async () => {
  const hub = await McpStandIn.start();
  const { tenant, opening } = await equip(stack, { hub });
  const parent = await tenant.agent({ paddock: { tools: ['delegate'], delegates: [opening.agent] } });
  stack.model.script(calls('delegate', { task: 'look', agent: opening.agent }), says('Looked.'), says('Done.'));
  await run(tenant, { ...opening, agent: parent });
  expect(stack.model.requests[1].system).toContain('"hub" could not be used');
  expect(hub.methods).toEqual([]);
});

test('awkward names get stable aliases, while the policy and the audit trail use the real ones', async () => {
  const names = ['a'.repeat(70), 'b.c', 'b_c'];
  const hub = await McpStandIn.start({ page: () => ({ tools: names.map((name) => tool(name)) }) });
  const policy = { default: 'allow', rules: [{ name: 'no-dots', decision: 'deny', tool: 'mcp:hub/b.c' }] };
  const { tenant, opening } = await equip(stack, { hub });
  stack.model.respond(() => says('Done.'));
  await run(tenant, opening);
  const aliases = namesOffered();
  await tenant.http.call('putPolicy', { body: policy });
  stack.model.script(...aliases.map((alias) => calls(alias, {})));
  const { warnings } = await run(tenant, opening);
  expect(hub.calls.map(({ name }) => name)).toEqual([names[0], 'b_c']);
  expect(warnings).toEqual([expect.stringMatching(/b\.c.*no-dots/)]);
  const { data } = await tenant.http.call('listAudit', { query: { action: 'call', order: 'asc' } });
  expect(data.map(({ details }) => details.tool)).toEqual(names.map((name) => `mcp:hub/${name}`));

  names.shift();
  await run(tenant, opening);
  expect(namesOffered()).toEqual(aliases.slice(2));
});

test.each(['anthropic', 'google'])(
  'for %s every schema is adapted, and only a call that is not plainly wrong asks a person',
  async (provider) => {
    const branch = (name, form) => ({ type: 'object', properties: { [name]: form }, required: [name] });
    const tools = [
      tool('dangling', branch('a', { $ref: '#/$defs/missing' })),
      tool('either', { anyOf: [branch('id', { type: 'integer' }), branch('name', { type: 'string' })] }),
      tool('misspelt', branch('a', { type: 'strnig' })),
      tool('pay', branch('amount', { type: 'number', minimum: 0, exclusiveMinimum: true, multipleOf: 0.01 })),
      tool('scalar', { type: 'string' }),
      { name: 'unstated' },
    ];
    const task = { ...tool('task'), execution: { taskSupport: 'required' } };
    const hub = await McpStandIn.start({ page: () => ({ tools: [...tools, task] }) });
    const { tenant, opening } = await equip(stack, { hub }, { provider, asks: true });
    const made = [call('either'), call('pay', { amount: 'a lot' }), call('pay', { amount: 19.99 })];
    stack.model.script(...made, says('Done.'));
    const session = await tenant.start('go', opening);
    await session.decide(await session.approval(), 'allow');
    await session.ended();

    expect(namesOffered()).toEqual(tools.map(({ name }) => `mcp__hub__${name}`));
    const { inputSchema } = offered()[1];
    expect([inputSchema.type, inputSchema.anyOf, Object.keys(inputSchema.properties)]).toEqual([
      'object',
      undefined,
      ['id', 'name'],
    ]);
    expect(await notices(session)).toMatch(/disabled:\n"task": .*asks for tasks.*$/);
    expect(await session.events('approval.requested')).toMatchObject([{ input: { amount: 19.99 } }]);
    expect(await mcpResults(session)).toEqual([
      ['invalid', expect.stringContaining('input.id: is required, or input.name: is required')],
      ['invalid', expect.stringContaining('input.amount: must be a number')],
      ['ran', 'pay ran'],
    ]);
    expect(hub.calls).toEqual([{ name: 'pay', arguments: { amount: 19.99 } }]);
  },
);

test('a server that speaks only revision 2026-07-28 is listed, called with its headers, and told to stop', async () => {
  const region = { type: 'object', properties: { region: { type: 'string', 'x-mcp-header': 'Region' } } };
  const tools = [tool('echo', region), tool('rounds'), tool('broken'), tool('hang'), tool('untyped', {})];
  const hub = await McpStandIn.start({ style: '2026-07-28', token: 'bearer-secret', page: () => ({ tools }) });
  let cancelled = false;
  hub.answer = async (name, { signal, requestState }) => {
    if (name === 'broken') throw new Error('No such issue');
    if (name === 'rounds' && !requestState()) return { resultType: 'input_required', requestState: 'half' };
    if (name === 'hang') cancelled = Boolean(await once(signal, 'abort'));
    return { ...saying(`${name} ran`), structuredContent: [name] };
  };
  const { tenant, opening } = await equip(stack, { hub });
  const vault = await vaultWith(tenant.http, { type: 'static_bearer', mcp_server_url: hub.url, token: hub.token });
  stack.model.script(call('echo', { region: 'Zürich' }), call('rounds'), call('broken'), call('hang'));
  const session = await tenant.start('go', { ...opening, vault_ids: [vault.id] });
  await eventually(() => hub.calls.at(-1)?.name === 'hang');
  await session.interrupt();
  await session.ended();
  await eventually(() => cancelled);

  expect(namesOffered()).toHaveLength(tools.length);
  expect(hub.headers[0]['mcp-param-region']).toBe('=?base64?WsO8cmljaA==?=');
  expect(hub.methods.slice(0, 3)).toEqual(['initialize', 'server/discover', 'tools/list']);
  expect(await mcpResults(session)).toEqual([
    ['ran', 'echo ran\n["echo"]'],
    ['ran', 'rounds ran\n["rounds"]'],
    ['ran', expect.stringContaining('No such issue')],
    ['unknown', expect.stringContaining('interrupted')],
  ]);
  expect(await session.events('session.error')).toEqual([]);
});

test('a call whose second round is refused may have had an effect', async () => {
  const hub = await McpStandIn.start({ style: '2026-07-28' });
  hub.answer = () => {
    hub.token = 'from now on';
    return { resultType: 'input_required', requestState: 'half' };
  };
  const { tenant, opening } = await equip(stack, { hub });
  stack.model.script(call('echo'), says('Done.'));
  expect(await mcpResults((await run(tenant, opening)).session)).toEqual([['unknown', expect.stringContaining('401')]]);
});

test('pages are followed up to a repeated cursor or a cap, and each tool is offered once', async () => {
  const pages = { first: [['a', 'b'], 'p2'], p2: [['b', 'c'], 'p3'], p3: [['d']] };
  const hub = await McpStandIn.start({
    page: (cursor = 'first') => ({ tools: pages[cursor][0].map((name) => tool(name)), nextCursor: pages[cursor][1] }),
  });
  const { tenant, opening } = await equip(stack, { hub });
  stack.model.respond(() => says('Done.'));
  const listing = async () => {
    const { session } = await run(tenant, opening);
    return [namesOffered().join(' ').replaceAll('mcp__hub__', ''), await notices(session)];
  };
  expect(await listing()).toEqual(['a b c d', '']);
  pages.p2[1] = 'p2';
  expect(await listing()).toEqual(['a b c', expect.stringContaining('repeats a cursor')]);
  hub.page = (cursor = '0') => ({
    tools: [tool(`a${cursor}`), tool(`b${cursor}`)],
    nextCursor: `${Number(cursor) + 1}`,
  });
  expect(await listing()).toEqual(['', expect.stringContaining('more than 100 pages')]);
});

test('a call follows a restart of the server, but one that may have run is never sent again', async () => {
  const hub = await McpStandIn.start({
    page: () => ({ tools: ['restart', 'drop', 'hang'].map((name) => tool(name)) }),
  });
  let cancelled = false;
  hub.answer = async (name, { signal }) => {
    if (name === 'restart') hub.forgetSessions();
    if (name === 'drop') setTimeout(() => hub.dropConnections());
    if (name !== 'restart') await once(signal, 'abort');
    cancelled ||= name === 'hang';
    return saying('Restarted.');
  };
  const { tenant, opening } = await equip(stack, { hub });
  stack.model.script(call('restart'), call('restart'), call('drop'), call('hang'));
  const session = await tenant.start('go', opening);
  await eventually(() => hub.calls.length === 4);
  await session.interrupt();
  await session.ended();
  await eventually(() => cancelled);

  expect(hub.calls.map(({ name }) => name)).toEqual(['restart', 'restart', 'drop', 'hang']);
  const opens = ['initialize', 'notifications/initialized', 'tools/list'];
  expect(hub.methods.slice(0, 9)).toEqual([...opens, 'tools/call', 'tools/call', ...opens, 'tools/call']);
  expect(await mcpResults(session)).toEqual([
    ['ran', 'Restarted.'],
    ['ran', 'Restarted.'],
    ['unknown', expect.stringMatching(/outcome unknown.*broke off/)],
    ['unknown', expect.stringMatching(/outcome unknown.*interrupted/)],
  ]);
  expect(await session.events('session.error')).toMatchObject([{ error: { type: 'mcp_connection_failed_error' } }]);
});

test.each(['streams', '2026-07-28'])(
  'calls marked read-only run together in one session (%s), where one may fail alone, and the others keep their order',
  async (style) => {
    const marked = ['a', 'b', 'busy'].map((name) => ({ ...tool(name), annotations: { readOnlyHint: true } }));
    const raw = { busy: (response) => response.writeHead(429).end('Slow down') };
    const hub = await McpStandIn.start({ style, raw, page: () => ({ tools: [...marked, tool('change')] }) });
    const { tenant, opening } = await equip(stack, { hub });
    stack.model.script([call('change'), call('a'), call('b'), call('busy'), call('change')], says('Done.'));
    const session = await tenant.session(opening);
    const endedBefore = [];
    hub.answer = async (name) => {
      const ended = async () => (await mcpResults(session)).length;
      // Each of the two waits until the calls after it have ended.
      if (name === 'change') endedBefore.push(await ended());
      else await eventually(async () => (await ended()) === { a: 3, b: 2 }[name]);
      return saying(`${name} ran`);
    };
    await session.send('go');
    await session.ended();
    expect(endedBefore).toEqual([0, 4]);
    expect(
      stack.model.requests
        .at(-1)
        .messages.at(-1)
        .results.map(({ text }) => text),
    ).toEqual(['change ran', 'a ran', 'b ran', expect.stringContaining('429: Slow down'), 'change ran']);
    // Only the call after the failure needs a new session.
    expect(hub.methods.filter((method) => method === 'tools/list')).toHaveLength(2);
  },
);

test('a stateless server that answers in JSON works, and so does one that has its answer fetched later', async () => {
  const hub = await McpStandIn.start({ style: 'stateless JSON' });
  const later = await McpStandIn.start({ style: 'resumable' });
  later.answer = async (_name, { closeSSEStream }) => {
    closeSSEStream();
    await eventually(() => later.resumptions > 0);
    return saying('At last.');
  };
  const { tenant, opening } = await equip(stack, { hub, later });
  stack.model.script(call('echo'), calls('mcp__later__echo', {}), says('Done.'));
  expect(await mcpResults((await run(tenant, opening)).session)).toEqual([
    ['ran', 'echo ran'],
    ['ran', 'At last.'],
  ]);
  expect(later.calls).toHaveLength(1);
});

test('a reply that breaks the protocol ends its call, and a redirect takes nothing elsewhere', async () => {
  const other = await McpStandIn.start();
  const body = (type, text) => (response) => response.writeHead(200, { 'content-type': type }).end(text);
  const raw = {
    redirect: (response) => response.writeHead(307, { location: other.url }).end(),
    busy: (response) => response.writeHead(429).end('Slow down'),
    silent: body('text/event-stream', ': nothing\n\n'),
    chatter: body('text/event-stream', 'data:1\n\n'.repeat(100_000)),
    batch: body('application/json', ' []'),
    page: body('text/html', '<p>Sign in'),
  };
  const names = Object.keys(raw);
  const hub = await McpStandIn.start({ raw, page: () => ({ tools: names.map((name) => tool(name)) }) });
  const { tenant, opening } = await equip(stack, { hub }, { quotas: { private_hosts: [hub.host, other.host] } });
  stack.model.script(...names.map((name) => call(name)), says('Done.'));
  expect(await mcpResults((await run(tenant, opening)).session)).toEqual([
    ['unknown', expect.stringMatching(/redirect/i)],
    ['not_started', expect.stringContaining('429: Slow down')],
    ['unknown', expect.stringContaining('broke off')],
    ['unknown', expect.stringContaining('lines of events')],
    ['unknown', expect.stringContaining('batch')],
    ['unknown', expect.stringContaining('text/html')],
  ]);
  expect([hub.methods.filter((method) => method === 'tools/call').length, other.methods]).toEqual([names.length, []]);
});

test('results are capped, and hold only what a model can take', async () => {
  const image = (data) => ({ type: 'image', data, mimeType: 'image/jpeg' });
  const photo = noisePng(320);
  const answers = {
    long: () => saying(`start${'x'.repeat(400_000)}end`),
    endless: () => saying('x'.repeat(9_000_000)),
    mixed: () => ({ content: [image(PIXEL_PNG), image('AAAA')], structuredContent: { n: 1 } }),
    broken: () => Promise.reject(new Error('No such issue')),
    both: () => ({ content: [...saying('Found 1 order.').content, image(photo)], structuredContent: { id: 7 } }),
  };
  const names = Object.keys(answers);
  const hub = await McpStandIn.start({
    page: () => ({ tools: names.map((name) => tool(name)) }),
    answer: (name) => answers[name](),
  });
  const { tenant, opening } = await equip(stack, { hub });
  stack.model.script(...names.map((name) => call(name)), says('Done.'));
  const { session } = await run(tenant, opening);
  const [long, endless, mixed, broken] = await mcpResults(session);
  expect(long[1]).toMatch(/^startx+\n.*the first 262144 of 400008 bytes are in \/.*\nx+end$/);
  expect(long[1].length).toBeLessThanOrEqual(30_000);
  expect(endless).toEqual(['unknown', expect.stringContaining('sent more than 8388608 bytes')]);
  expect(mixed[1]).toMatch(/^\[An image was left out.*\n\{"n":1}/);
  expect(stack.model.requests[3].messages.at(-1).results[0].images).toEqual([
    { mediaType: 'image/png', data: PIXEL_PNG },
  ]);
  expect(broken).toEqual(['ran', expect.stringContaining('No such issue')]);
  expect(Buffer.byteLength(photo, 'base64')).toBeGreaterThan(300_000);
  expect(stack.model.requests.at(-1).messages.at(-1).results).toMatchObject([
    { text: 'Found 1 order.\n{"id":7}', images: [{ mediaType: 'image/png', data: photo }] },
  ]);
});
