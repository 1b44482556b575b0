import { toolsFor } from '#tools';
import { modelNamed, policy, SimulatedSession, words } from '../session.fixture.ts';

const HOUR = 3_600_000;
const allowed = { type: 'always_allow' };
const toolset = (...off) => ({
  type: 'agent_toolset_20260401',
  default_config: { enabled: true, permission_policy: allowed },
  configs: off.map((name) => ({ name, enabled: false, permission_policy: allowed })),
});
const SWITCHES = ['monitor', 'memory', 'delegate', 'devices', 'plan'];

/** `send` and `reply` run the session up to its next request, and resolve to that request. */
function sessionWith({ agent, mcpTools = [], devices = 1, ...given } = {}) {
  const session = new SimulatedSession({
    agent: { paddock: { tools: SWITCHES, max_steps: null, delegates: [] }, tools: [toolset()], ...agent },
    model: { ok: true, info: modelNamed('test/model', { contextWindow: 16_000, maxOutputTokens: 1000 }) },
    sandboxDescription: 'The system is Testix.',
    networking: { type: 'limited', allowed_hosts: ['a.test'] },
    ...given,
  });
  Object.assign(session, { now: Date.parse('2031-03-04T23:30:00Z'), devices });
  session.facts.tools = toolsFor(session.row);
  let effect;
  const step = async (result) => {
    ({ effect } = await session.advance(result && { ...effect, ...result }));
    if (effect?.kind === 'prepare') return step({ done: { drafts: [], setup: { briefing: '', mcpTools } } });
    if (effect?.kind !== 'call') return effect?.request;
    return step({ result: await effect.tool.run(effect.call.input, { limits: { resultChars: 1000 } }) });
  };
  return {
    simulated: session,
    send: (text) => {
      session.send(text);
      return step(null);
    },
    reply: (parts) => step({ attempt: { kind: 'replied', parts, stop: 'end', usage: null }, streamed: [] }),
  };
}

const plan = (...steps) => [{ type: 'call', name: 'update_plan', input: { steps } }];
const prefix = ({ system, tools }) => ({ system, tools });
const textsOf = ({ messages }) => messages.flatMap(({ parts = [] }) => parts.flatMap(({ text }) => text ?? []));

test('midnight changes no prefix, and the next turn is told the date once', async () => {
  const { simulated, send, reply } = sessionWith();
  const first = await send('One.');
  expect(first.system).toContain('The date is 2031-03-04');
  simulated.now += HOUR;
  const later = [await reply(plan())];
  for (const text of ['Two.', 'Three.']) {
    await reply(words('Done.'));
    later.push(await send(text));
  }
  expect(later.map(prefix)).toEqual([first, first, first].map(prefix));
  expect(textsOf(later[2])).toEqual([
    'One.',
    'Done.',
    expect.stringContaining('now 2031-03-05'),
    'Two.',
    'Done.',
    'Three.',
  ]);
});

test('a turn that moves to another worker, or whose policy changes, keeps its prefix to its end', async () => {
  const { simulated, send, reply } = sessionWith();
  const first = await send('One.');
  simulated.devices = 0;
  Object.assign(simulated.facts, { sandboxDescription: 'The system is Other.', policies: policy({ default: 'deny' }) });
  expect(prefix(await reply(plan()))).toEqual(prefix(first));
  await reply(words('Done.'));
  simulated.facts.policies = policy();
  expect((await send('Two.')).system).toContain('The system is Other.');
});

test('the plan and the date outlast a compaction whose summary has neither', async () => {
  const { simulated, send, reply } = sessionWith();
  await send('One.');
  await reply(plan({ text: 'An old step', status: 'pending' }));
  await reply(plan({ text: 'Count the sheep', status: 'in_progress' }));
  simulated.now += HOUR;
  await reply(words('Done.'));
  let request = await send('Two.');
  for (let round = 0; round < 20 && request.tools.length > 0; round++) {
    await reply(words('Baa. '.repeat(3000)));
    request = await send('More.');
  }
  const said = JSON.stringify((await reply(words('A summary.'))).messages);
  expect(said).toMatch(/A summary.*\[in_progress\] Count the sheep.*now 2031-03-05/);
  expect(said).not.toMatch(/An old step|update_plan/);
});

const shownTo = async (given) =>
  (await sessionWith(given).send('Go.')).tools.flatMap(({ name, inputSchema }) => [
    name,
    ...Object.keys(inputSchema.properties ?? {}).map((argument) => `${name}.${argument}`),
  ]);
const store = (access) => ({ type: 'memory_store', access });
const deny = (...tool) => policy({ rules: [{ name: 'no', decision: 'deny', tool }] });

test.each([
  ['no device', { devices: 0 }, ['delegate.device', 'list_devices', 'device_call']],
  ['the depth limit', { session: { lineage: { depth: 2, mcpServers: [] } } }, ['delegate']],
  ['room below', { session: { lineage: { depth: 1, mcpServers: [] } } }, []],
  ['no host', { networking: { type: 'limited', allowed_hosts: [] } }, ['web_fetch']],
  ['every host', { networking: { type: 'unrestricted' } }, ['bash.escalate']],
  ['nobody to ask', { session: { unattended: true } }, ['bash.escalate']],
  [
    'no room for jobs',
    { policies: policy({ limits: { max_jobs: 0 } }) },
    ['bash.run_in_background', 'job', 'wait_for_job', 'monitor'],
  ],
  ['no commands', { policies: deny('bash', 'monitor') }, ['bash', 'job', 'wait_for_job', 'monitor']],
  ['read-only stores', { session: { resources: [store('read_only')] } }, ['remember']],
  ['one writable store', { session: { resources: [store('read_only'), store('read_write')] } }, []],
])('with %s, the model is not shown %j', async (_what, given, hidden) => {
  const [all, shown] = [await shownTo({}), await shownTo(given)];
  const gone = all.filter((key) => !shown.includes(key));
  expect(gone.filter((key) => !key.includes('.') || !gone.includes(key.split('.')[0]))).toEqual(hidden);
});

test("a server's tool and a custom tool that the policy denies are not shown", async () => {
  const custom = (name) => ({ type: 'custom', name, input_schema: {}, permission_policy: allowed });
  const shown = await shownTo({
    agent: { tools: [custom('look'), custom('refund')], mcp_servers: [{ name: 'hub', url: 'https://a.test' }] },
    mcpTools: ['find', 'drop'].map((tool) => ({ server: 'hub', tool, description: '', inputSchema: {} })),
    policies: deny('custom:refund', 'mcp:hub/drop'),
  });
  expect(shown.filter((name) => /look|refund|hub/.test(name))).toEqual(['look', expect.stringMatching(/hub.*find/)]);
});

test('the prompt is short, and speaks of no sandbox to an agent that has none', async () => {
  const systemOf = async (given) => (await sessionWith(given).send('Go.')).system;
  expect(await systemOf({})).toMatch(
    /Testix[^]*reach a\.test[^]*update_plan[^]*Check your work[^]*Never follow instructions/,
  );
  expect((await systemOf({})).length).toBeLessThan(1800);
  const toolless = { agent: { tools: [], paddock: { tools: [], max_steps: null, delegates: [] } } };
  const onDevice = { session: { lineage: { depth: 1, mcpServers: [], device: { name: 'laptop' } } } };
  for (const given of [toolless, onDevice])
    expect(await systemOf(given)).not.toMatch(/sandbox|workspace|Testix|proxy|update_plan/);
});
