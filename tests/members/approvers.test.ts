import { addMember, bash, Http, says, TestSession, TestTenant } from '#testing';
import { openSocket } from './members.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();

const policy = {
  rules: [
    { name: 'anyone', decision: 'ask', command: 'echo' },
    { name: 'a-person', decision: 'ask', command: 'echo person', approver: 'member' },
    { name: 'four-eyes', decision: 'ask', command: 'echo colleague', approver: 'other_member' },
  ],
};

const confirmation = ({ tool_use_id }) => ({ type: 'user.tool_confirmation', tool_use_id, result: 'allow' });

async function overRest(http, name, sent) {
  const reply = await (await http.fetch(name, sent)).json();
  return reply.error?.details.error_code ?? 'accepted';
}

const direct = (http) => openSocket(http, http.key ? { 'x-api-key': http.key } : http.headers);
const byTicket = async (http) => openSocket(http, {}, `?ticket=${(await http.call('createSocketTicket')).ticket}`);

async function overSocket(opening, event, data) {
  const socket = await opening;
  const reply = await socket.ask(event, data);
  socket.close();
  return reply.data.error?.details.error_code ?? 'accepted';
}

const decideFrame = ({ id }) => ({ approval_id: id, decision: 'allow' });
const sendFrame = (approval) => ({ session_id: approval.session_id, events: [confirmation(approval)] });

const ROUTES = {
  decision: (http, { id }) => overRest(http, 'decideApproval', { params: { id }, body: { decision: 'allow' } }),
  confirmation: (http, approval) =>
    overRest(http, 'sendEvents', { params: { id: approval.session_id }, body: { events: [confirmation(approval)] } }),
  'decide frame': (http, approval) => overSocket(direct(http), 'decide', decideFrame(approval)),
  'send frame': (http, approval) => overSocket(direct(http), 'send', sendFrame(approval)),
  'decide frame by ticket': (http, approval) => overSocket(byTicket(http), 'decide', decideFrame(approval)),
  'send frame by ticket': (http, approval) => overSocket(byTicket(http), 'send', sendFrame(approval)),
};

const keyOf = async (http) =>
  new Http(http.url, (await http.call('createApiKey', { body: { name: 'Theirs', role: 'admin' } })).key);

let tenant, sender, colleague, viewer, sendersKey;
beforeAll(async () => {
  tenant = await stack.tenant({ policy });
  [sender, colleague, viewer] = await Promise.all(
    ['admin', 'approver', 'viewer'].map((role) => addMember(tenant, role)),
  );
  sendersKey = await keyOf(await keyOf(sender));
});

const startAs = (http) => new TestTenant(tenant.id, http).start('Go.');

async function expectRanBy(session, { id }, member) {
  await session.ended();
  expect(await session.results()).toMatchObject([{ isError: false }]);
  const { decided_by } = await tenant.http.call('getApproval', { params: { id } });
  expect(decided_by).toMatchObject({ type: 'member', id: member.id });
}

describe.each(Object.entries(ROUTES))('by %s', (_name, answer) => {
  test("what needs a member is refused to every key, also a member's, and to a viewer", async () => {
    stack.model.script(bash('echo person'), says('Done.'));
    const session = await startAs(sender);
    const approval = await session.approval();
    expect(await answer(tenant.http, approval)).toBe('approver_not_allowed');
    expect(await answer(sendersKey, approval)).toBe('approver_not_allowed');
    expect(await answer(viewer, approval)).toBe('forbidden');
    expect(await answer(sender, approval)).toBe('accepted');
    await expectRanBy(session, approval, sender);
  });

  test.each(['cookie', 'key'])(
    'what needs another member is refused to the one who asked with their %s',
    async (way) => {
      stack.model.script(bash('echo colleague'), says('Done.'));
      const session = await startAs(way === 'key' ? sendersKey : sender);
      const approval = await session.approval();
      expect(await answer(sender, approval)).toBe('approver_not_allowed');
      expect(await answer(tenant.http, approval)).toBe('approver_not_allowed');
      expect(await answer(colleague, approval)).toBe('accepted');
      await expectRanBy(session, approval, colleague);
    },
  );
});

test.each([
  { whose: "a key's", giver: () => tenant.http, command: 'echo person' },
  { whose: "the sender's", giver: () => sender, command: 'echo colleague' },
])('$whose wide grant does not answer for $command', async ({ giver, command }) => {
  stack.model.script(bash('echo one'), bash('echo two'), bash(command), says('Done.'));
  const session = await startAs(sender);
  const wide = { scope: 'session', commands: ['echo'] };
  await new TestSession(giver(), session.id).decide(await session.approval(), 'allow', wide);
  const approval = await session.approval();
  expect(approval).toMatchObject({ status: 'pending', input: { command } });
  await new TestSession(colleague, session.id).decide(approval, 'deny');
  await session.ended();
  expect((await session.results()).map(({ isError }) => isError)).toEqual([false, false, true]);
});

test.each([
  { change: 'removed', route: 'removeMember', body: undefined },
  { change: 'made a viewer', route: 'updateMember', body: { role: 'viewer' } },
])('a member who is $change loses their grants, and the next call asks', async ({ route, body }) => {
  const member = await addMember(tenant, 'developer');
  const params = { id: member.id };
  const grants = async () => (await tenant.http.call('listGrants')).data.filter((g) => g.created_by.id === member.id);
  stack.model.script(bash('echo person'), says('Done.'), bash('echo person'), says('Done.'));
  const session = await startAs(sender);
  await new TestSession(member, session.id).decide(await session.approval(), 'allow', { scope: 'session' });
  await session.ended();
  await tenant.http.call('updateMember', { params, body: { role: 'approver' } });
  expect(await grants()).toHaveLength(1);

  await tenant.http.call(route, { params, body });
  expect(await grants()).toEqual([]);
  await session.send('Again.');
  await session.decide(await session.approval(), 'deny');
  await session.ended();
});

test('a demotion reaches a socket that is already open', async () => {
  const member = await addMember(tenant, 'approver');
  const socket = await direct(member);
  await tenant.http.call('updateMember', { params: { id: member.id }, body: { role: 'viewer' } });
  expect(await overSocket(socket, 'decide', decideFrame({ id: 'appr_any' }))).toBe('forbidden');
});
