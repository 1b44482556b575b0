import { setTimeout as sleep } from 'node:timers/promises';
import { bash, calls, eventually, says } from '#testing';
import { TestSocket } from '../streams/socket.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const TALLY = bash('echo x >> tally');
const asking = (approvals = {}) => stack.tenant({ policy: { default: 'ask', approvals } });
const codeOf = async (response) => (await response.json()).error?.details.error_code ?? 'ok';

/**
 * The ways to answer. Each connects first and returns a function, so that a test can time the answer itself.
 * That function resolves to `ok` or an error code.
 */
const ROUTES = {
  decision:
    (http) =>
    async ({ id }, decision) =>
      codeOf(await http.fetch('decideApproval', { params: { id }, body: { decision } })),
  confirmation:
    (http) =>
    async ({ session_id: id, tool_use_id }, result) => {
      const events = [{ type: 'user.tool_confirmation', tool_use_id, result }];
      return codeOf(await http.fetch('sendEvents', { params: { id }, body: { events } }));
    },
  async socket(http) {
    const socket = await TestSocket.open(http);
    return async ({ id }, decision) => {
      const { data } = await socket.request('decide', { approval_id: id, decision });
      socket.raw.close();
      return data.error?.details.error_code ?? 'ok';
    };
  },
};

async function ask(tenant, ...step) {
  stack.model.script(step);
  const session = await tenant.start('go');
  return { session, approval: await session.approval() };
}

/** Polls the database and not the API, so that a request cannot be the cause of the expiry. */
const expires = ({ id }) =>
  eventually(async () => (await stack.sql('SELECT status FROM approvals WHERE id = $1', [id]))[0].status === 'expired');

beforeEach(() => stack.model.respond(() => says('Done.')));

test('an approval shows what will happen, and only an approver of its tenant can answer', async () => {
  const tenant = await asking();
  const edit = { file_path: 'a.txt', old_string: 'old', new_string: 'new' };
  const { session, approval } = await ask(tenant, says('I will fix it.'), calls('edit', edit));
  expect(approval).toMatchObject({
    status: 'pending',
    input: edit,
    parts: [{ text: 'edit /workspace/a.txt', source: 'default' }],
    diff: expect.stringMatching(/-old\n\+new/),
    agent_message: 'I will fix it.',
  });
  const [viewer, approver] = [await tenant.withRole('viewer'), await tenant.withRole('approver')];
  const stranger = (await asking()).http;
  expect((await viewer.call('listApprovals', { query: { status: 'pending' } })).data).toEqual([approval]);
  for (const prepare of Object.values(ROUTES)) {
    expect(await (await prepare(viewer))(approval, 'allow')).toBe('forbidden');
    expect(await (await prepare(stranger))(approval, 'allow')).toBe('not_found');
  }

  const body = { decision: 'deny', reason: 'Not that file.' };
  const denied = await approver.call('decideApproval', { params: approval, body });
  expect(denied).toMatchObject({ status: 'denied', decided_by: { id: approver.id }, reason: 'Not that file.' });
  await session.ended();
  expect(await session.results()).toMatchObject([
    { outcome: 'denied', text: expect.stringContaining('Not that file.') },
  ]);
});

test('an API key cannot answer for a member, by any route', async () => {
  const rules = [{ decision: 'ask', command: 'echo', approver: 'member' }];
  const tenant = await stack.tenant({ policy: { rules } });
  const { session, approval } = await ask(tenant, TALLY);
  for (const prepare of Object.values(ROUTES))
    expect(await (await prepare(tenant.http))(approval, 'allow')).toBe('approver_not_allowed');
  await session.interrupt();
  await session.ended();
  expect(await session.file('tally')).toBeNull();
});

test('a repeated answer is a 200, and any other late one a 409 that says how it ended', async () => {
  const tenant = await asking();
  const { session, approval } = await ask(tenant, TALLY);
  const denied = await session.decide(approval, 'deny');
  await session.ended();
  expect(await session.decide(approval, 'deny')).toEqual(denied);
  for (const body of [{ decision: 'allow' }, { decision: 'deny', interrupt: true }]) {
    expect(await tenant.http.refusal('decideApproval', { params: approval, body })).toMatchObject({
      status: 409,
      message: expect.stringContaining('already denied by'),
    });
  }
  expect(await session.events('user.tool_confirmation')).toHaveLength(1);
});

test('a deny that interrupts ends the turn and cancels its other approvals', async () => {
  const tenant = await asking();
  const { session, approval } = await ask(tenant, bash('ls'), TALLY);
  const other = await session.approval();
  const denied = await session.decide(approval, 'deny', { interrupt: true });
  expect(await session.ended()).toMatchObject({ outcome: 'interrupted' });
  expect(await session.results()).toMatchObject([{ outcome: 'denied' }, { outcome: 'not_started' }]);
  expect(await session.decide(approval, 'deny', { interrupt: true })).toEqual(denied);
  await expect(session.decide(other, 'allow')).rejects.toThrow('already cancelled');
});

test('twenty answers that race each other and the expiry, over two gateways and three routes, settle it once', async () => {
  const urls = [stack.gateway.url, (await stack.add('gateway')).url];
  const routes = Object.values(ROUTES);
  const race = async (tenant, startAt, decisionOf) => {
    const senders = await Promise.all(
      Array.from({ length: 20 }, async (_, n) => routes[n % 3](tenant.http.at(urls[n % 2]))),
    );
    const { session, approval } = await ask(tenant, TALLY);
    await sleep(Math.max(0, startAt(Date.parse(approval.expires_at)) - Date.now()));
    const answers = await Promise.all(senders.map((send, n) => send(approval, decisionOf(n))));
    await session.ended();

    const [{ status }, ...further] = await session.events('approval.resolved');
    const winner = { allowed: 'allow', denied: 'deny' }[status];
    expect(further).toEqual([]);
    expect(answers).toEqual(answers.map((_, n) => (decisionOf(n) === winner ? 'ok' : 'approval_settled')));
    expect(await session.events('user.tool_confirmation')).toHaveLength(winner ? 1 : 0);
    expect(await session.results()).toHaveLength(1);
    expect(await session.file('tally')).toBe(status === 'allowed' ? 'x\n' : null);
    return status;
  };
  const mixed = (n) => (n % 4 < 2 ? 'allow' : 'deny');
  const [longExpiry, shortExpiry] = [await asking(), await asking({ expire_after_seconds: 1 })];
  expect(
    await race(
      longExpiry,
      () => 0,
      () => 'allow',
    ),
  ).toBe('allowed');
  expect(await race(longExpiry, () => 0, mixed)).not.toBe('expired');
  for (const earlyMs of [60, 25, 10]) await race(shortExpiry, (expiry) => expiry - earlyMs, mixed);
  expect(await race(shortExpiry, (expiry) => expiry + 5, mixed)).toBe('expired');
});

test('an approval expires with no client connected, never early, and the model is told', async () => {
  const tenant = await asking({ expire_after_seconds: 1 });
  const { session, approval } = await ask(tenant, TALLY);
  await expires(approval);
  expect(JSON.stringify((await stack.model.requestAt(1)).messages)).toContain('expired with no answer');
  const { decided_at, expires_at, decided_by } = await tenant.http.call('getApproval', { params: approval });
  expect([decided_at >= expires_at, decided_by]).toEqual([true, null]);
  await session.ended();
  expect(await session.file('tally')).toBeNull();
});

test('across a restart of every server, one approval expires and another can still be allowed', async () => {
  const kept = await ask(await asking(), TALLY);
  const lapsed = await ask(await asking({ expire_after_seconds: 3 }), TALLY);
  await lapsed.session.next('session.status_idle');
  await Promise.all(stack.servers.map((server) => server.kill()));
  await Promise.all([stack.worker.start(), stack.gateway.start(), stack.runner.start()]);
  await expires(lapsed.approval);
  await kept.session.decide(kept.approval, 'allow');
  await Promise.all([kept.session.ended(), lapsed.session.ended()]);
  expect([await kept.session.file('tally'), await lapsed.session.file('tally')]).toEqual(['x\n', null]);
});

test('a full inbox refuses further calls, however they race, until an answer makes room', async () => {
  const tenant = await asking({ max_pending: 3 });
  stack.model.respond(({ messages }) => (messages.length === 1 ? TALLY : says('Done.')));
  const sessions = await Promise.all(Array.from({ length: 8 }, () => tenant.start('go')));
  const stops = await Promise.all(sessions.map((session) => session.next('session.status_idle')));
  const refused = sessions.filter((_, n) => stops[n].stop_reason.type === 'end_turn');
  const { data: pending } = await tenant.http.call('listApprovals');
  expect([pending.length, refused.length]).toEqual([3, 5]);
  expect(await refused[0].results()).toMatchObject([
    { outcome: 'inbox_full', text: expect.stringContaining('max_pending is 3') },
  ]);

  await sessions[0].decide(pending[0], 'deny');
  expect(await (await tenant.start('go')).approval()).toMatchObject({ status: 'pending' });
});
