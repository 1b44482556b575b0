import { once } from 'node:events';
import { createServer } from 'node:http';
import { bash, eventually, httpError, says, toolset, usage } from '#testing';
import { officialClient, useStack } from '../fixtures/stack.fixture.ts';

const PUBLIC_URL = 'https://paddock.example.com';
const SECRET_PATH = '/hooks/T0PS3CRET?token=t0ken';
const settings = {
  PADDOCK_PUBLIC_URL: `${PUBLIC_URL}/`,
  PADDOCK_WEBHOOK_SECONDS: '600',
  PADDOCK_MAX_WEBHOOKS: '3',
  PADDOCK_DRAIN_SECONDS: '0',
};

const servers = [];
afterAll(() => servers.forEach((server) => server.close().closeAllConnections()));

const answer = (status, headers?) => (response) => response.writeHead(status, headers).end();
const hang = () => undefined;

/** An endpoint that keeps what it receives, and answers as its `reply` says. */
async function listen(reply = answer(204)) {
  const server = createServer((request, response) => {
    const chunks = [];
    request.on('data', (chunk) => chunks.push(chunk));
    request.on('end', () => {
      endpoint.requests.push({ url: request.url, headers: request.headers, body: Buffer.concat(chunks).toString() });
      endpoint.reply(response);
    });
  });
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const endpoint = { host: `127.0.0.1:${server.address().port}`, requests: [], reply };
  return endpoint;
}

/** A new tenant with one webhook to a new endpoint. */
async function hooked(stack, { events = ['session.status_terminated'], format, reply, pool } = {}) {
  const endpoint = await listen(reply);
  const tenant = await stack.tenant({ quotas: { private_hosts: [endpoint.host], pool } });
  const { http } = tenant;
  const body = { url: `http://${endpoint.host}${SECRET_PATH}`, enabled_events: events, format };
  const webhook = await http.call('createWebhook', { body });
  const params = { id: webhook.id };
  const log = async (query?) => (await http.call('listWebhookDeliveries', { params, query })).data;
  const archive = async () => {
    const session = await tenant.session();
    await http.call('archiveSession', { params: session.params });
    return session;
  };
  /** What has arrived, once that is `count` requests, as the official client verifies and reads it. */
  const received = async (count) => {
    await eventually(() => endpoint.requests.length >= count);
    const { webhooks } = officialClient(http);
    return endpoint.requests.map(({ body: text, headers }) =>
      webhooks.unwrap(text, { headers, key: webhook.signing_secret }),
    );
  };
  /** The newest delivery, once its attempt of this number has ended. */
  const attempted = async (number) => {
    let delivery;
    await eventually(async () => Number.isInteger(([delivery] = await log())[0]?.attempts[number - 1]?.duration_ms));
    return delivery;
  };
  const skipWait = () =>
    stack.sql('UPDATE webhook_deliveries SET due_at = now() WHERE webhook_id = $1 AND due_at IS NOT NULL', [
      webhook.id,
    ]);
  const tested = async () => {
    await http.call('testWebhook', { params });
    return attempted(1);
  };
  return { endpoint, tenant, http, body, webhook, params, log, archive, received, attempted, skipWait, tested };
}

const typed = (events, type) => events.filter(({ data }) => data.type === type);

describe.each([
  { queue: 'postgres', owner: 'plain' },
  { queue: 'redis', owner: 'superuser' },
])('with the queue on $queue', (options) => {
  const stack = useStack({ ...options, settings });

  test('the official client verifies every event of a session, and another tenant gets none', async () => {
    const events = [
      'approval.requested',
      'approval.resolved',
      'session.requires_action',
      'session.status_idled',
      'session.status_terminated',
    ];
    const [hook, other] = await Promise.all([hooked(stack, { events }), hooked(stack, { events })]);
    stack.model.script(bash('echo hello'), says('Done.'));
    const session = await hook.tenant.startAsking('go');
    const approval = await session.approval();
    await hook.received(3);
    await session.decide(approval, 'allow');
    await session.ended();
    await hook.http.call('archiveSession', { params: session.params });

    const received = await hook.received(6);
    const common = { session_id: session.id, organization_id: hook.tenant.id, workspace_id: hook.tenant.id };
    const ofSession = (type) => ({ ...common, id: session.id, type });
    const ofApproval = { ...common, id: approval.id, approval_id: approval.id, url: approval.url };
    expect(approval.url).toContain(PUBLIC_URL);
    expect(received.toSorted((a, b) => a.data.type.localeCompare(b.data.type))).toEqual(
      [
        { ...ofApproval, type: 'approval.requested', tool: 'bash', expires_at: approval.expires_at },
        { ...ofApproval, type: 'approval.resolved', status: 'allowed' },
        ofSession('session.requires_action'),
        ofSession('session.status_idled'),
        ofSession('session.status_idled'),
        ofSession('session.status_terminated'),
      ].map((data) => ({ type: 'event', id: expect.stringMatching(/^whe_/), created_at: expect.any(String), data })),
    );
    const ids = received.map(({ id }) => id);
    expect(hook.endpoint.requests.map(({ headers }) => headers['webhook-id'])).toEqual(ids);
    expect((await hook.log()).map(({ id }) => id).toSorted()).toEqual(ids.toSorted());
    expect(await other.log()).toEqual([]);

    const [{ url, body, headers }] = hook.endpoint.requests;
    expect(url).toBe(SECRET_PATH);
    expect(() =>
      officialClient(hook.http).webhooks.unwrap(body, { headers, key: other.webhook.signing_secret }),
    ).toThrow('No matching signature');
  });

  test('a failed attempt is repeated by itself, with the same id and body', async () => {
    const hook = await hooked(stack, { reply: answer(503) });
    const session = await hook.archive();
    await hook.received(1);
    hook.endpoint.reply = answer(200);
    const [first, second] = await hook.received(2);
    expect(second).toEqual(first);
    expect(hook.endpoint.requests.map(({ headers }) => headers['webhook-id'])).toEqual([first.id, first.id]);
    expect(await hook.attempted(2)).toMatchObject({
      status: 'delivered',
      session_id: session.id,
      next_attempt_at: null,
      attempts: [
        { status: 503, error: 'The endpoint answered 503.' },
        { status: 200, error: null },
      ],
    });
  });

  test('neither a killed worker nor an emptied queue loses a delivery', async () => {
    const [cut, queued] = await Promise.all([hooked(stack, { reply: hang }), hooked(stack)]);
    await cut.archive();
    await cut.received(1);
    await stack.worker.kill();
    await queued.archive();
    await (stack.redis ? stack.redis.restartEmpty() : stack.sql('DELETE FROM bullmq.job'));
    cut.endpoint.reply = answer(200);
    await stack.worker.start();
    expect(await queued.attempted(1)).toMatchObject({ status: 'delivered' });

    expect(cut.endpoint.requests).toHaveLength(1);
    await cut.skipWait();
    const [first, second] = await cut.received(2);
    expect(second.id).toBe(first.id);
    expect(await cut.attempted(2)).toMatchObject({
      status: 'delivered',
      attempts: [{ status: null, error: expect.stringContaining('worker was lost') }, { status: 200 }],
    });
  });

  test("an endpoint that hangs does not hold up another tenant's", async () => {
    const [stuck, healthy] = await Promise.all([hooked(stack, { reply: hang }), hooked(stack)]);
    for (let i = 0; i < 30; i++) await stuck.http.call('testWebhook', { params: stuck.params });
    await stuck.received(4);
    expect(await healthy.tested()).toMatchObject({ status: 'delivered' });
    expect(stuck.endpoint.requests).toHaveLength(4);
  });

  test('two workers send each delivery once', async () => {
    const [hook, second] = await Promise.all([hooked(stack), stack.add('worker')]);
    await Promise.all(Array.from({ length: 20 }, hook.archive));
    await eventually(async () => (await hook.log({ status: 'delivered' })).length === 20);
    expect(await second.stop()).toBe(0);
    expect(new Set((await hook.received(20)).map(({ data }) => data.session_id)).size).toBe(20);
    expect(hook.endpoint.requests).toHaveLength(20);
  });
});

describe('whatever the queue', () => {
  const stack = useStack({ settings });
  const update = (tenant, body) => stack.operator.call('updateTenant', { params: { id: tenant.id }, body });

  test('the secret is shown once, and neither it nor the path is listed, audited, logged or stored in the clear', async () => {
    const hook = await hooked(stack, { reply: answer(500) });
    const { signing_secret, ...shown } = hook.webhook;
    expect(shown).toMatchObject({ url: `http://${hook.endpoint.host}/…`, format: 'json' });
    expect(await hook.http.call('getWebhook', { params: hook.params })).toEqual(shown);
    expect((await hook.http.call('listWebhooks')).data).toEqual([shown]);
    const delivery = await hook.tested();
    const rows = await stack.sql('SELECT * FROM webhooks WHERE id = $1', [shown.id]);
    await hook.http.call('deleteWebhook', { params: hook.params });
    const audit = await stack.sql('SELECT * FROM audit_entries WHERE target_id = $1 ORDER BY id', [shown.id]);
    expect(audit.map(({ action }) => action)).toEqual(['webhook.created', 'webhook.tested', 'webhook.deleted']);
    const everything = JSON.stringify([delivery, rows, audit, stack.servers.map(({ output }) => output)]);
    for (const secret of [signing_secret.slice(6), 'T0PS3CRET', 't0ken']) expect(everything).not.toContain(secret);
    expect((await hook.http.call('listWebhooks')).data).toEqual([]);
  });

  test("only the tenant's admins can reach a webhook", async () => {
    const { tenant, params, body } = await hooked(stack);
    const [developer, stranger] = await Promise.all([tenant.withRole('developer'), stack.tenant()]);
    expect((await developer.refusal('createWebhook', { body })).status).toBe(403);
    expect((await developer.refusal('listWebhooks')).status).toBe(403);
    for (const route of ['getWebhook', 'testWebhook', 'listWebhookDeliveries', 'deleteWebhook']) {
      expect((await developer.refusal(route, { params })).status).toBe(403);
      expect((await stranger.http.refusal(route, { params })).status).toBe(404);
    }
    expect((await stranger.http.call('listWebhooks')).data).toEqual([]);
  });

  test('a wrong webhook is refused with the remedy', async () => {
    const [{ http, body, endpoint }, closed] = await Promise.all([hooked(stack), listen()]);
    for (const [change, code, message] of [
      [
        { enabled_events: ['session.done'] },
        'invalid_request',
        /enabled_events\[0].*approval.requested, .*status_idled/,
      ],
      [{ enabled_events: [] }, 'invalid_request', /at least one of approval.requested/],
      [{ format: 'teams' }, 'invalid_request', /format: .*slack/],
      [{ url: 'no address' }, 'invalid_request', /url: must be an http or https URL/],
      [{ url: `ws://${endpoint.host}` }, 'invalid_request', /url: must be an http or https URL/],
      [{ url: `http://me:word@${endpoint.host}` }, 'invalid_request', /url: must not hold a user name/],
      [{ url: `http://${closed.host}` }, 'address_refused', /loopback.*private_hosts/],
    ] as const) {
      const refusal = await http.refusal('createWebhook', { body: { ...body, ...change } });
      expect(refusal).toMatchObject({ code, message: expect.stringMatching(message) });
    }
  });

  test('racing requests cannot pass the limit on webhooks', async () => {
    const { http, body } = await hooked(stack);
    await Promise.allSettled(Array.from({ length: 8 }, () => http.call('createWebhook', { body })));
    expect((await http.call('listWebhooks')).data).toHaveLength(3);
    expect(await http.refusal('createWebhook', { body })).toMatchObject({
      code: 'limit_reached',
      message: expect.stringContaining('PADDOCK_MAX_WEBHOOKS'),
    });
  });

  test('a test send is signed and tried once, and the address is checked again each time', async () => {
    const hook = await hooked(stack);
    expect(await hook.tested()).toMatchObject({ event_type: 'webhook.test', status: 'delivered' });
    expect((await hook.received(1))[0].data).toMatchObject({ type: 'webhook.test', webhook_id: hook.webhook.id });
    await update(hook.tenant, { quotas: { private_hosts: null } });
    expect(await hook.tested()).toMatchObject({
      status: 'failed',
      next_attempt_at: null,
      attempts: [{ status: null, error: expect.stringContaining('loopback') }],
    });
    expect(hook.endpoint.requests).toHaveLength(1);
  });

  test('a redirect is not followed, an endless reply is not read, and a broken connection is named', async () => {
    const hook = await hooked(stack, { reply: answer(307, { location: '/elsewhere' }) });
    expect((await hook.tested()).attempts).toMatchObject([{ status: 307, error: expect.stringContaining('redirect') }]);
    expect(hook.endpoint.requests).toHaveLength(1);
    hook.endpoint.reply = (response) => response.writeHead(200).write('never ends');
    expect(await hook.tested()).toMatchObject({ status: 'delivered' });
    hook.endpoint.reply = (response) => response.destroy();
    expect((await hook.tested()).attempts[0].error).toMatch(/connection to the endpoint failed \(\w+\)/);
  });

  test("an attempt times out, on a worker of the tenant's pool", async () => {
    const impatient = { PADDOCK_WORKER_POOL: 'impatient', PADDOCK_WEBHOOK_SECONDS: '1' };
    const [hook, worker] = await Promise.all([
      hooked(stack, { reply: hang, pool: 'impatient' }),
      stack.add('worker', impatient),
    ]);
    expect((await hook.tested()).attempts[0].error).toContain('did not answer within 1 s');
    await worker.kill();
  });

  test('a delivery is given up after waits that grow and add up to about a day', async () => {
    const hook = await hooked(stack, { reply: answer(500) });
    await hook.archive();
    const waits = [];
    let delivery = await hook.attempted(1);
    while (delivery.status === 'pending') {
      waits.push(Date.parse(delivery.next_attempt_at) - Date.parse(delivery.attempts.at(-1).started_at));
      await hook.skipWait();
      delivery = await hook.attempted(delivery.attempts.length + 1);
    }
    expect(delivery).toMatchObject({ status: 'failed', next_attempt_at: null });
    expect(delivery.attempts).toHaveLength(11);
    expect(waits[1]).toBeLessThan(waits[5]);
    expect(Math.round(waits.reduce((sum, wait) => sum + wait) / 3_600_000)).toBe(24);
  });

  test("a suspended tenant's deliveries wait, a stopping worker hands its own on, and only old finished ones are deleted", async () => {
    const [hook, other] = await Promise.all([hooked(stack), hooked(stack)]);
    const recent = await other.tested();
    await hook.tested();
    hook.endpoint.reply = hang;
    await hook.archive();
    await hook.received(2);
    await stack.operator.call('suspendTenant', { params: { id: hook.tenant.id } });
    expect(await stack.worker.stop()).toBe(0);
    hook.endpoint.reply = answer(200);
    const ours = [hook.webhook.id];
    await stack.sql("UPDATE webhook_deliveries SET created_at = now() - interval '8 days' WHERE webhook_id = $1", ours);
    await hook.skipWait();
    await stack.worker.start();
    await eventually(
      async () => (await stack.sql('SELECT FROM webhook_deliveries WHERE webhook_id = $1', ours)).length === 1,
    );
    await other.tested();
    expect(await other.log()).toContainEqual(recent);
    expect(hook.endpoint.requests).toHaveLength(2);

    await update(hook.tenant, { suspended: false });
    expect(await hook.attempted(2)).toMatchObject({
      status: 'delivered',
      attempts: [{ error: expect.stringContaining('worker stopped') }, { status: 200 }],
    });
  });

  test("the oldest of more than 10,000 waiting deliveries are given up, and no other webhook's", async () => {
    const [hook, other] = await Promise.all([hooked(stack), hooked(stack)]);
    const waiting = `INSERT INTO webhook_deliveries (tenant_id, webhook_id, id, event_type, payload, due_at, created_at)
      SELECT $1, $2, 'whe_' || n, 'webhook.test', '{"subject": {"type": "webhook.test"}}', now() + interval '1 day', now() - (n + $4) * interval '1 s'
      FROM generate_series(1, $3::int) AS n`;
    await stack.sql(waiting, [hook.tenant.id, hook.webhook.id, 10_001, 0]);
    await stack.sql(waiting, [other.tenant.id, other.webhook.id, 1, 20_000]);
    const restarted = await stack.add('worker');
    const failed = ({ http, webhook }) =>
      http.call('listWebhookDeliveries', { params: { id: webhook.id }, query: { status: 'failed' } });
    await eventually(async () => (await failed(hook)).data.length > 0);
    expect((await failed(hook)).data).toMatchObject([
      { id: 'whe_10001', next_attempt_at: null, attempts: [{ error: expect.stringContaining('10000 newer') }] },
    ]);
    expect((await failed(other)).data).toEqual([]);
    await restarted.stop();
  });

  test('an approval that goes with its session is still reported, without a link', async () => {
    const hook = await hooked(stack, { events: ['approval.resolved'] });
    stack.model.script(bash('true'));
    const session = await hook.tenant.startAsking('go');
    const { id } = await session.approval();
    await hook.http.call('deleteSession', { params: session.params });
    expect(await hook.received(1)).toMatchObject([{ data: { approval_id: id, status: 'cancelled', url: null } }]);
  });

  test('a session that reaches its budget says so', async () => {
    const hook = await hooked(stack, { events: ['session.budget_reached', 'session.status_idled'] });
    stack.model.script([bash('true'), usage({ output: 1_000_000 })]);
    const budget = { type: 'limit', max_list_cost: { amount: '1', currency: 'USD' } };
    const session = await hook.tenant.start('go', { agent: await hook.tenant.agent(), budget });
    const received = await hook.received(2);
    expect(typed(received, 'session.budget_reached')).toMatchObject([{ data: { session_id: session.id } }]);
    expect(typed(received, 'session.status_idled')).toHaveLength(1);
  });

  test("Slack gets one line whose only link is the approval's, and in which users' text stays text", async () => {
    const hook = await hooked(stack, { events: ['approval.requested'], format: 'slack' });
    const command = `echo '<!channel> *now* \`x\` <https://example.com|here> & \u202E'\necho ${'y'.repeat(5000)}`;
    stack.model.script(bash(command));
    const agent = await hook.tenant.agent({ name: '<@U123>', tools: toolset('always_ask') });
    const approval = await (await hook.tenant.start('go', { agent, title: '_Deploy_' })).approval();

    const [message] = await hook.received(1);
    const shown = `${command.slice(0, 299).replace('\n', '⏎').replace('\u202E', '�')}…`;
    const quoted = (text) => ({ type: 'text', text, style: { code: true } });
    const elements = [
      quoted('<@U123>'),
      { type: 'text', text: ' in ' },
      quoted('_Deploy_'),
      { type: 'text', text: ' asks for approval' },
      { type: 'text', text: ': ' },
      quoted(shown),
      { type: 'text', text: ' · ' },
      { type: 'link', url: approval.url, text: 'Open the approval' },
    ];
    expect(message).toMatchObject({
      blocks: [{ type: 'rich_text', elements: [{ type: 'rich_text_section', elements }] }],
      mrkdwn: false,
      unfurl_links: false,
    });
    expect(message.text).toContain('“&lt;@U123&gt;” in “_Deploy_” asks for approval');
    expect(message.text).toContain(approval.url);
    expect(message.text).not.toMatch(/[<>\n]/);
  });

  test('Slack is told that a turn failed, and why', async () => {
    const hook = await hooked(stack, { events: ['session.status_idled'], format: 'slack' });
    stack.model.script(httpError(401));
    const { message } = await (await hook.tenant.start('go', { title: 'Nightly' })).ended();
    const [{ text }] = await hook.received(1);
    expect(text).toContain(`in “Nightly” failed: “${message.slice(0, 20)}`);
  });
});
