import { calls, says } from '#testing';
import { crowd, equip, mcpResults, McpStandIn, tool } from './mcp.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const through = (name, input) => calls('call_tool', { name: `mcp__hub__${name}`, arguments: input });
const listed = ({ tools }) => tools.map(({ name }) => name).filter((name) => /^mcp__|_tools?$/.test(name));
const lastResult = ({ messages }) => messages.at(-1).results[0].text;

test.each(['anthropic', 'openai', 'google'])(
  "with %s, a large server's tool is found by search, and is itself to the policy, the approver and the audit trail",
  async (provider) => {
    stack.model.contextWindow = 8192;
    const hub = await McpStandIn.start({ page: () => ({ tools: crowd(117) }) });
    // It lists in a new order each time.
    const pair = [tool('ping'), tool('pong')];
    const small = await McpStandIn.start({ page: () => ({ tools: pair.reverse() }) });
    const rules = [
      { name: 'refunds', decision: 'ask', tool: 'mcp:hub/refundOrder' },
      { name: 'reports', decision: 'allow', tool: ['mcp:hub/report_1*', 'mcp:small/*'] },
    ];
    const { tenant, opening } = await equip(stack, { hub, small }, { provider, policy: { default: 'deny', rules } });
    const written = provider === 'google' ? '{"order": 7}' : { order: 7 };
    stack.model.script(
      calls('search_tools', { query: 'refund an order' }),
      through('refundOrder', { order: 'seven' }),
      through('refundOrder', written),
      through('report_2', {}),
      calls('mcp__hub__report_115', {}),
      says('Done.'),
      says('Again.'),
    );
    const session = await tenant.start('go', opening);
    const approval = await session.approval();
    expect(approval).toMatchObject({ tool: 'mcp:hub/refundOrder', input: { order: 7 } });
    await session.decide(approval, 'allow');
    await session.ended();
    await session.send('again');
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });

    const { requests } = stack.model;
    expect(listed(requests[0])).toEqual(['mcp__small__ping', 'mcp__small__pong', 'search_tools', 'call_tool']);
    expect(new Set(requests.map(({ system, body }) => JSON.stringify([system, body.tools]))).size).toBe(1);
    expect(JSON.parse(lastResult(requests[1]).split('\n')[0])).toMatchObject({
      name: 'mcp__hub__refundOrder',
      input_schema: { properties: { order: { type: 'integer' } } },
    });
    expect(requests[3].messages.at(-2).calls).toMatchObject([{ name: 'call_tool', input: { arguments: written } }]);

    const made = await session.events('agent.mcp_tool_use');
    expect(made.map(({ mcp_server_name, name, input }) => [mcp_server_name, name, input])).toEqual([
      ['hub', 'refundOrder', { order: 'seven' }],
      ['hub', 'refundOrder', { order: 7 }],
      ['hub', 'report_2', {}],
      ['hub', 'report_115', {}],
    ]);
    expect((await mcpResults(session)).map(([outcome]) => outcome)).toEqual(['invalid', 'ran', 'denied', 'ran']);
    expect(hub.calls).toEqual([
      { name: 'refundOrder', arguments: { order: 7 } },
      { name: 'report_115', arguments: {} },
    ]);
    const { data } = await tenant.http.call('listAudit', { query: { action: 'call', order: 'asc' } });
    expect(data.map(({ details }) => details.tool)).toEqual([
      'search_tools',
      'mcp:hub/refundOrder',
      'mcp:hub/report_2',
      'mcp:hub/report_115',
    ]);
  },
);

test('call_tool reaches only MCP tools that are turned on, and a search finds no others', async () => {
  const hub = await McpStandIn.start({ page: () => ({ tools: crowd(2000) }) });
  const { tenant, opening } = await equip(stack, { hub });
  const configs = [{ name: 'refundOrder', enabled: false }];
  const tools = [{ type: 'agent_toolset_20260401' }, { type: 'mcp_toolset', mcp_server_name: 'hub', configs }];
  const agent = await tenant.agent({ mcp_servers: [{ type: 'url', name: 'hub', url: hub.url }], tools });
  stack.model.script(
    [
      calls('search_tools', { query: 'refund' }),
      calls('search_tools', { query: 'report_1998' }),
      through('refundOrder', { order: 7 }),
      calls('call_tool', { name: 'bash', arguments: { command: 'true' } }),
      through('report_1', '{"cut": '),
      calls('call_tool', { name: 'mcp__hub__report_1', from: 'beside the arguments' }),
    ],
    says('Done.'),
  );
  const session = await tenant.start('go', { ...opening, agent });
  await session.ended();
  expect((await session.results()).map(({ outcome, text }) => [outcome, text])).toEqual([
    ['ran', expect.stringContaining('No tool matches')],
    ['ran', expect.stringMatching(/^{"name":"mcp__hub__report_1998"/)],
    ['invalid', expect.stringContaining('is no MCP tool')],
    ['invalid', expect.stringContaining('is no MCP tool')],
    ['invalid', expect.stringContaining('must be a JSON object')],
    ['invalid', expect.stringContaining('has no field "from"')],
  ]);
  expect([hub.calls, await session.events('notice')]).toEqual([[], []]);
});

test('tools that the policy denies take no room in a request, and are not found', async () => {
  const hub = await McpStandIn.start({ page: () => ({ tools: crowd(117) }) });
  const only = (decision) => [{ decision, tool: 'mcp:hub/refundOrder' }];
  const { tenant, opening } = await equip(stack, { hub }, { policy: { default: 'deny', rules: only('allow') } });
  stack.model.script(says('Done.'), calls('search_tools', { query: 'refund' }), says('Done.'));
  await (await tenant.start('go', opening)).ended();
  await tenant.http.call('putPolicy', { body: { default: 'allow', rules: only('deny') } });
  await (await tenant.start('go', opening)).ended();
  expect(listed(stack.model.requests[0])).toEqual(['mcp__hub__refundOrder']);
  expect(lastResult(stack.model.requests[2])).toContain('No tool matches');
});

test('a tool whose schema the provider would refuse, or that is huge, is reached by search', async () => {
  const odd = tool('odd', { type: 'object', properties: { 'filter[state]': { type: 'string' } } });
  const values = Array.from({ length: 10_000 }, (_, index) => `value ${index}`);
  const huge = tool('huge', { type: 'object', properties: { choice: { type: 'array', enum: [values] } } });
  const hub = await McpStandIn.start({ page: () => ({ tools: [odd, huge, tool('plain')] }) });
  const { tenant, opening } = await equip(stack, { hub }, { provider: 'anthropic' });
  const made = [through('odd', { 'filter[state]': 'open' }), through('huge', {})];
  stack.model.script(calls('search_tools', { query: 'huge' }), made, says('Done.'));
  const session = await tenant.start('go', opening);
  await session.ended();
  expect(listed(stack.model.requests[0])).toEqual(['mcp__hub__plain', 'search_tools', 'call_tool']);
  expect(lastResult(stack.model.requests[1])).toMatch(/^{"name":"mcp__hub__huge".* in \//s);
  expect(hub.calls.map(({ name }) => name)).toEqual(['odd', 'huge']);
});
