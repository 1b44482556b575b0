import { bash, calls, eventually, says } from '#testing';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const asking = (more?) => stack.tenant({ policy: { default: 'ask', ...more } });
const grantsOf = async ({ http }) => (await http.call('listGrants')).data;
const refusal = ({ http }, params, answer) =>
  http.refusal('decideApproval', { params, body: { decision: 'allow', ...answer } });

/** Starts a turn of these steps and waits for its first approval. */
async function ask(session, ...steps) {
  stack.model.script(...steps);
  await session.send('go');
  return session.approval();
}

/** Runs a turn with this command, and returns whether the call was allowed, denied or had to ask. */
async function permissionFor(session, command) {
  stack.model.script(bash(command));
  await session.send('go');
  const { evaluated_permission: permission } = await session.next('agent.tool_use');
  if (permission === 'ask') await session.decide(await session.approval(), 'deny');
  await session.ended();
  return permission;
}

async function granted(session, command, answer) {
  const approval = await session.decide(await ask(session, bash(command)), 'allow', answer);
  await session.ended();
  return approval;
}

beforeEach(() => stack.model.respond(() => says('Done.')));

test.each([
  [{ scope: 'once' }, ['ask', 'ask', 'ask', 'ask']],
  [{ scope: 'turn' }, ['allow', 'ask', 'ask', 'ask']],
  [{ scope: 'session' }, ['allow', 'allow', 'ask', 'ask']],
  [{ scope: 'ttl', ttl_seconds: 600 }, ['allow', 'allow', 'allow', 'ask']],
])(
  'after the answer %j, calls in the same turn, a later turn, another session and another agent get %j',
  async (answer, expected) => {
    const tenant = await asking();
    const session = await tenant.session();
    await session.decide(await ask(session, bash('touch a'), bash('touch b')), 'allow', answer);
    const { evaluated_permission: sameTurn } = await session.next('agent.tool_use');
    if (sameTurn === 'ask') await session.decide(await session.approval(), 'deny');
    await session.ended();
    const others = [session, await tenant.session(), await tenant.session({ agent: await tenant.agent() })];
    const permissions = [sameTurn];
    for (const other of others) permissions.push(await permissionFor(other, 'touch c'));
    expect(permissions).toEqual(expected);
    expect(await grantsOf(tenant)).toHaveLength(expected[1] === 'allow' ? 1 : 0);
  },
);

test('a grant for git diff covers another diff and not a push, until it is revoked', async () => {
  const tenant = await asking();
  const session = await tenant.session();
  const { suggested_grant, grant_id } = await granted(session, 'git diff a.txt', { scope: 'session' });
  expect(suggested_grant.commands).toEqual(['git diff']);
  expect(await grantsOf(tenant)).toMatchObject([{ id: grant_id, scope: 'session', covers: suggested_grant }]);
  expect(await permissionFor(session, 'git diff b.txt')).toBe('allow');
  expect((await session.events('tool.started'))[1]).toMatchObject({ grant_id, approval_id: null });
  expect(await permissionFor(session, 'git push')).toBe('ask');
  expect(await permissionFor(session, 'git diff b.txt; git push')).toBe('ask');

  const params = { id: grant_id };
  expect(await (await asking()).http.refusal('deleteGrant', { params })).toMatchObject({ status: 404 });
  await tenant.http.call('deleteGrant', { params });
  expect([await permissionFor(session, 'git diff b.txt'), await grantsOf(tenant)]).toEqual(['ask', []]);
});

test('a ttl grant expires, and cannot be longer than the policy allows', async () => {
  const tenant = await asking({ approvals: { max_grant_seconds: 60 } });
  const session = await tenant.session();
  const approval = await ask(session, bash('touch a'));
  expect((await refusal(tenant, approval, { scope: 'ttl', ttl_seconds: 61 })).message).toContain('60 at most');
  await session.decide(approval, 'allow', { scope: 'ttl', ttl_seconds: 1 });
  await session.ended();
  await eventually(async () => (await grantsOf(tenant)).length === 0);
  expect(await permissionFor(session, 'touch a')).toBe('ask');
});

test('edited commands must cover the call, and then cover what they name but no deny', async () => {
  const tenant = await asking({ rules: [{ decision: 'deny', command: 'git push' }] });
  const session = await tenant.session();
  const approval = await ask(session, bash('git diff a.txt'));
  expect((await refusal(tenant, approval, { scope: 'session', commands: ['git log'] })).message).toContain(
    'do not cover "git diff a.txt"',
  );
  expect(await grantsOf(tenant)).toEqual([]);
  await session.decide(approval, 'allow', { scope: 'session', commands: ['git'] });
  await session.ended();
  expect([await permissionFor(session, 'git status'), await permissionFor(session, 'git push')]).toEqual([
    'allow',
    'deny',
  ]);
});

test('a late answer is a repeat only if it asks for the grant that was made', async () => {
  const tenant = await asking();
  const session = await tenant.session();
  const answer = { scope: 'ttl', ttl_seconds: 600, commands: ['touch', 'ls'] };
  const approval = await granted(session, 'touch a', answer);
  for (const same of [answer, {}]) expect(await session.decide(approval, 'allow', same)).toEqual(approval);
  const others = [{ ttl_seconds: 60 }, { commands: ['touch', 'rm'] }, { scope: 'session', ttl_seconds: undefined }];
  for (const other of others) expect((await refusal(tenant, approval, { ...answer, ...other })).status).toBe(409);
  expect(await grantsOf(tenant)).toHaveLength(1);
});

test("a grant settles the pending approvals that it covers, in its author's name, and no others", async () => {
  const tenant = await asking();
  const [first, second] = [await tenant.session(), await tenant.session()];
  const foreign = await ask(await tenant.session({ agent: await tenant.agent() }), bash('touch e'));
  await ask(second, bash('touch d'));
  const approval = await ask(first, [bash('touch a'), bash('touch b'), bash('mkdir c')]);
  const { grant_id, decided_by } = await first.decide(approval, 'allow', { scope: 'ttl', ttl_seconds: 600 });

  const { data } = await tenant.http.call('listApprovals', { query: { status: 'pending' } });
  expect(data).toMatchObject([{ input: { command: 'mkdir c' } }, { id: foreign.id }]);
  await first.decide(data[0], 'deny');
  await Promise.all([first.ended(), second.ended()]);
  expect([await first.file('b'), await second.file('d')]).toEqual(['', '']);
  expect(await second.events('approval.resolved')).toMatchObject([{ status: 'allowed', grant_id, decided_by }]);
  expect(await second.events('user.tool_confirmation')).toMatchObject([{ result: 'allow' }]);
});

test('a grant for a file tool covers that path alone', async () => {
  const session = await (await asking()).session();
  const write = (file_path, content) => calls('write', { file_path, content });
  await session.decide(await ask(session, write('a', '1'), write('./a', '2'), write('b', '3')), 'allow', {
    scope: 'turn',
  });
  expect(await session.approval()).toMatchObject({ input: { file_path: 'b' } });
  expect(await session.file('a')).toBe('2');
});

test('no grant covers a rule that asks every time, a rule for members or an unreadable part', async () => {
  const rules = [
    { decision: 'ask', command: 'git push', grantable: false },
    { decision: 'ask', command: 'git tag', approver: 'member' },
    { decision: 'deny', command: 'npm publish' },
  ];
  const tenant = await asking({ rules });
  const session = await tenant.session();
  await granted(session, 'git status', { scope: 'session', commands: ['git', 'npm'] });
  for (const command of ['git push', 'npm $ACTION']) {
    const approval = await ask(session, bash(command));
    expect(approval.suggested_grant).toBeNull();
    expect((await refusal(tenant, approval, { scope: 'session' })).message).toContain('asks every time');
    await session.decide(approval, 'deny');
    await session.ended();
  }
  expect(await ask(session, bash('git tag v1'))).toMatchObject({ status: 'pending', approver: 'member' });
});

test('no grant is made if the rule stopped being grantable while the approval waited', async () => {
  const tenant = await asking();
  const approval = await ask(await tenant.session(), bash('touch a'));
  await tenant.http.call('putPolicy', { body: { rules: [{ decision: 'ask', command: 'touch', grantable: false }] } });
  expect((await refusal(tenant, approval, { scope: 'session' })).message).toContain('asks every time');
});

test.each([{}, { scope: 'session' }])('an allow %j of a call that a newer policy denies is refused', async (answer) => {
  const tenant = await asking();
  const session = await tenant.session();
  const approval = await ask(session, bash('touch a'));
  await tenant.http.call('putPolicy', { body: { rules: [{ name: 'hands-off', decision: 'deny', command: 'touch' }] } });
  expect(await refusal(tenant, approval, answer)).toMatchObject({
    status: 409,
    message: expect.stringMatching(/^Refused.*"hands-off" now denies it/),
  });
  await session.ended();
  expect(await session.events('approval.resolved')).toMatchObject([{ status: 'denied', decided_by: null }]);
  expect(await session.results()).toMatchObject([{ outcome: 'denied', text: expect.stringContaining('hands-off') }]);
  expect(await grantsOf(tenant)).toEqual([]);
});
