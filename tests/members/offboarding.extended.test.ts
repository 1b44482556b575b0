import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { addMember, bash, Http, mainOf, newEmail, says } from '#testing';
import { useIssuer } from './issuer.fixture.ts';
import { invite, openSocket, trail } from './members.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const issuer = useIssuer();

const newKey = async (http, role) => {
  const { id, key } = await http.call('createApiKey', { body: { name: `For ${role}s`, role } });
  return Object.assign(new Http(stack.gateway.url, key), { id });
};
const newWebhook = (http) =>
  http.call('createWebhook', { body: { url: `${stack.model.url}/hook`, enabled_events: ['session.budget_reached'] } });
const status = async (http) => (await http.fetch('identity')).status;
const typesOf = (dependents) => dependents.map(({ type }) => type).join(' ');
const idsIn = async ({ http }, list) => (await http.call(list)).data.map(({ id }) => id);

async function asked(tenant) {
  stack.model.script(bash('git status'), says('Done.'));
  await tenant.http.call('createRun', { body: { goal: 'go', wait: true } });
  return { id: (await tenant.http.call('listApprovals', { query: { status: 'pending' } })).data[0].id };
}

test('all that a removed admin made stops, also by way of keys, except what the remover keeps', async () => {
  const quotas = { private_hosts: [issuer.host, '127.0.0.1'] };
  const tenant = await stack.tenant({ policy: { default: 'ask' }, quotas });
  const admin = await addMember(tenant, 'admin');
  const params = { id: admin.id };
  const key = await newKey(admin, 'admin');
  const [grandchild, kept] = [await newKey(key, 'approver'), await newKey(admin, 'viewer')];
  const [, , others] = [await newWebhook(admin), await newWebhook(key), await newWebhook(tenant.http)];
  await issuer.connect(admin);
  await invite({ http: key }, newEmail());
  await key.call('createDevice', { body: { name: 'laptop' } });
  const body = { decision: 'allow', scope: 'session' };
  await grandchild.call('decideApproval', { params: await asked(tenant), body });
  const friend = await addMember({ http: admin, id: tenant.id }, 'viewer');
  const socket = await openSocket(key, {}, `?ticket=${(await key.call('createSocketTicket')).ticket}`);

  const { stops, review } = await tenant.http.call('listMemberDependents', { params });
  expect(typesOf(stops)).toBe('api_key api_key api_key device grant invitation oidc_connection webhook webhook');
  expect(review).toEqual([{ type: 'member', id: friend.id, name: friend.email }]);
  const mistyped = await tenant.http.refusal('removeMember', { params, query: { keep: 'key_none' } });
  expect([mistyped.message, await status(admin)]).toEqual([expect.stringMatching(/^keep: key_none/), 200]);

  const removed = await tenant.http.call('removeMember', { params, query: { keep: kept.id } });
  expect(removed.stopped).toEqual(stops.filter(({ id }) => id !== kept.id));
  expect(removed).toMatchObject({ kept: [{ id: kept.id }], api_keys: [{ id: kept.id }] });
  expect(await Promise.all([key, grandchild, kept, friend].map(status))).toEqual([401, 401, 200, 200]);
  expect(await socket.closed).toBe(4401);
  expect(await idsIn(tenant, 'listWebhooks')).toEqual([others.id]);
  for (const list of ['listOidcConnections', 'listInvitations', 'listGrants'])
    expect(await idsIn(tenant, list)).toEqual([]);
  expect((await tenant.http.call('listDevices')).data.filter((device) => device.status !== 'revoked')).toEqual([]);
  expect(await trail(tenant, /\.(revoked|deleted|withdrawn)$/)).toHaveLength(8);

  expect(await idsIn(tenant, 'listFormerMembers')).toEqual([admin.id]);
  await tenant.http.call('removeMember', { params });
  expect([await status(kept), await idsIn(tenant, 'listFormerMembers')]).toEqual([401, []]);
});

test('a lower role stops what needs the old one, and the command shows it first', async () => {
  const tenant = await stack.tenant({ provider: null, quotas: { private_hosts: ['127.0.0.1'] } });
  const admin = await addMember(tenant, 'admin');
  const [strong, weak] = [await newKey(admin, 'admin'), await newKey(admin, 'developer')];
  const webhook = await newWebhook(admin);
  const env = { PADDOCK_URL: stack.gateway.url, PADDOCK_API_KEY: tenant.http.key };
  const paddock = async (...args) =>
    (await promisify(execFile)(process.execPath, [mainOf('cli'), 'member', ...args], { env })).stdout;

  expect(await paddock('role', admin.email, 'developer', '--dry-run')).toMatch(
    new RegExp(`would stop.*\n.*${strong.id}.*\n.*${webhook.id}.*\n$`),
  );
  await expect(paddock('remove', admin.email)).rejects.toThrow(/--yes/);
  expect(await status(strong)).toBe(200);
  await paddock('role', admin.email, 'developer', '--keep', webhook.id, '--yes');
  expect([await status(strong), await status(weak), await idsIn(tenant, 'listWebhooks')]).toEqual([
    401,
    200,
    [webhook.id],
  ]);
  await paddock('remove', admin.email, '--keep', webhook.id, '--yes');
  expect(await paddock('list')).toMatch(/removed, but/);
  expect(await status(weak)).toBe(401);
});

test('a removal cannot take the last admin key with it', async () => {
  const tenant = await stack.tenant({ provider: null });
  const admin = await addMember(tenant, 'admin');
  const key = await newKey(admin, 'admin');
  await key.call('deleteApiKey', { params: { id: (await tenant.http.call('identity')).actor.id } });
  const params = { id: admin.id };
  expect((await key.refusal('removeMember', { params })).code).toBe('last_admin');
  await key.call('removeMember', { params, query: { keep: key.id } });
  expect((await key.refusal('removeMember', { params })).code).toBe('last_admin');
});

test('keys that are made while their maker is removed do not outlive the removal', async () => {
  const tenant = await stack.tenant({ provider: null });
  const admin = await addMember(tenant, 'admin');
  const making = () => admin.fetch('createApiKey', { body: { name: 'Late', role: 'admin' } });
  const flood = Array.from({ length: 8 }, async () => {
    while ((await making()).ok);
  });
  await making();
  await tenant.http.call('removeMember', { params: { id: admin.id } });
  await Promise.all(flood);
  expect(await idsIn(tenant, 'listApiKeys')).toHaveLength(1);
});
