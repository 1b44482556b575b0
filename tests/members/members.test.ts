import { once } from 'node:events';
import { request } from 'node:http';
import pino from 'pino';
import { readSettings } from '#settings';
import { Store } from '#store';
import { addMember, Http, newEmail, PASSWORD, sseFrames, Tab, tokenOf } from '#testing';
import { invite, openSocket, signIn, tenantsOf, trail } from './members.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const newTenant = () => stack.tenant({ provider: null });
const newTab = (tenant) => new Tab(stack.gateway.url, tenant?.id);
const accepting = (token, password = PASSWORD) => ({ body: { token, password } });
const previewCode = async (token) => (await newTab().refusal('inspectInvitation', { body: { token } })).code;
const OTHER_PASSWORD = 'something else entirely';

describe('invitations', () => {
  test("a new tenant's link makes its first admin, and no secret is stored", async () => {
    const body = { name: 'Stables', admin_email: ' First@Example.com ' };
    const tenant = await stack.operator.call('createTenant', { body });
    expect(tenant.admin_invitation.url).toMatch(new RegExp(`^${stack.gateway.url}/invite#\\w+$`));
    const token = tokenOf(tenant.admin_invitation);
    const tab = newTab(tenant);
    expect(await tab.call('inspectInvitation', { body: { token } })).toMatchObject({
      purpose: 'join',
      email: 'first@example.com',
      role: 'admin',
      tenant: { id: tenant.id, name: 'Stables' },
    });
    const { memberships } = await tab.call('acceptInvitation', { body: { token, password: PASSWORD, name: 'First' } });
    const { id } = memberships[0].member;
    expect(await tab.call('identity')).toMatchObject({ actor: { type: 'member', id, name: 'First' }, role: 'admin' });
    expect((await tab.call('listMembers')).data).toMatchObject([{ id, email: 'first@example.com' }]);
    expect((await tab.call('listInvitations')).data).toEqual([]);

    const open = tokenOf(await tab.call('inviteMember', { body: { email: newEmail(), role: 'viewer' } }));
    const tables = ['people', 'logins', 'invitations', 'audit_entries'];
    const rows = JSON.stringify(await Promise.all(tables.map((table) => stack.sql(`SELECT * FROM ${table}`))));
    for (const secret of [open, PASSWORD, /pdl_\w+/.exec(tab.headers.cookie)[0]]) expect(rows).not.toContain(secret);
  });

  test('a link works once, however many race for it', async () => {
    const tenant = await newTenant();
    const token = await invite(tenant, newEmail());
    const racing = [1, 2, 3].map((n) => newTab().fetch('acceptInvitation', accepting(token, `${PASSWORD} ${n}`)));
    expect((await Promise.all(racing)).map(({ status }) => status).toSorted((a, b) => a - b)).toEqual([200, 404, 404]);
    expect((await tenant.http.call('listMembers')).data).toHaveLength(1);
  });

  test('a link that expired, was replaced or was withdrawn does not work', async () => {
    const tenant = await newTenant();
    const body = { email: newEmail(), role: 'viewer' };
    const first = await tenant.http.call('inviteMember', { body });
    const second = await tenant.http.call('inviteMember', { body });
    expect(await previewCode(tokenOf(first))).toBe('not_found');

    const params = { id: second.id };
    await stack.sql("UPDATE invitations SET expires_at = now() - interval '1 s' WHERE id = $1", [second.id]);
    expect(await newTab().refusal('acceptInvitation', accepting(tokenOf(second)))).toMatchObject({ status: 404 });
    expect((await tenant.http.call('listInvitations')).data).toMatchObject([{ id: second.id, status: 'expired' }]);

    const token = tokenOf(await tenant.http.call('reissueInvitation', { params }));
    expect(await previewCode(tokenOf(second))).toBe('not_found');
    expect(await newTab().call('inspectInvitation', { body: { token } })).toMatchObject({ email: body.email });
    await tenant.http.call('withdrawInvitation', { params });
    expect(await previewCode(token)).toBe('not_found');
    expect((await trail(tenant, /^invitation/)).map(({ action }) => action.slice(11))).toEqual([
      'created',
      'withdrawn',
      'created',
      'reissued',
      'withdrawn',
    ]);
  });

  test('an invalid request names its field and leaves the link unused, and a repeat gets the same link', async () => {
    const tenant = await newTenant();
    const sent = { body: { email: newEmail(), role: 'viewer' }, headers: { 'idempotency-key': 'once' } };
    const invitation = await tenant.http.call('inviteMember', sent);
    expect(await tenant.http.call('inviteMember', sent)).toEqual(invitation);
    const token = tokenOf(invitation);
    const refused = async (fields) =>
      (await newTab().refusal('acceptInvitation', { body: { token, ...fields } })).message;
    expect(await refused({ password: 'short' })).toMatch(/^password: must have 12/);
    expect(await refused({})).toMatch(/^password: is required/);
    expect(await refused({ password: PASSWORD, email: newEmail() })).toMatch(/^email: this invitation is for/);
    expect(await refused({ password: 'x'.repeat(20_000) })).toMatch(/^body: may have 16384 bytes/);
    await newTab().call('acceptInvitation', accepting(token));
    expect(await tenant.http.refusal('inviteMember', { body: sent.body })).toMatchObject({ code: 'already_member' });
  });

  test('a stranger cannot send a large body by leaving its length out', async () => {
    const sending = request(`${stack.gateway.url}/v1/auth/inspect_invitation`, { method: 'POST' });
    sending.write(' '.repeat(20_000));
    const [response] = await once(sending, 'response');
    sending.destroy();
    expect(response.statusCode).toBe(413);
  });

  test("the operator can invite an admin whose email is not known yet, and reset a member's password", async () => {
    const tenant = await newTenant();
    const [params, email, tab] = [{ id: tenant.id }, newEmail(), newTab(tenant)];
    const token = tokenOf(await stack.operator.call('inviteTenantAdmin', { params }));
    expect((await tab.refusal('acceptInvitation', accepting(token))).message).toMatch(/^email: is required/);
    await tab.call('acceptInvitation', { body: { token, email, password: PASSWORD } });
    const { actor, role } = await tab.call('identity');
    expect(role).toBe('admin');
    expect(await stack.operator.call('inviteTenantAdmin', { params, body: { email } })).toMatchObject({
      member_id: actor.id,
    });
  });
});

describe('one person in several tenants', () => {
  test('joins while signed in, with the same password or none, and each tab names its own tenant', async () => {
    const [a, b, c, foreign] = await Promise.all([newTenant(), newTenant(), newTenant(), newTenant()]);
    const person = await addMember(a, 'admin');
    await person.call('acceptInvitation', accepting(await invite(b, person.email, 'viewer')));
    const body = { token: await invite(c, person.email, 'approver') };
    const forged = { body, headers: { 'x-csrf-token': '' } };
    expect((await person.refusal('acceptInvitation', forged)).code).toBe('csrf_refused');
    await person.call('acceptInvitation', { body });
    expect(await tenantsOf(person)).toEqual([a.id, b.id, c.id]);
    const roles = await Promise.all([a, b, c].map(async ({ id }) => (await person.on(id).call('identity')).role));
    expect(roles).toEqual(['admin', 'viewer', 'approver']);
    expect((await person.on(b.id).refusal('listMembers')).code).toBe('forbidden');
    for (const id of [foreign.id, 'operator', 'tenant_none'])
      expect((await person.on(id).refusal('identity')).code).toBe('not_a_member');

    const unnamed = person.on('');
    expect((await unnamed.call('identity', { query: { tenant_id: b.id } })).tenant.id).toBe(b.id);
    expect((await unnamed.refusal('identity', { query: { tenant_id: '\0' } })).code).toBe('not_a_member');
    const posting = await unnamed.refusal('createSocketTicket', { query: { tenant_id: b.id } });
    expect(posting.message).toMatch(/^paddock-tenant: is required/);
    const someoneElses = { body: { token: await invite(foreign, newEmail()) } };
    expect((await person.refusal('acceptInvitation', someoneElses)).message).toMatch(/^password: is required/);
  });

  test("choosing another member's password opens nothing of theirs, and trying it counts as a guess", async () => {
    const [home, hostile, other] = await Promise.all([newTenant(), newTenant(), newTenant()]);
    const { email } = await addMember(home, 'admin');
    const guesser = await addMember(hostile, 'admin', { email });
    expect(await tenantsOf(guesser)).toEqual([hostile.id]);
    const changer = await addMember(other, 'admin', { email, password: OTHER_PASSWORD });
    await changer.call('changePassword', { body: { current_password: OTHER_PASSWORD, new_password: PASSWORD } });
    expect(await tenantsOf(changer)).toEqual([other.id]);

    expect(await tenantsOf(await signIn(home.http, email))).toEqual([home.id, hostile.id, other.id]);
    expect((await guesser.refusal('whoAmI')).status).toBe(401);

    const second = await addMember(hostile, 'viewer');
    const counted = "SELECT FROM throttles WHERE clear_at > now() + interval '20 s'";
    await stack.sql('DELETE FROM throttles');
    await signIn(home.http, second.email);
    expect(await stack.sql(counted)).toHaveLength(1);
    await stack.sql('DELETE FROM throttles');
    await signIn(home.http, second.email);
    expect(await stack.sql(counted)).toEqual([]);
  });

  test("an admin who accepts a link to someone's email, before or after them, neither gains nor blocks anything", async () => {
    const [early, home, late] = await Promise.all([newTenant(), newTenant(), newTenant()]);
    const email = newEmail();
    const squatter = await addMember(early, 'admin', { email, password: OTHER_PASSWORD });
    await addMember(home, 'admin', { email });
    await addMember(late, 'admin', { email, password: OTHER_PASSWORD });
    await squatter.call('changePassword', { body: { current_password: OTHER_PASSWORD, new_password: 'x'.repeat(12) } });
    expect(await tenantsOf(squatter)).toEqual([early.id]);
    expect(await tenantsOf(await signIn(home.http, email))).toEqual([home.id]);
  });

  test('a reset opens only the tenant that issued it, and choosing one password again reunites them', async () => {
    const [a, b] = await Promise.all([newTenant(), newTenant()]);
    const person = await addMember(a, 'developer');
    await person.call('acceptInvitation', { body: { token: await invite(b, person.email, 'admin') } });
    const socket = await openSocket(person, person.headers);
    const token = tokenOf(await a.http.call('resetMemberPassword', { params: { id: person.id } }));
    const holder = newTab(a);
    expect((await holder.call('inspectInvitation', { body: { token } })).purpose).toBe('reset_password');
    await holder.call('acceptInvitation', accepting(token, OTHER_PASSWORD));

    expect(await holder.call('identity')).toMatchObject({ actor: { id: person.id }, role: 'developer' });
    expect([await tenantsOf(holder), await tenantsOf(person)]).toEqual([[a.id], [b.id]]);
    expect(await socket.closed).toBe(4401);

    await holder.call('changePassword', { body: { current_password: OTHER_PASSWORD, new_password: PASSWORD } });
    expect(await tenantsOf(await signIn(holder, person.email))).toEqual([a.id, b.id]);
  });
});

describe('the end of access', () => {
  test('removal closes streams on every gateway, voids links and tickets, and revokes the keys', async () => {
    const [tenant, elsewhere, gateway] = await Promise.all([stack.tenant(), newTenant(), stack.add('gateway')]);
    const member = await addMember(tenant, 'admin');
    await member.call('acceptInvitation', { body: { token: await invite(elsewhere, member.email) } });
    const key = await member.call('createApiKey', { body: { name: 'Mine', role: 'admin' } });
    const withKey = new Http(member.url, key.key);
    const grandchild = await withKey.call('createApiKey', { body: { name: 'Made with mine', role: 'viewer' } });
    const backDoors = await Promise.all([member, withKey].map((http) => invite({ http }, newEmail(), 'admin')));
    const newTicket = async () => `?ticket=${(await member.call('createSocketTicket')).ticket}`;
    const far = member.at(gateway.url);
    const sockets = [await openSocket(far, far.headers), await openSocket(member, {}, await newTicket())];
    const spared = await openSocket(far, far.on(elsewhere.id).headers);
    const unused = await newTicket();
    const stream = await far.fetch('streamEvents', { params: (await tenant.session()).params });

    const { stopped, api_keys } = await tenant.http.call('removeMember', { params: { id: member.id } });
    expect([stopped.slice(0, 2).map(({ id }) => id), api_keys]).toEqual([[key.id, grandchild.id], []]);
    expect(await Promise.all(sockets.map(({ closed }) => closed))).toEqual([4401, 4401]);
    for await (const frame of sseFrames(stream)) expect(frame.event).toBe('ping');
    await expect(openSocket(member, {}, unused)).rejects.toThrow('401');
    expect((await member.refusal('identity')).code).toBe('not_a_member');
    expect(await Promise.all(backDoors.map(previewCode))).toEqual(['not_found', 'not_found']);
    expect(await spared.ask('ping', {})).toMatchObject({ event: 'ack' });
    spared.close();
    await gateway.kill();
  });

  test('a request whose body was held back until after the removal is refused', async () => {
    const tenant = await newTenant();
    const member = await addMember(tenant, 'admin');
    const held = request(`${member.url}/v1/api_keys`, { method: 'POST', headers: member.headers });
    const answered = once(held, 'response');
    await new Promise((resolve) => held.write('{"name": "Late",', resolve));
    await member.call('identity');
    await tenant.http.call('removeMember', { params: { id: member.id } });
    held.end('"role": "admin"}');
    expect((await answered)[0].resume().statusCode).toBe(401);
  });

  test('signing out ends that browser, and a new password ends every other cookie', async () => {
    const tenant = await newTenant();
    const first = await addMember(tenant, 'viewer');
    const [second, third] = await Promise.all([1, 2].map(async () => (await signIn(first, first.email)).on(tenant.id)));
    const [copyOfFirst, copyOfThird] = [first.headers, third.headers];
    const sockets = await Promise.all([first, second].map((tab) => openSocket(tab, tab.headers)));
    await first.call('signOut');
    expect(await sockets[0].closed).toBe(4401);
    expect((await first.refusal('identity', { headers: copyOfFirst })).status).toBe(401);

    const wrong = { current_password: 'not the one', new_password: OTHER_PASSWORD };
    expect((await third.refusal('changePassword', { body: wrong })).code).toBe('wrong_password');
    expect(await sockets[1].ask('ping', {})).toMatchObject({ event: 'ack' });
    await third.call('changePassword', { body: { ...wrong, current_password: PASSWORD } });
    expect(await sockets[1].closed).toBe(4401);
    expect((await third.refusal('identity', { headers: copyOfThird })).status).toBe(401);
    expect((await third.call('identity')).actor.id).toBe(first.id);
    await expect(signIn(first, first.email)).rejects.toThrow('401');

    await tenant.http.call('updateMember', { params: { id: first.id }, body: { role: 'developer' } });
    await tenant.http.call('removeMember', { params: { id: first.id } });
    await expect(signIn(first, first.email, OTHER_PASSWORD)).rejects.toThrow('401');
    const entries = await trail(tenant, /^member\.(?!sign_in_failed)/);
    expect(entries.map(({ action }) => action.slice(7)).join(' ')).toBe(
      'joined signed_in signed_in signed_in signed_out password_changed signed_in updated removed',
    );
    expect(new Set(entries.map(({ target_id }) => target_id))).toEqual(new Set([first.id]));
  });

  test('a login expires; what is left of it and of a removed person is swept, and nothing else', async () => {
    const tenant = await newTenant();
    const [expired, removed, active] = await Promise.all([1, 2, 3].map(() => addMember(tenant, 'viewer')));
    const ofPerson = 'person_id IN (SELECT id FROM people WHERE email = $1)';
    await stack.sql(`UPDATE logins SET expires_at = now() WHERE ${ofPerson}`, [expired.email]);
    expect((await expired.refusal('whoAmI')).status).toBe(401);
    await tenant.http.call('removeMember', { params: { id: removed.id } });

    const store = await Store.open(readSettings(stack.environment), pino({ level: 'silent' }));
    await store.people.deleteExpired().finally(() => store.close());
    expect(await stack.sql(`SELECT FROM logins WHERE ${ofPerson}`, [expired.email])).toEqual([]);
    expect(await stack.sql('SELECT FROM people WHERE email = $1', [removed.email])).toEqual([]);
    expect(await tenantsOf(active)).toEqual([tenant.id]);
  });

  test('revoking a key voids the invitations that it made', async () => {
    const tenant = await newTenant();
    const http = await tenant.withRole('admin');
    const token = await invite({ http }, newEmail(), 'admin');
    await tenant.http.call('deleteApiKey', { params: { id: http.id } });
    expect(await previewCode(token)).toBe('not_found');
  });

  test('a tenant keeps an admin, also when two step down at once', async () => {
    const tenant = await newTenant();
    const key = { params: { id: (await tenant.http.call('identity')).actor.id } };
    expect((await tenant.http.refusal('deleteApiKey', key)).code).toBe('last_admin');

    const admins = await Promise.all([1, 2].map(() => addMember(tenant, 'admin')));
    const replies = await Promise.all(
      admins.map((admin) => admin.fetch('updateMember', { params: { id: admin.id }, body: { role: 'viewer' } })),
    );
    expect(replies.map(({ status }) => status).toSorted((a, b) => a - b)).toEqual([200, 409]);
    const last = admins[replies.findIndex(({ ok }) => !ok)];
    expect((await last.refusal('removeMember', { params: { id: last.id } })).code).toBe('last_admin');
    await last.call('deleteApiKey', key);
  });
});
