import { once } from 'node:events';
import { get } from 'node:http';
import { addMember, eventually, Http, newEmail, PASSWORD, Tab } from '#testing';
import { invite, openSocket, signIn, tenantsOf, trail } from './members.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack({ settings: { PADDOCK_TRUSTED_PROXIES: '127.0.0.1' } });
const newTenant = () => stack.tenant({ provider: null });
const newTab = () => new Tab(stack.gateway.url);
const attempt = (email, password, address = '192.0.2.1') => ({
  body: { email, password },
  headers: { 'x-forwarded-for': address },
});
const statusesOf = async (replies) =>
  (await Promise.all(replies)).map(({ status }) => status).toSorted((a, b) => a - b);
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Uses up every throttle that `spend` counts against, as minutes of guessing would. */
async function exhaust(spend) {
  await stack.sql('DELETE FROM throttles');
  await spend();
  await stack.sql("UPDATE throttles SET clear_at = now() + interval '1 hour'");
}

afterEach(() => stack.sql('DELETE FROM throttles'));

describe('other sites', () => {
  test('cannot sign a browser in, use its cookie or open its socket', async () => {
    const tenant = await newTenant();
    const member = await addMember(tenant, 'admin');
    const { port } = new URL(member.url);
    const token = await invite(tenant, newEmail());
    const requests = {
      signIn: { email: member.email, password: PASSWORD },
      acceptInvitation: { token, password: PASSWORD },
      createApiKey: { name: 'Forged', role: 'admin' },
      signOut: undefined,
    };
    for (const origin of ['', 'null', `http://rebound.example:${port}`, 'http://localhost:1']) {
      for (const [name, body] of Object.entries(requests))
        expect((await member.refusal(name, { body, headers: { origin } })).code).toBe('origin_refused');
      await expect(openSocket(member, { ...member.headers, origin })).rejects.toThrow('403');
    }
    const rebound = { ...member.headers, host: `rebound.example:${port}`, origin: `http://rebound.example:${port}` };
    const [response] = await once(get(`${member.url}/v1/me`, { headers: rebound }), 'response');
    expect(response.resume().statusCode).toBe(403);
    const asScript = { headers: { origin: '', 'sec-fetch-site': 'same-site' } };
    expect((await member.refusal('identity', asScript)).code).toBe('origin_refused');

    const ofAnotherLogin = (await signIn(member, member.email)).headers['x-csrf-token'];
    for (const csrf of ['', ofAnotherLogin]) {
      const sent = { params: { id: member.id }, headers: { 'x-csrf-token': csrf } };
      for (const name of ['removeMember', 'createSocketTicket', 'signOut'])
        expect((await member.refusal(name, sent)).code).toBe('csrf_refused');
    }
  });

  test('localhost and 127.0.0.1 both work, and a download needs no header', async () => {
    const tenant = await newTenant();
    const member = await addMember(tenant, 'viewer');
    const { cookie } = member.headers;
    for (const origin of [member.url, member.url.replace('127.0.0.1', 'localhost')]) {
      await member.call('createSocketTicket', { headers: { origin } });
      (await openSocket(member, { cookie, origin }, `?tenant_id=${tenant.id}`)).close();
    }
    const link = { query: { tenant_id: tenant.id }, headers: { cookie } };
    expect((await new Http(member.url, null).call('identity', link)).actor.id).toBe(member.id);
    expect((await tenant.http.refusal('whoAmI')).code).toBe('forbidden');
  });

  test('behind https only the public address is an origin, and the cookie is bound to it', async () => {
    const origin = 'https://paddock.example';
    const gateway = await stack.add('gateway', { PADDOCK_PUBLIC_URL: `${origin}/` });
    const { email } = await addMember(await newTenant(), 'viewer');
    const [tab, body] = [new Tab(gateway.url), { email, password: PASSWORD }];
    expect((await tab.refusal('signIn', { body })).message).toContain(`must be ${origin}`);
    const [secure] = (await tab.fetch('signIn', { body, headers: { origin } })).headers.getSetCookie();
    expect(secure).toMatch(/^__Host-paddock_login=\w+; Max-Age=\d+; Path=\/; HttpOnly; Secure; SameSite=Strict$/);
    expect((await tab.call('whoAmI', { headers: { origin } })).email).toBe(email);
    const [plain] = (await newTab().fetch('signIn', { body })).headers.getSetCookie();
    expect(plain).toMatch(/^paddock_login=\w+; Max-Age=\d+; Path=\/; HttpOnly; SameSite=Strict$/);
    await gateway.kill();
  });
});

describe('guessing', () => {
  test("a wrong password and an unknown email get one answer, and only the member's tenant hears of it", async () => {
    const [tenant, other] = await Promise.all([newTenant(), newTenant()]);
    const { id, email } = await addMember(tenant, 'viewer', { password: 'cr\u00e8me fra\u00eeche' });
    const [wrong, unknown] = await Promise.all(
      [email, newEmail()].map((tried) => newTab().refusal('signIn', attempt(tried, 'not the one'))),
    );
    expect([unknown.status, unknown.message]).toEqual([401, wrong.message]);
    await newTab().call('signIn', attempt(email.toUpperCase(), 'cre\u0300me frai\u0302che', '192.0.2.7'));

    await eventually(async () => (await trail(tenant, /sign_in_failed/)).length > 0);
    expect(await trail(tenant, /sign_in_failed/)).toMatchObject([{ target_id: id }]);
    expect((await trail(tenant, /signed_in/)).at(-1).details).toEqual({ address: '192.0.2.7' });
    expect(await trail(other, /^member/)).toEqual([]);
  });

  test('a flood over two gateways gets ten tries, and locks out only its own address, for a minute', async () => {
    const gateway = await stack.add('gateway');
    const { email } = await addMember(await newTenant(), 'viewer');
    const urls = [stack.gateway.url, gateway.url];
    const flood = times(14, (n) =>
      new Tab(urls[n % 2]).fetch('signIn', attempt(email, `guess ${n}`, `2001:db8::${n}`)),
    );
    expect(await statusesOf(flood)).toEqual([...times(10, () => 401), ...times(4, () => 429)]);

    await newTab().call('signIn', attempt(email, PASSWORD, '192.0.2.9'));
    const right = attempt(email, PASSWORD, '2001:db8::ffff');
    const { code, details, headers } = await newTab().refusal('signIn', right);
    expect([code, headers.get('retry-after')]).toEqual(['rate_limited', String(details.retry_after_seconds)]);
    expect(details.retry_after_seconds).toBeLessThanOrEqual(60);
    await stack.sql("UPDATE throttles SET clear_at = clear_at - $1 * interval '1 s'", [details.retry_after_seconds]);
    await newTab().call('signIn', right);
    await gateway.kill();
  });

  test("when an email's tries are gone, only a browser that the person has used still gets in", async () => {
    const [home, hostile] = await Promise.all([newTenant(), newTenant()]);
    const person = await addMember(home, 'viewer');
    const { email } = person;
    const squatter = await addMember(hostile, 'viewer', { email, password: 'something else entirely' });
    await person.call('signOut');
    await exhaust(() => newTab().refusal('signIn', attempt(email, 'a guess')));

    const right = attempt(email, PASSWORD, '192.0.2.50');
    expect((await newTab().refusal('signIn', right)).status).toBe(429);
    const forged = { ...right, headers: { cookie: 'paddock_browser=forged' } };
    expect((await newTab().refusal('signIn', forged)).status).toBe(429);
    expect((await squatter.refusal('signIn', right)).status).toBe(401);
    await person.call('signIn', right);
    expect(await tenantsOf(person)).toEqual([home.id]);
  });

  test('choosing passwords is no way around the throttle, and cannot keep a person out of another tenant', async () => {
    const [home, hostile] = await Promise.all([newTenant(), newTenant()]);
    const change = { body: { current_password: PASSWORD, new_password: PASSWORD } };
    const email = newEmail();
    let squatter;
    await exhaust(async () => {
      squatter = await addMember(hostile, 'admin', { email });
      await squatter.call('changePassword', change);
    });
    const { url } = await squatter.call('resetMemberPassword', { params: { id: squatter.id } });
    const body = { token: url.split('#')[1], password: 'another guess at it' };
    expect((await newTab().refusal('acceptInvitation', { body })).status).toBe(429);
    expect((await squatter.refusal('changePassword', change)).status).toBe(429);
    expect(await tenantsOf(await addMember(home, 'viewer', { email, password: 'their very own one' }))).toEqual([
      home.id,
    ]);
  });
});
