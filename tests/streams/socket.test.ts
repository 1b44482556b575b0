import { CLOSE_CODES } from '#protocol';
import { bash, eventually, hold, Http, message, says } from '#testing';
import { appendNotices, range } from '../fixtures/faults.fixture.ts';
import { TestSocket } from './socket.fixture.ts';
import { useStack, useTenant } from '../fixtures/stack.fixture.ts';

const stack = useStack();
let strictGateway;
beforeAll(async () => {
  strictGateway = await stack.add('gateway', { PADDOCK_STUCK_CLIENT_SECONDS: '1', PADDOCK_MAX_SUBSCRIPTIONS: '3' });
});

const ACK = { event: 'ack' };
const refused = (error_code, more) => ({ event: 'error', data: { error: { details: { error_code } }, ...more } });
const follow = (socket, { id }, more) =>
  socket.request('subscribe', { id: 's', channel: 'session', session_id: id, ...more });
const seqsOf = (events) => events.map(({ paddock }) => paddock.seq);
const isIdle = ({ event }) => event.type === 'session.status_idle';

async function connected(gateway = stack.gateway) {
  const tenant = await stack.tenant();
  return { tenant, socket: await TestSocket.open(tenant.http.at(gateway.url)) };
}

function askOnce() {
  stack.model.respond(({ messages }) => (messages.length === 1 ? bash('echo x >> tally') : says('Done.')));
}

test('the upgrade takes a key or a ticket that works once, and is a 401 with the envelope otherwise', async () => {
  const { tenant, socket } = await connected();
  expect(await socket.request('ping', {})).toMatchObject(ACK);
  const stranger = new Http(stack.gateway.url, null);
  const { ticket } = await tenant.http.call('createSocketTicket');
  expect(await (await TestSocket.open(stranger, `?ticket=${ticket}`)).request('ping', {})).toMatchObject(ACK);

  const attempts = [
    [stranger],
    [new Http(stack.gateway.url, 'wrong')],
    [stranger, `?ticket=${ticket}`],
    [stranger, '?ticket=%00'],
  ];
  for (const attempt of attempts) {
    expect(await TestSocket.refusal(...attempt)).toMatchObject({
      status: 401,
      body: { type: 'error', error: { type: 'authentication_error' } },
    });
  }
  expect(await TestSocket.refusal(stack.operator)).toMatchObject({ status: 403 });
});

test('the approvals channel has the pending ones, and then each change', async () => {
  askOnce();
  const { tenant, socket } = await connected();
  const first = await tenant.startAsking('Go.');
  const old = await first.approval();
  await socket.request('subscribe', { id: 'a', channel: 'approvals' });
  expect(await socket.first('snapshot', 'a')).toEqual({ id: 'a', items: [old], truncated: false });

  const second = await tenant.startAsking('Go.');
  const fresh = await second.approval();
  await socket.first('change', 'a');
  await first.decide(old, 'deny');
  await first.ended();
  await tenant.http.call('deleteSession', second);
  await eventually(() => socket.all('change', 'a').length >= 3);
  expect(socket.all('change', 'a').map(({ item }) => [item.id, item.status])).toEqual([
    [fresh.id, 'pending'],
    [old.id, 'denied'],
    [fresh.id, 'cancelled'],
  ]);
});

test("the sessions channel has the tenant's own sessions, and then each change", async () => {
  const gate = hold();
  stack.model.script([gate, says('Done.')]);
  const { tenant, socket } = await connected();
  const old = await tenant.session();
  await socket.request('subscribe', { id: 'l', channel: 'sessions' });
  expect((await socket.first('snapshot', 'l')).items).toMatchObject([{ id: old.id }]);

  await (await stack.tenant()).session();
  const fresh = await tenant.start('Go.');
  await socket.first('change', 'l', ({ item }) => item.status === 'running');
  gate.release();
  await socket.first('change', 'l', ({ item }) => item.status === 'idle' && item.paddock.last_seq > 0);
  await tenant.http.call('deleteSession', old);
  await socket.first('change', 'l', ({ item }) => item.type === 'session_deleted');
  expect([...new Set(socket.all('change', 'l').map(({ item }) => item.id))]).toEqual([fresh.id, old.id]);
});

test('all three channels catch up with changes that no notification announced', async () => {
  askOnce();
  const { tenant, socket } = await connected();
  const [asking, doomed] = await Promise.all([tenant.startAsking('Go.'), tenant.session()]);
  const approval = await asking.approval();
  await socket.request('subscribe', { id: 'a', channel: 'approvals' });
  await socket.request('subscribe', { id: 'l', channel: 'sessions' });
  await follow(socket, asking);
  await socket.first('event', 's', isIdle);

  await appendNotices(stack, asking, 1, 1);
  await stack.sql("UPDATE approvals SET status = 'expired' WHERE id = $1", [approval.id]);
  await stack.sql('DELETE FROM sessions WHERE id = $1', [doomed.id]);
  const { event } = await socket.first('event', 's', (data) => data.event.code === 'filler');
  await socket.first('change', 'l', ({ item }) => item.paddock?.last_seq === event.paddock.seq);
  await socket.first('change', 'l', ({ item }) => item.id === doomed.id && item.type === 'session_deleted');
  expect((await socket.first('change', 'a')).item).toMatchObject({ id: approval.id, status: 'expired' });
});

test('send and decide need the same roles as over REST, and repeats change nothing', async () => {
  askOnce();
  const tenant = await stack.tenant();
  const session = await tenant.startAsking('Go.');
  const approval = await session.approval();
  const [viewer, approver, developer] = await Promise.all(
    ['viewer', 'approver', 'developer'].map(async (role) => TestSocket.open(await tenant.withRole(role))),
  );
  const send = { session_id: session.id, events: [message('More.')], idempotency_key: 'once' };
  const confirmation = { type: 'user.tool_confirmation', tool_use_id: approval.tool_use_id, result: 'allow' };
  const confirm = { session_id: session.id, events: [confirmation] };
  const allow = { approval_id: approval.id, decision: 'allow' };

  expect(await viewer.request('decide', allow)).toMatchObject(refused('forbidden'));
  expect(await viewer.request('send', confirm)).toMatchObject(refused('forbidden'));
  expect(await approver.request('send', send)).toMatchObject(refused('forbidden'));
  expect(await approver.request('decide', allow)).toMatchObject({ data: { result: { status: 'allowed' } } });
  expect(await approver.request('send', confirm)).toMatchObject(ACK);
  expect(await approver.request('decide', { ...allow, decision: 'deny' })).toMatchObject(refused('approval_settled'));
  await session.ended();
  const { data } = await developer.request('send', send);
  expect((await developer.request('send', send)).data.result).toEqual(data.result);
  await session.ended();
  expect(await session.events('user.message')).toHaveLength(2);
  expect(await session.file('tally')).toBe('x\n');
});

test("another tenant's ids are not found", async () => {
  askOnce();
  const session = await (await stack.tenant()).startAsking('Go.');
  const approval = await session.approval();
  const { socket } = await connected();
  const answers = [
    await follow(socket, session),
    await socket.request('send', { session_id: session.id, events: [message('Hi.')] }),
    await socket.request('decide', { approval_id: approval.id, decision: 'allow' }),
  ];
  expect(answers).toMatchObject(Array(3).fill(refused('not_found')));
  await socket.request('subscribe', { id: 'a', channel: 'approvals' });
  expect((await socket.first('snapshot', 'a')).items).toEqual([]);
});

describe('a bad frame gets an error and leaves the socket open', () => {
  const frame = (event, data) => JSON.stringify({ event, data });
  const padded = (bytes) => frame('ping', { id: 7, padding: 'x'.repeat(bytes) });
  const tenant = useTenant(stack);

  test.each(
    [
      ['empty', '', null],
      ['not JSON', '{"event":', null],
      ['not UTF-8', Buffer.from([0x22, 0xff, 0xfe, 0x22]), null],
      ['binary', Buffer.from([0, 1, 0xff]), null, true],
      ['a raw NUL', '\0', null],
      ['null', 'null', null],
      ['an array', '[1]', null],
      ['an unknown event', frame('explode', { id: 7 }), 7],
      ["a name of Object's", frame('constructor', { id: 7 }), 7],
      ["the server's own name for bad frames", frame('unreadable', { id: 7 }), 7],
      ['no data', frame('send'), null],
      ['no id', frame('subscribe', { channel: 'sessions' }), null],
      ['an unknown channel', frame('subscribe', { id: 7, channel: 'gossip' }), 7],
      ['a NUL in a key', frame('ping', { id: 7, 'a\0': 1 }), 7],
      ['a negative cursor', frame('subscribe', { id: 7, channel: 'session', session_id: 'sesn_1', after: -1 }), 7],
      ['too deep', `{"event":"ping","data":{"id":7,"deep":${'['.repeat(100_000)}${']'.repeat(100_000)}}}`, 7],
      ['a field beside event and data', JSON.stringify({ event: 'ping', data: { id: 7 }, session_id: 'a' }), 7],
      ['too many values', frame('ping', { list: Array(60_000).fill(0), id: 'last' }), 'last', false, 'too_large'],
      ['too large', padded(1_100_000), 7, false, 'too_large'],
      ['ten times too large', padded(10_000_000), 7, false, 'too_large'],
    ].map(([name, bytes, id, binary, code = 'invalid_request']) => ({ name, bytes, id, binary, code })),
  )('$name', async ({ bytes, id, binary, code }) => {
    const socket = await TestSocket.open(tenant.http);
    expect(await socket.exchange(bytes, binary)).toMatchObject(refused(code, { id }));
    expect(await socket.request('ping', {})).toMatchObject(ACK);
  });
});

test('a frame that is far too large closes the socket unread', async () => {
  const { socket } = await connected();
  socket.raw.send(Buffer.alloc(13 * 1024 * 1024));
  expect(await socket.closed).toBe(1009);
});

test('a message with a NUL in it is cleaned and taken up', async () => {
  stack.model.script(says('Done.'));
  const { tenant, socket } = await connected();
  const session = await tenant.session();
  expect(await socket.request('send', { session_id: session.id, events: [message('a\0b')] })).toMatchObject(ACK);
  expect((await session.ended()).outcome).toBe('completed');
  expect(stack.model.requests[0].messages[0].text).toMatch(/^a[^\0]?b$/);
});

test('frames that are sent at once are answered in order', async () => {
  const { tenant, socket } = await connected();
  const session = await tenant.session();
  const frames = [
    { event: 'subscribe', data: { id: 1, channel: 'session', session_id: session.id } },
    { event: 'ping', data: { id: 2 } },
    { event: 'unsubscribe', data: { id: 1 } },
    { event: 'subscribe', data: { id: 1, channel: 'session', session_id: session.id } },
  ];
  for (const frame of frames) socket.raw.send(JSON.stringify(frame));
  await eventually(() => socket.frames.length === 4);
  expect(socket.frames).toMatchObject(frames.map(({ data }) => ({ ...ACK, data: { id: data.id } })));
});

test('a subscription holds its id and counts against the limit until it is ended or refused', async () => {
  const { tenant, socket } = await connected(strictGateway);
  const session = await tenant.session();
  expect(await follow(socket, session, { after: 5 })).toMatchObject(refused('invalid_cursor'));
  for (const id of ['s', 't', 'u']) expect(await follow(socket, session, { id })).toMatchObject(ACK);
  expect(await follow(socket, session)).toMatchObject(refused('invalid_request'));
  expect(await follow(socket, session, { id: 'v' })).toMatchObject(refused('limit_reached'));
  expect(await socket.request('unsubscribe', { id: 's' })).toMatchObject(ACK);
  expect(await follow(socket, session, { id: 'v' })).toMatchObject(ACK);

  await tenant.http.call('deleteSession', session);
  for (const id of ['t', 'u', 'v']) expect((await socket.first('event', id)).event.type).toBe('session.deleted');
  expect(socket.events('s')).toEqual([]);
  expect(await socket.request('subscribe', { id: 'v', channel: 'sessions' })).toMatchObject(ACK);
});

test('a socket that stops reading is closed, and resumes without a gap', async () => {
  const { tenant, socket: stalled } = await connected(strictGateway);
  const session = await tenant.session();
  await follow(stalled, session);
  stalled.raw.pause();
  await appendNotices(stack, session, 1000, 20_000);
  await eventually(() => strictGateway.output.includes('stopped reading'));
  stalled.raw.resume();
  expect(await stalled.closed).toBe(CLOSE_CODES.stuck);

  const resumed = await TestSocket.open(tenant.http);
  await follow(resumed, session, { after: stalled.events('s').length });
  await resumed.first('event', 's', ({ event }) => event.paddock.seq === 1000);
  expect(seqsOf([...stalled.events('s'), ...resumed.events('s')])).toEqual(range(1, 1000));
});

test('revoking a key closes its sockets, also those opened with a ticket, and suspension closes the rest', async () => {
  const { tenant, socket } = await connected();
  const viewer = await tenant.withRole('viewer');
  const { ticket } = await viewer.call('createSocketTicket');
  const sockets = await Promise.all([
    TestSocket.open(viewer),
    TestSocket.open(new Http(viewer.url, null), `?ticket=${ticket}`),
  ]);
  await tenant.http.call('deleteApiKey', { params: { id: viewer.id } });
  for (const { closed } of sockets) expect(await closed).toBe(CLOSE_CODES.revoked);
  expect(await socket.request('ping', {})).toMatchObject(ACK);
  await stack.operator.call('suspendTenant', { params: { id: tenant.id } });
  expect(await socket.closed).toBe(CLOSE_CODES.revoked);
});

// This comes last, because it stops the gateway that earlier tests use.
test('a client whose gateway stops in mid-turn is told so, and resumes on another with each event once', async () => {
  const gate = hold();
  stack.model.script(bash('true'), [says('Live text.'), gate]);
  const tenant = await stack.tenant();
  const session = await tenant.session();
  const before = await TestSocket.open(tenant.http.at(strictGateway.url));
  await follow(before, session);
  await before.request('send', { session_id: session.id, events: [message('Go.')] });
  const delta = await before.first('delta', 's');
  expect(delta).toMatchObject({ type: 'agent.message', text: 'Live text.', offset: 0 });
  expect(await strictGateway.stop()).toBe(0);
  expect(await before.closed).toBe(CLOSE_CODES.restarting);
  gate.release();

  const after = await TestSocket.open(tenant.http);
  await follow(after, session, { after: before.events('s').at(-1).paddock.seq });
  await after.first('event', 's', isIdle);
  expect(seqsOf([...before.events('s'), ...after.events('s')])).toEqual(seqsOf(await session.events()));
  expect(after.events('s')).toContainEqual(expect.objectContaining({ id: delta.event_id, type: 'agent.message' }));
});
