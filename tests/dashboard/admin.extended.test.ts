import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as textOf } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { addMember, bash, calls, Http, MODEL_ID, newEmail, PASSWORD, says } from '#testing';
import { button, downloaded, expectAccessible, field, picture, refusalAt, row, useBrowser } from './browser.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const browser = useBrowser(stack);

const MARKUP = '<img src=x onerror=alert(1)>';
const NO_TOUCH = `default: allow
rules:
  - name: no-touch
    decision: deny
    command: touch
    reason: Leave the files alone.
`;

const dialog = (page, name) => page.getByRole('dialog', { name, exact: true });
const tab = (page, name) => page.getByRole('tab', { name, exact: true });

async function run(tenant, command) {
  stack.model.script(bash(command), says('Done.'));
  const session = await tenant.start('go');
  await session.ended();
  return session;
}

test('a provider is added, tested, and given the model that the test found with its price', async () => {
  const tenant = await stack.tenant({ provider: null });
  const page = await browser.signedIn(tenant, 'admin', { path: '/settings' });
  await button(page, 'Add provider').click();
  await field(page, 'Name').fill('my models');
  await field(page, 'Base URL').fill(stack.model.url);
  await field(page, 'API key').fill(stack.model.apiKey);
  await button(page, 'Add and test').click();
  expect(await refusalAt(field(page, 'Name'))).toContain('Must be 1 to 64 letters');
  await field(page, 'API key').fill(`${stack.model.apiKey}x`);
  await field(page, 'API key').press('Backspace');
  expect(await refusalAt(field(page, 'Name'))).toContain('Must be 1 to 64 letters');
  await field(page, 'Name').fill('lab');
  expect(await field(page, 'Name').getAttribute('aria-invalid')).not.toBe('true');
  expect(await page.getByText('Must be 1 to 64 letters').count()).toBe(0);
  await button(page, 'Add and test').click();

  await page.getByRole('checkbox', { name: MODEL_ID }).check();
  await picture(page, 'provider-test');
  await button(page, 'Add 1 model').click();
  await row(page, 'lab').getByText('No price').waitFor();
  await button(page, 'Edit').click();
  await field(page, 'Input price').fill('2.5');
  await field(page, 'Output price').fill('10');
  await field(page, 'Context window').fill('5');
  await button(page, 'Save provider').click();
  expect(await refusalAt(field(page, 'Context window'))).toContain('1000');
  await expectAccessible(page, 'provider-form');
  await field(page, 'Context window').fill('64000');
  await button(page, 'Save provider').click();
  await page.getByText('64K context · $2.50 in, $10.00 out').waitFor();

  stack.model.respond(({ messages }) => (messages.length === 1 ? calls('get_time', {}) : says('Noon.')));
  await button(page, 'Test').click();
  await page.getByText(`lab/${MODEL_ID} called a tool`).waitFor();
  expect(stack.model.requests).toHaveLength(2);
  await Promise.all([stack.model.requestAt(3), button(page, 'Test again').click()]);
}, 120_000);

test('a cloud is added with its credentials and extra headers, and its model is priced by name', async () => {
  const page = await browser.signedIn(await stack.tenant({ provider: null }), 'admin', { path: '/settings' });
  const { access_key_id, secret_access_key, region } = stack.model.credentials.aws;
  stack.model.respond(({ messages }) => (messages.length === 1 ? calls('get_time', {}) : says('Noon.')));
  await button(page, 'Add provider').click();
  await field(page, 'Type').selectOption('Amazon Bedrock');
  await field(page, 'Name').fill('aws');
  await field(page, 'Base URL').fill(stack.model.urlOf('bedrock'));
  await field(page, 'Sign in with').selectOption('An AWS access key');
  await field(page, 'Access key ID').fill(access_key_id);
  await field(page, 'Secret access key').fill(secret_access_key);
  await field(page, 'Region').fill(region);
  await page.getByText('Send more with each request').click();
  await field(page, 'Extra headers').fill('X-Team payments');
  await button(page, 'Add a model').click();
  await field(page, 'Model id').fill('global.anthropic.claude-sonnet-4-5-20250929-v1:0');
  await button(page, 'Add and test').click();
  expect(await refusalAt(field(page, 'Extra headers'))).toContain('See line 1');
  await expectAccessible(page, 'provider-cloud');
  await field(page, 'Extra headers').fill('X-Team: payments\n');
  await button(page, 'Add and test').click();
  await page.getByText('called a tool and took its result').waitFor();
  expect(stack.model.requests[1].headers['x-team']).toBe('payments');
  await page.getByText('200K context · $3.00 in, $15.00 out').waitFor();
}, 120_000);

test('an agent is created with its tools, edited as a new version past a conflict, and archived', async () => {
  const tenant = await stack.tenant({ demo: true });
  const page = await browser.signedIn(tenant, 'developer', { path: '/agents/new' });
  await field(page, 'Name').fill(MARKUP);
  await field(page, 'Instructions').fill('Review the code.');
  const model = page.getByRole('combobox', { name: 'Model', exact: true });
  await model.click();
  expect(await page.getByRole('option', { name: /^demo/ }).innerText()).toContain('Scripted');
  await model.fill('nowhere/none');
  await field(page, 'Permission for bash').selectOption('Always ask');
  await page.getByRole('switch', { name: /^write/ }).press('Space');
  await page.getByRole('switch', { name: /^monitor/ }).press('Space');
  await field(page, 'Max steps in a turn').fill('12');
  await field(page, 'Harness').selectOption('codex');
  expect(await refusalAt(field(page, 'Harness'))).toContain('The harness codex is not installed');
  await field(page, 'Harness').selectOption('native');
  await button(page, 'Add server').click();
  await field(page, 'Server name').fill('tracker');
  await field(page, 'URL').fill(`${stack.model.url}/mcp`);
  await field(page, 'Its tools').selectOption('Off');
  await button(page, 'Add custom tool').click();
  await field(page, 'Tool name').fill('a price');
  await button(page, 'Create agent').click();
  expect(await refusalAt(field(page, 'Tool name'))).toContain('Must be 1 to 128 letters');
  await field(page, 'Tool name').fill('price');
  await button(page, 'Create agent').click();
  expect(await refusalAt(model)).toContain('nowhere');
  await model.fill(`anthropic/${MODEL_ID}`);
  await model.blur();
  await button(page, 'Create agent').click();
  await page.getByRole('heading', { name: MARKUP }).waitFor();

  const params = { id: new URL(page.url()).pathname.split('/').at(-1) };
  stack.model.script(bash('true'));
  const session = await tenant.start('go', { agent: params.id });
  expect(await session.approval()).toMatchObject({ agent: { name: MARKUP }, parts: [{ source: 'agent' }] });
  const offered = stack.model.requests[0].body.tools.map(({ name }) => name);
  expect(offered).toEqual(expect.arrayContaining(['bash', 'edit', 'monitor', 'price']));
  expect(offered).not.toContain('write');

  await field(page, 'Instructions').fill('Review the tests.');
  await field(page, 'What it does').fill('Prices an item.');
  const { tools } = await tenant.http.call('getAgent', { params });
  Object.assign(tools[0].configs.at(-1), { blocked_domains: ['example.org'] });
  await tenant.http.call('updateAgent', { params, body: { description: 'Theirs', tools } });
  await page.locator('ins', { hasText: 'description: Theirs' }).waitFor();
  await expectAccessible(page, 'agent');
  await button(page, 'Merge into my edits').click();
  await button(page, 'Save as version 3').click();
  await button(page, 'Save as version 4').waitFor();
  await tab(page, 'Versions').click();
  await page.locator('ins', { hasText: 'Review the tests.' }).waitFor();
  await picture(page, 'agent-versions');
  await button(page, 'Archive').click();
  await button(page, 'Archive agent').click();
  await page.getByText('Archived, and read only').waitFor();
  expect(await tenant.http.call('getAgent', { params })).toMatchObject({
    version: 3,
    description: 'Theirs',
    system: 'Review the tests.',
    mcp_servers: [{ name: 'tracker' }],
    tools: [
      { configs: expect.arrayContaining([expect.objectContaining({ blocked_domains: ['example.org'] })]) },
      { mcp_server_name: 'tracker', default_config: { enabled: false } },
      { name: 'price', description: 'Prices an item.' },
    ],
    paddock: { tools: ['monitor'], max_steps: 12 },
  });
}, 120_000);

test('an invited admin makes a key that is shown once, and their removal offers to keep it', async () => {
  const tenant = await stack.tenant();
  const owner = await addMember(tenant, 'admin');
  const page = await browser.as(owner, { path: '/settings/members' });
  await button(page, 'Invite').click();
  await field(page, 'Email').fill(owner.email);
  await page.getByRole('radio', { name: 'Admin' }).check();
  await button(page, 'Create link').click();
  expect(await refusalAt(field(page, 'Email'))).toContain('is already a member');
  const email = newEmail();
  await field(page, 'Email').fill(email);
  await button(page, 'Create link').click();
  const link = await field(page, 'Link').inputValue();
  await button(page, 'Done').click();

  const guest = await browser.open(link);
  await field(guest, 'Password').fill(PASSWORD);
  await button(guest, 'Join').click();
  await guest.getByRole('link', { name: 'Settings' }).click();
  await tab(guest, 'Keys').click();
  await button(guest, 'New key').click();
  await field(guest, 'Name').fill('Nightly build');
  await button(guest, 'Create key').click();
  const key = await field(guest, 'API key').inputValue();
  await expectAccessible(guest, 'key-secret');
  await button(guest, 'Done').click();
  await dialog(guest, 'Nightly build is ready').waitFor({ state: 'detached' });
  expect(await guest.content()).not.toContain(key);
  const program = new Http(stack.gateway.url, key);
  expect(await program.call('identity')).toMatchObject({ role: 'developer' });

  await page.reload();
  await button(row(page, email), 'Change role').click();
  await page.getByRole('radio', { name: 'Developer' }).check();
  await button(page, 'Save role').click();
  await row(page, email).getByText('Developer').waitFor();
  await button(row(page, email), 'Reset password').click();
  await button(page, 'Create reset link').click();
  expect(await field(page, 'Link').inputValue()).toContain('/invite#');
  await button(page, 'Done').click();
  await button(row(page, email), 'Remove').click();
  await page.getByRole('checkbox', { name: /Keep API key: Nightly build/ }).check();
  await expectAccessible(page, 'remove-member');
  await button(page, 'Remove member').click();
  await button(row(page, email), 'Review').click();
  expect((await program.fetch('identity')).status).toBe(200);
  await button(page, 'Stop the rest').click();
  await page.getByText('Former members').waitFor({ state: 'detached' });
  expect((await program.fetch('identity')).status).toBe(401);
}, 180_000);

test("a webhook's test is signed with the secret that was shown, and appears in its log", async () => {
  const received = [];
  const endpoint = createServer((request, response) => {
    received.push({ headers: request.headers, body: textOf(request) });
    response.writeHead(204, { connection: 'close' }).end();
  });
  await once(endpoint.listen(0, '127.0.0.1'), 'listening');
  try {
    const host = `127.0.0.1:${endpoint.address().port}`;
    const tenant = await stack.tenant({ quotas: { private_hosts: [host] } });
    const page = await browser.signedIn(tenant, 'admin', { path: '/settings/webhooks' });
    await button(page, 'Add webhook').click();
    await button(page, 'Create webhook').click();
    expect(await refusalAt(field(page, 'URL'))).toContain('Must be an http or https URL');
    await expectAccessible(page, 'webhook-form');
    await field(page, 'URL').fill(`http://${host}/hook`);
    await button(page, 'Create webhook').click();
    const secret = await field(page, 'Signing secret').inputValue();
    await button(page, 'Done').click();
    await picture(page, 'webhooks');
    await button(page, 'Send test').click();
    await row(page, 'webhook.test').getByText('HTTP 204').waitFor();
    await expectAccessible(page, 'webhook-log');
    expect(new Webhook(secret).verify(await received[0].body, received[0].headers).data.type).toBe('webhook.test');
  } finally {
    endpoint.close();
  }
}, 120_000);

/** This test changes what the operator shares with every tenant, so it comes last. */
test('the other screens and tabs work with data, and are accessible in light and dark', async () => {
  const tenant = await stack.tenant({ policy: `limits:\n  monthly_cost_usd: 50\n${NO_TOUCH}` });
  await stack.operator.call('putBaseline', { body: 'limits:\n  max_steps: 500\n' });
  await stack.operator.call('createProvider', {
    body: { ...stack.model.provider('openai', 'house'), models: ['big'] },
  });
  await tenant.http.call('inviteMember', { body: { email: 'new@example.com', role: 'viewer' } });
  await tenant.http.call('createApiKey', { body: { name: MARKUP, role: 'viewer' } });
  await run(tenant, `touch '${MARKUP}'`);
  stack.model.script(bash('git status'), says('Done.'));
  const session = await tenant.startAsking('go');
  const approval = await session.approval();
  await session.decide(approval, 'allow', { scope: 'ttl', ttl_seconds: 3600 });
  await session.ended();
  await stack.sql(
    `INSERT INTO usage_days (tenant_id, day, agent_id, model, shard, requests, unpriced_requests, input_tokens,
       cache_read_tokens, cache_write_tokens, output_tokens, cost_usd)
     SELECT $1, (now() AT TIME ZONE 'UTC')::date - n, $2, CASE WHEN priced THEN $3 ELSE 'house/big' END, 0, 10,
       CASE WHEN priced THEN 0 ELSE 10 END, 90000 * n, 400000, 50000, 30000, CASE WHEN priced THEN n % 5 + 1 ELSE 0 END
     FROM generate_series(1, 20) n, LATERAL (SELECT n % 7 > 0 AS priced) kind`,
    [tenant.id, approval.agent.id, `anthropic/${MODEL_ID}`],
  );

  const page = await browser.signedIn(tenant, 'admin', { path: '/policy/baseline' });
  const go = (name) => page.getByRole('navigation').getByRole('link', { name }).click();
  await page.getByText('max_steps').waitFor();
  await expectAccessible(page, 'policy-baseline');
  await tab(page, 'Grants').click();
  await row(page, 'git status').waitFor();
  await expectAccessible(page, 'policy-grants');
  await button(page, 'Revoke').click();
  await button(page, 'Revoke grant').click();
  await page.getByText('No grants are in force').waitFor();
  expect((await tenant.http.call('listGrants')).data).toEqual([]);

  await go('Agents');
  await row(page, 'Test agent').waitFor();
  await expectAccessible(page, 'agents');
  await go('Environments');
  await button(page, 'New environment').click();
  await field(page, 'Name').fill(MARKUP);
  await field(page, 'Allowed hosts').fill('events.example.com\nwss://example.org');
  await button(page, 'Save environment').click();
  expect(await refusalAt(field(page, 'Allowed hosts'))).toContain('Entry 2: must be a host');
  await expectAccessible(page, 'environment-form');
  await field(page, 'Allowed hosts').fill('events.example.com');
  await field(page, 'Variables').fill('https_proxy=none');
  await button(page, 'Save environment').click();
  await page.getByText('"https_proxy" is set by Paddock').waitFor();
  await field(page, 'Variables').fill('CI=1');
  await button(page, 'Save environment').click();
  await row(page, MARKUP).getByText('Reaches package registries and events.example.com.').waitFor();
  await expectAccessible(page, 'environments');

  await go('Settings');
  await row(page, 'house').waitFor();
  expect(await row(page, 'house').getByRole('button').count()).toBe(0);
  for (const [name, text] of Object.entries({
    Providers: 'house',
    Harnesses: 'claude-code',
    Members: 'new@example.com',
    Keys: MARKUP,
    SSO: 'No single sign-on',
  })) {
    await tab(page, name).click();
    await page.getByText(text, { exact: true }).waitFor();
    await expectAccessible(page, `settings-${name}`);
  }

  await go('Usage');
  await field(page, 'Period').selectOption('Last 30 days');
  await page.getByText('The cost of 20 requests is unknown').waitFor();
  await page.getByText(/the \$50\.00 limit|The limit of \$50\.00/).waitFor();
  await expectAccessible(page, 'usage-cost');
  await page.getByRole('radiogroup').getByText('Tokens').click();
  await picture(page, 'usage-tokens');
  await page.getByRole('button', { name: 'house/big' }).click();
  await page.getByRole('group', { name: 'Cost' }).getByText('No price').waitFor();
  await page.getByRole('radiogroup').getByText('Table').click();
  expect(await page.getByRole('row', { name: 'house/big' }).innerText()).toMatch(/^house\/big\s+No price\s+20\s+20\s/);
  await expectAccessible(page, 'usage-table');

  await go('Audit');
  await page.locator('summary', { hasText: 'call.refused' }).click();
  await page.getByText('"outcome": "denied"').waitFor();
  await expectAccessible(page, 'audit');
  await button(page, 'Show only this session').click();
  await page.locator('summary', { hasText: 'grant.created' }).waitFor({ state: 'detached' });
  const exported = async (format) => {
    await button(page, 'Export').click();
    const text = await downloaded(page.getByRole('menuitem', { name: format }));
    await page.getByRole('menu').waitFor({ state: 'detached' });
    return text.trim().split('\n');
  };
  expect((await exported('NDJSON')).map((line) => JSON.parse(line).action)).toEqual(['call.refused']);
  expect(await exported('CSV')).toEqual([expect.stringContaining('"action"'), expect.stringContaining(MARKUP)]);
}, 300_000);
