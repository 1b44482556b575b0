import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { parseSetCookie, stringifyCookie } from 'cookie';
import { addMember, newEmail, PASSWORD, Tab, tokenOf } from '#testing';
import { account, newKey, useIssuer } from './issuer.fixture.ts';
import { invite, openSocket, tenantsOf, trail } from './members.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const issuer = useIssuer();
afterEach(() => issuer.overrides.clear());

const DISCOVERY = '/.well-known/openid-configuration';
const OPEN_TO_DOMAIN = { auto_join: { domains: ['Example.com'], role: 'approver' } };

const newTenant = () => stack.tenant({ provider: null, quotas: { private_hosts: [issuer.host] } });
const stranger = () => new Tab(stack.gateway.url);

async function connected(fields) {
  const tenant = await newTenant();
  return Object.assign(tenant, { connection: await issuer.connect(tenant.http, fields) });
}

function cookiesOf(response) {
  const cookies = response.headers.getSetCookie().map((line) => parseSetCookie(line));
  return Object.fromEntries(cookies.map(({ name, value }) => [name, value]));
}

async function begin({ id }, fields, tab = stranger()) {
  const response = await tab.fetch('startOidc', { body: { connection_id: id, ...fields } });
  expect(response.status).toBe(200);
  return { page: new URL((await response.json()).url), cookies: cookiesOf(response) };
}

async function finish(callback, cookies) {
  const response = await fetch(callback, { redirect: 'manual', headers: { cookie: stringifyCookie(cookies) } });
  expect(response.status).toBe(303);
  const landing = new URL(response.headers.get('location'));
  const failure = landing.searchParams.get('oidc_error');
  const profile = { cookies: cookiesOf(response) };
  expect('paddock_login' in profile.cookies).toBe(failure === null);
  const tab = new Tab(stack.gateway.url, undefined, profile);
  if (!failure) profile.csrfToken = (await tab.call('whoAmI')).csrf_token;
  return { landing: landing.href, failure, tab };
}

async function signIn(connection, visitor, fields, tab) {
  issuer.visitor = visitor;
  const { page, cookies } = await begin(connection, fields, tab);
  return finish(await issuer.visit(page), cookies);
}

const join = async (tenant, connection, visitor) =>
  signIn(connection, visitor, { invitation_token: await invite(tenant, visitor.email) });

describe('connections', () => {
  test('the secret is in no reply, audit entry or row, and a new one counts at once', async () => {
    const tenant = await newTenant();
    const { http } = tenant;
    const body = await issuer.register(http);
    const created = await http.call('createOidcConnection', { body: { ...body, client_secret: 'mistyped' } });
    expect(await http.refusal('createOidcConnection', { body })).toMatchObject({ code: 'in_use' });
    expect((await signIn(created, account())).failure).toBe('issuer_failed');

    const params = { id: created.id };
    const { client_secret } = body;
    const updated = await http.call('updateOidcConnection', { params, body: { client_secret, ...OPEN_TO_DOMAIN } });
    expect((await signIn(created, account())).failure).toBeNull();
    const moved = await http.refusal('updateOidcConnection', { params, body: { issuer: 'https://other.example' } });
    expect(moved.status).toBe(400);

    const entries = await trail(tenant, /^oidc_connection/);
    expect(entries).toMatchObject([
      { action: 'oidc_connection.created', details: { issuer: issuer.url } },
      { action: 'oidc_connection.sign_in_failed', details: { message: 'The issuer answered invalid_client.' } },
      { action: 'oidc_connection.updated', details: { client_secret_changed: true } },
    ]);
    const kept = [updated, entries, await http.call('listOidcConnections'), await stack.sql('TABLE oidc_connections')];
    expect(JSON.stringify(kept)).not.toContain(client_secret);
  });

  test('an issuer that is private, unencrypted, misnamed or unusable is refused with the reason', async () => {
    const refused = async ({ http }, fields) =>
      (await http.refusal('createOidcConnection', { body: { ...(await issuer.register(http)), ...fields } })).message;
    const before = issuer.requests;
    expect(await refused(await stack.tenant())).toMatch(/^issuer: localhost leads to a loopback address/);
    expect(issuer.requests).toBe(before);

    const tenant = await newTenant();
    expect(await refused(tenant, { issuer: 'http://login.example' })).toMatch(/^issuer: must be an https URL/);
    expect(await refused(tenant, { issuer: issuer.url + DISCOVERY })).toMatch(/^issuer: must have no/);
    for (const [document, reason] of [
      [{ issuer: 'https://other.example' }, /does not match/],
      [{ issuer: issuer.url, authorization_endpoint: 'javascript:alert(1)' }, /only HTTP/],
      [{ issuer: issuer.url, padding: 'x'.repeat(2 ** 20) }, /larger than 1048576 bytes/],
    ]) {
      issuer.overrides.set(DISCOVERY, JSON.stringify(document));
      expect(await refused(tenant)).toMatch(reason);
    }
  });

  test('the addresses that an issuer names go through the address check too', async () => {
    const tenant = await connected(OPEN_TO_DOMAIN);
    const document = await (await fetch(issuer.url + DISCOVERY)).json();
    const token_endpoint = `${stack.gateway.url}/token`;
    issuer.overrides.set(DISCOVERY, JSON.stringify({ ...document, token_endpoint }));
    expect((await signIn(tenant.connection, account())).failure).toBe('issuer_failed');
    expect((await trail(tenant, /sign_in_failed/))[0].details.message).toMatch(/leads to a loopback address/);
  });

  test('deleting one signs out its people, who are the same members once it is back', async () => {
    const [tenant, visitor] = [await connected(), account()];
    const tab = (await join(tenant, tenant.connection, visitor)).tab.on(tenant.id);
    const [{ actor }, socket] = [await tab.call('identity'), await openSocket(tab, tab.headers)];
    await tenant.http.call('deleteOidcConnection', { params: { id: tenant.connection.id } });
    expect(await socket.closed).toBe(4401);
    expect(await tab.refusal('whoAmI')).toMatchObject({ status: 401 });
    const again = await signIn(await issuer.connect(tenant.http), visitor);
    expect(await again.tab.on(tenant.id).call('identity')).toMatchObject({ actor });
  });
});

describe('the flow', () => {
  test('only the browser that began can finish, once, at the address of its own connection', async () => {
    const [tenant, other] = [await connected(OPEN_TO_DOMAIN), await connected()];
    issuer.visitor = account();
    const return_to = `/approvals/appr_1?tenant=${tenant.id}#part`;
    const [{ page, cookies }, another] = [
      await begin(tenant.connection, { return_to }),
      await begin(tenant.connection),
    ];
    const callback = await issuer.visit(page);
    for (const foreign of [{}, another.cookies, { paddock_oidc: `${cookies.paddock_oidc.slice(0, -4)}AAAA` }])
      expect((await finish(callback, foreign)).failure).toBe('expired');
    expect((await finish(callback.replace(tenant.id, other.id), cookies)).failure).toBe('expired');

    expect((await finish(callback, cookies)).landing).toBe(stack.gateway.url + return_to);
    expect((await finish(callback, cookies)).failure).toBe('issuer_failed');
  });

  test('a code for another challenge or nonce, and a token under another key, open nothing', async () => {
    const tenant = await connected(OPEN_TO_DOMAIN);
    issuer.visitor = account();
    for (const parameter of ['code_challenge', 'nonce']) {
      const { page, cookies } = await begin(tenant.connection);
      page.searchParams.set(parameter, 'A'.repeat(43));
      await finish(await issuer.visit(page), cookies);
    }
    const { kty, n, e } = newKey();
    issuer.overrides.set('/jwks', JSON.stringify({ keys: [{ kty, n, e, kid: 'only' }] }));
    await signIn(tenant.connection, account());
    expect((await trail(tenant, /sign_in_failed|joined/)).map(({ details }) => details.message)).toEqual(
      [/invalid_grant/, /nonce/, /signature/].map((reason) => expect.stringMatching(reason)),
    );
  });

  test('a sign-in can only begin on our own page, and only return to one', async () => {
    const connection_id = (await connected()).connection.id;
    for (const return_to of [
      'https://other.example',
      '//other.example',
      '/\\other.example',
      '@other.example',
      '/\t/x',
    ]) {
      const { message } = await stranger().refusal('startOidc', { body: { connection_id, return_to } });
      expect(message).toMatch(/^return_to: must be a path/);
    }
    for (const origin of ['https://other.example', stack.gateway.url.replace('127.0.0.1', 'localhost')]) {
      const { code } = await stranger().refusal('startOidc', { body: { connection_id }, headers: { origin } });
      expect(code).toBe('origin_refused');
    }
  });

  test('cancelling returns to the page with a reason, and a sign-in ends the one that it replaces', async () => {
    const tenant = await connected(OPEN_TO_DOMAIN);
    const member = await addMember(tenant, 'viewer');
    const cancelled = await signIn(tenant.connection, null, { return_to: '/usage?a=1' }, member);
    expect(cancelled.landing).toBe(`${stack.gateway.url}/usage?a=1&oidc_error=denied`);
    expect(await tenantsOf(member)).toEqual([tenant.id]);
    await signIn(tenant.connection, account(), {}, member);
    expect(await member.refusal('whoAmI')).toMatchObject({ status: 401 });
  });
});

describe('who gets in', () => {
  test('an invitation admits its own verified email, and after that the subject counts and not the email', async () => {
    const [tenant, visitor] = [await connected(), account({ name: 'A viewer' })];
    const { connection } = tenant;
    const invited = { invitation_token: await invite(tenant, visitor.email) };
    expect((await signIn(connection, visitor)).failure).toBe('not_a_member');
    expect((await signIn(connection, { ...visitor, email_verified: false }, invited)).failure).toBe('email_unverified');
    expect((await signIn(connection, account(), invited)).landing).toBe(
      `${stack.gateway.url}/invite?oidc_error=wrong_email#${invited.invitation_token}`,
    );
    const { tab } = await signIn(connection, visitor, invited);
    const { memberships, oidc } = await tab.call('whoAmI');
    expect([oidc, memberships]).toMatchObject(['tenant', [{ member: { name: 'A viewer', role: 'viewer' } }]]);
    const change = { body: { current_password: PASSWORD, new_password: PASSWORD } };
    expect((await tab.refusal('changePassword', change)).message).toMatch(/single sign-on/);

    const renamed = { ...visitor, email: newEmail() };
    expect((await (await signIn(connection, renamed)).tab.call('whoAmI')).memberships).toEqual(memberships);
    expect((await join(tenant, connection, renamed)).failure).toBe('already_member');
    expect((await signIn(connection, account({ email: visitor.email }))).failure).toBe('already_member');
    expect((await signIn(connection, { ...visitor, email_verified: undefined })).failure).toBe('email_unverified');
  });

  test('a domain admits exactly its verified emails, while it is turned on', async () => {
    const tenant = await connected({ auto_join: { domains: ['Work.example'], role: 'approver' } });
    const failure = async (claims) => (await signIn(tenant.connection, account(claims))).failure;
    expect(await failure({ email: 'First@WORK.example' })).toBeNull();
    for (const email of ['a@network.example', 'a@sub.work.example', 'a@work.example.com'])
      expect(await failure({ email })).toBe('not_a_member');
    for (const claims of [{ email: 'a@work.example', email_verified: false }, { email: 'a@wor\u212A.example' }])
      expect(await failure(claims)).toBe('email_unverified');
    await tenant.http.call('updateOidcConnection', { params: { id: tenant.connection.id }, body: { auto_join: null } });
    expect(await failure({ email: 'a@work.example' })).toBe('not_a_member');
    expect((await tenant.http.call('listMembers')).data).toMatchObject([
      { email: 'first@work.example', role: 'approver' },
    ]);
  });

  test("Entra ID's xms_edov stands in for email_verified, but does not overrule it", async () => {
    const { connection } = await connected(OPEN_TO_DOMAIN);
    const failure = async (claims) => (await signIn(connection, account(claims))).failure;
    expect(await failure({ email_verified: undefined, xms_edov: true })).toBeNull();
    expect(await failure({ email_verified: undefined, xms_edov: false })).toBe('email_unverified');
    expect(await failure({ email_verified: false, xms_edov: true })).toBe('email_unverified');
  });

  test('a removed member does not come back by their domain, and their connection cannot lock every admin out', async () => {
    const tenant = await newTenant();
    const founder = await addMember(tenant, 'admin');
    const connection = await issuer.connect(founder, OPEN_TO_DOMAIN);
    const [leaver, heir] = [account(), account()];
    for (const visitor of [leaver, heir]) await signIn(connection, visitor);
    const [second, first] = (await founder.call('listMembers')).data;
    await founder.call('removeMember', { params: { id: first.id } });
    expect((await signIn(connection, leaver)).failure).toBe('not_a_member');

    await founder.call('updateMember', { params: { id: second.id }, body: { role: 'admin' } });
    const params = { id: founder.id };
    expect((await tenant.http.refusal('removeMember', { params })).message).toMatch(/^Every other admin signs in/);
    await tenant.http.call('removeMember', { params, query: { keep: connection.id } });
    expect((await signIn(connection, heir)).failure).toBeNull();
  });

  test('an email does not open a member who has a password, but a reset link moves them to single sign-on', async () => {
    const tenant = await connected(OPEN_TO_DOMAIN);
    const { id, email } = await addMember(tenant, 'admin');
    const visitor = account({ email });
    expect((await signIn(tenant.connection, visitor)).failure).toBe('already_member');
    const invitation_token = tokenOf(await tenant.http.call('resetMemberPassword', { params: { id } }));
    const { tab } = await signIn(tenant.connection, visitor, { invitation_token });
    expect(await tab.on(tenant.id).call('identity')).toMatchObject({ actor: { id }, role: 'admin' });
    expect(await stranger().refusal('signIn', { body: { email, password: PASSWORD } })).toMatchObject({ status: 401 });
  });

  test("a tenant's issuer opens no other tenant, even with the same issuer, subject and email", async () => {
    const [mine, theirs, third] = [await connected(OPEN_TO_DOMAIN), await connected(OPEN_TO_DOMAIN), await newTenant()];
    const visitor = account();
    await signIn(theirs.connection, visitor);
    const { tab } = await signIn(mine.connection, visitor);
    expect(await tenantsOf(tab)).toEqual([mine.id]);
    expect(await tab.on(theirs.id).refusal('identity')).toMatchObject({ code: 'not_a_member' });

    const token = await invite(third, visitor.email);
    expect(await tab.refusal('acceptInvitation', { body: { token } })).toMatchObject({ code: 'forbidden' });
    const body = { connection_id: mine.connection.id, invitation_token: token };
    expect(await stranger().refusal('startOidc', { body })).toMatchObject({ code: 'forbidden' });
  });

  test("the installation's issuer opens each tenant that invites, and pages learn only the names that apply", async () => {
    const quotas = JSON.stringify({ private_hosts: [issuer.host] });
    await stack.sql("UPDATE tenants SET quotas = $1 WHERE id = 'operator'", [quotas]);
    const body = { ...(await issuer.register(stack.operator)), name: 'Everyone' };
    const open = await stack.operator.refusal('createOidcConnection', { body: { ...body, ...OPEN_TO_DOMAIN } });
    expect(open.message).toMatch(/^auto_join: needs a tenant/);
    const shared = await stack.operator.call('createOidcConnection', { body });
    const [first, second, visitor] = [await connected(OPEN_TO_DOMAIN), await newTenant(), account()];

    const { tab } = await join(first, shared, visitor);
    await tab.call('acceptInvitation', { body: { token: await invite(second, visitor.email) } });
    expect(await tenantsOf((await signIn(shared, visitor)).tab)).toEqual([first.id, second.id]);
    expect((await signIn(first.connection, visitor)).failure).toBe('already_member');
    expect(await first.http.refusal('deleteOidcConnection', { params: { id: shared.id } })).toMatchObject({
      status: 404,
    });

    const offered = async (query) => (await stranger().call('listOidcChoices', { query })).data;
    const everyone = { id: shared.id, name: 'Everyone' };
    expect(await offered({ tenant_id: first.id })).toEqual([{ id: first.connection.id, name: 'Example ID' }, everyone]);
    for (const query of [{}, { tenant_id: second.id }, { tenant_id: 'unknown' }])
      expect(await offered(query)).toEqual([everyone]);
  });
});

test('a chunked body that is too large for a public route is told that limit', async () => {
  const sending = request(`${stack.gateway.url}/v1/auth/oidc/start`, { method: 'POST' });
  sending.write(' '.repeat(20_000));
  const [response] = await once(sending, 'response');
  expect((await json(response)).error.message).toMatch(/^body: may have 16384 bytes/);
  sending.destroy();
});

test("OpenAPI gives a person's routes the cookie, and no Idempotency-Key", async () => {
  const { paths, components } = await (await fetch(`${stack.gateway.url}/openapi.json`)).json();
  const { security, parameters } = paths['/v1/auth/sign_out'].post;
  expect([security, parameters.map(({ name }) => name)]).toEqual([[{ cookie: [] }], ['x-csrf-token']]);
  expect(components.securitySchemes.cookie).toMatchObject({ in: 'cookie', name: 'paddock_login' });
});
