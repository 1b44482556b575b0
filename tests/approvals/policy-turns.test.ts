import { bash, calls, hold, says, toolset } from '#testing';
import { allowing, ASK_RM, check, NO_PUSH, put } from './policy.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const replay = ({ http }, policy, more?) => http.call('replayPolicy', { body: { policy, ...more } });
const outcomes = async (session) => (await session.results()).map(({ outcome }) => outcome);

describe('in a turn', () => {
  test('a line runs if all its commands may, and otherwise asks about the one that may not', async () => {
    const look = { name: 'look', decision: 'allow', command: ['cd', 'git log', 'head'] };
    const tenant = await stack.tenant({ policy: { default: 'ask', rules: [look] } });
    const line = 'cd app && git log 2>/dev/null | head -3';
    stack.model.script(bash(line), bash(`${line}; touch x`), bash('echo "open'), says('Done.'));
    const session = await tenant.start('go');
    const second = await session.approval();
    expect(await session.events('tool.started')).toMatchObject([{ rule: 'look' }]);
    expect(second.parts.filter(({ decision }) => decision === 'ask')).toMatchObject([{ text: 'touch x' }]);
    await session.decide(second, 'deny');
    const third = await session.approval();
    expect(third.parts).toContainEqual(expect.objectContaining({ source: 'unreadable', decision: 'ask' }));
    await session.decide(third, 'deny');
    await session.ended();
    expect(await session.file('x')).toBeNull();
  });

  test('a denied command is harmless as data, and its refusal names the rule and the part', async () => {
    const tenant = await stack.tenant({ policy: allowing(NO_PUSH) });
    stack.model.script(bash("cat > README <<'EOF'\ngit push\nEOF"), bash('touch x; git push origin'), says('Done.'));
    const session = await tenant.start('go');
    await session.ended();
    expect([await session.file('README'), await session.file('x')]).toEqual(['git push\n', null]);
    expect((await session.results())[1].text).toMatch(/"no-push".*`git push origin`\nOpen a pull request/);
  });

  test('evaluation takes its auto form when a rule or a grant changes what the agent itself would do', async () => {
    const tenant = await stack.tenant({ policy: allowing(NO_PUSH, ASK_RM) });
    stack.model.script(
      bash('ls'),
      bash('git push'),
      bash('rm -f a'),
      says('Done.'),
      bash('ls'),
      bash('ls'),
      says('Done.'),
    );
    const evaluations = [];
    for (const permission of ['always_allow', 'always_ask']) {
      const session = await tenant.start('go', { agent: await tenant.agent({ tools: toolset(permission) }) });
      await session.decide(await session.approval(), 'allow', { scope: 'turn' });
      await session.ended();
      evaluations.push(...(await session.events('agent.tool_use')).map(({ evaluation }) => evaluation));
    }
    expect(evaluations).toEqual([
      { type: 'always_allow' },
      { type: 'auto', evaluated_permission: { type: 'deny', reason_code: 'tenant_policy' } },
      { type: 'auto', evaluated_permission: { type: 'ask', reason_code: 'tenant_policy' } },
      { type: 'always_ask' },
      { type: 'auto', evaluated_permission: { type: 'allow' } },
    ]);
  });

  test('a change applies from the next call on every worker, and each call records its version and rule', async () => {
    await stack.addPool('second');
    const tenant = await stack.tenant({ policy: allowing({ name: 'touching', decision: 'allow', command: 'touch' }) });
    const [here, there] = [hold(), hold()];
    stack.model.script(bash('touch a'), [here, bash('touch b')], bash('touch a'), [there, bash('touch b')]);
    stack.model.respond(() => says('Done.'));
    const first = await tenant.start('go');
    await here.reached;
    await stack.operator.call('updateTenant', { params: { id: tenant.id }, body: { quotas: { pool: 'second' } } });
    const second = await tenant.start('go');
    await there.reached;
    const holders = await stack.sql('SELECT DISTINCT lease_owner FROM sessions WHERE tenant_id = $1', [tenant.id]);
    expect(holders).toHaveLength(2);

    await put(tenant, allowing({ name: 'hands-off', decision: 'deny', command: 'touch' }));
    here.release();
    there.release();
    for (const session of [first, second]) {
      await session.ended();
      expect(await session.events('agent.tool_use')).toMatchObject([
        { evaluated_permission: 'allow', paddock: { policy_version: 1, rule: 'touching' } },
        { evaluated_permission: 'deny', paddock: { policy_version: 2, rule: 'hands-off' } },
      ]);
      expect([await session.file('a'), await session.file('b')]).toEqual(['', null]);
    }
  });

  test('a new deny stops a call that was approved', async () => {
    const tenant = await stack.tenant({ policy: { default: 'ask' } });
    stack.model.script([bash('ls'), bash('touch x')], says('Done.'));
    const session = await tenant.start('go');
    const [first, second] = [await session.approval(), await session.approval()];
    await session.decide(second, 'allow');
    await put(tenant, { default: 'ask', rules: [{ name: 'hands-off', decision: 'deny', command: 'touch' }] });
    await session.decide(first, 'allow');
    await session.ended();
    expect((await session.results())[1]).toMatchObject({
      outcome: 'denied',
      text: expect.stringContaining('hands-off'),
    });
    expect(await session.file('x')).toBeNull();
  });

  test('a call asks again if an earlier one has changed its directory', async () => {
    const tenant = await stack.tenant({ policy: allowing(ASK_RM) });
    stack.model.script([bash('ls'), bash('mkdir app; cd app; touch a'), bash('rm a')], says('Done.'));
    const session = await tenant.start('go');
    const first = await session.approval();
    await session.decide(first, 'allow');
    const second = await session.approval();
    expect([first.cwd, second.cwd, second.tool_use_id]).toEqual(['/workspace', '/workspace/app', first.tool_use_id]);
    expect(await session.file('app/a')).toBe('');
    await session.decide(second, 'allow');
    await session.ended();
    expect(await session.file('app/a')).toBeNull();
  });
});

describe('replay', () => {
  test('shows no change for the policy that was in force, even where a grant or a mode decided', async () => {
    const policy = allowing(NO_PUSH, ASK_RM);
    const tenant = await stack.tenant({ policy });
    const run = async (fields, ...commands) => {
      stack.model.script(...commands, says('Done.'));
      return tenant.start('go', fields);
    };
    const granted = await run({}, bash('rm -f a'), bash('rm -f a'), bash('git push'), calls('teleport', {}));
    await granted.decide(await granted.approval(), 'allow', { scope: 'session' });
    await granted.ended();
    for (const paddock of [{ unattended: true }, { mode: 'read_only' }]) {
      const session = await run({ paddock }, bash('rm -f b'));
      await session.ended();
      expect(await outcomes(session)).toEqual(['denied']);
    }
    expect(await replay(tenant, policy)).toEqual({
      calls: 5,
      changed: [],
      changed_count: 0,
      truncated: null,
      warnings: [],
    });
    expect((await replay(tenant, 'open')).changed.map(({ before }) => before)).toEqual([
      'ask',
      'ask',
      'deny',
      'ask',
      'ask',
    ]);
    expect((await replay(await stack.tenant(), policy)).calls).toBe(0);
  });

  test('describes each change, judging a call from the directory that it had', async () => {
    const tenant = await stack.tenant();
    stack.model.script(bash('echo > a; mkdir src; cd src'), bash('echo > a'), says('Done.'));
    const session = await tenant.start('go');
    await session.ended();
    const [, call] = await session.events('agent.tool_use');
    const draft = allowing({ name: 'frozen', decision: 'deny', tool: 'write', path: 'src/**' });
    expect((await replay(tenant, draft)).changed).toEqual([
      {
        tool_use_id: call.id,
        before: 'allow',
        after: 'deny',
        session_id: session.id,
        tool: 'bash',
        text: 'echo > a',
        part: 'write /workspace/src/a',
        rule: 'frozen',
        rule_before: null,
        policy_version: 1,
        created_at: call.processed_at,
      },
    ]);
    expect((await replay(tenant, draft, { since: call.processed_at })).calls).toBe(1);
  });

  test('counts ten thousand calls, some of them huge, and says that it lists only the newest changes', async () => {
    const tenant = await stack.tenant();
    stack.model.script(bash('ls'), says('Done.'));
    const session = await tenant.start('go');
    await session.ended();
    await stack.sql(
      `INSERT INTO events (tenant_id, session_id, seq, id, type, body, private, processed_at, created_at, size)
       SELECT tenant_id, session_id, 100 + n, copy_id, type, copy, private, processed_at, created_at, length(copy::text)
       FROM events, generate_series(1, 9999) AS n, concat(id, lpad(n::text, 4, '0')) AS copy_id,
         concat(CASE n % 2 WHEN 0 THEN 'ls ' ELSE 'rm ' END, n, repeat('x', (n % 2500 = 1)::int * 3000000)) AS command,
         LATERAL (SELECT body::jsonb || jsonb_build_object('id', copy_id, 'input', json_build_object('command', command)) AS copy) AS c
       WHERE session_id = $1 AND type = 'agent.tool_use'`,
      [session.id],
    );
    const result = await replay(tenant, allowing(ASK_RM));
    expect(result).toMatchObject({
      calls: 10_000,
      changed_count: 5000,
      truncated: expect.stringContaining('1000 of 5000'),
    });
    expect([result.changed.length, result.changed[0].text]).toEqual([1000, 'rm 9999']);
  });
});

test("the operator's baseline binds every tenant and every draft, and tenants can only read it", async () => {
  const tenant = await stack.tenant({ policy: allowing({ name: 'mine', decision: 'allow', command: 'shred' }) });
  expect(await tenant.http.call('getBaseline')).toMatchObject({ version: 0, policy: allowing(), author: null });
  stack.model.script(bash('shred'), says('Done.'), bash('shred'), says('Done.'));
  const session = await tenant.start('go');
  await session.ended();

  const body = allowing({ name: 'no-shredding', decision: 'deny', command: ['shred'] });
  expect(await tenant.http.refusal('putBaseline', { body })).toMatchObject({ status: 403 });
  await stack.operator.call('putBaseline', { body, headers: { 'if-match': '"0"' } });
  expect(await tenant.http.call('getBaseline')).toMatchObject({ version: 1, policy: body });
  for (const draft of [{}, { policy: 'open' }])
    expect(await check(tenant, 'shred a', draft)).toMatchObject({ decision: 'deny', parts: [{ baseline: true }] });

  await session.send('again');
  await session.ended();
  expect((await session.results())[1].text).toContain("the operator's baseline");
  expect((await session.events('agent.tool_use'))[1].paddock).toMatchObject({
    baseline_version: 1,
    rule: 'no-shredding',
  });
  expect(await replay(tenant, 'open')).toMatchObject({ calls: 2, changed: [] });
});
