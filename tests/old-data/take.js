// `npm run snapshot:data` fills a new installation through its API, and backs it up into this release's folder.
// Every secret in it is a dummy. It runs under Jest, for the fixtures' sake.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { addMember, bash, calls, eventually, PASSWORD, says, Tab, thinks } from '#testing';
import { contentsOf, followManual } from '../install/backup.fixture.ts';
import { enrol, shellOn, useDevices } from '../devices/devices.fixture.ts';
import { furnish } from '../files/files.fixture.ts';
import { useIssuer } from '../members/issuer.fixture.ts';
import { background } from '../jobs/jobs.fixture.ts';
import { makeRecords } from '../memory/memory.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';
import { oauthFor, vaultWith } from '../vaults/vaults.fixture.ts';

const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
const folder = fileURLToPath(new URL(version, import.meta.url));

// The snapshot must hold the password hashes that a real server makes.
const stack = useStack({
  cheapPasswords: false,
  settings: { PADDOCK_SECRET_KEY: 'a-dummy-secret-key-that-protects-nothing' },
});
const issuer = useIssuer();
const devices = useDevices();

const POLICY = {
  default: 'allow',
  rules: [
    { name: 'publishing', decision: 'ask', command: 'cp' },
    { name: 'moving', decision: 'ask', command: 'mv' },
    { name: 'no-removal', decision: 'deny', command: 'rm' },
  ],
};
const ORDERS = { type: 'custom', name: 'look_up', description: 'Finds an order.', input_schema: { type: 'object' } };

/** A finished turn with reasoning, files, a grant, both kinds of refusal, a job, a child and an output. */
async function busySession(tenant, fields) {
  const agent = await tenant.agent({ paddock: { tools: ['delegate', 'jobs'] } });
  await tenant.http.call('updateAgent', { params: { id: agent }, body: { version: 1, system: 'Be brief.' } });
  const session = await tenant.session({ agent, title: 'Žluťoučký kůň 🐎', metadata: { ticket: '7' }, ...fields });
  const stored = await furnish(tenant.http, session.id);
  stack.model.script(
    [thinks('First the notes.'), says('Starting.'), calls('write', { file_path: 'notes.txt', content: 'one\n' })],
    [bash('mv notes.txt kept.txt'), bash('cp kept.txt copy.txt'), bash('rm kept.txt')],
    bash('echo report > /mnt/session/outputs/report.txt'),
    calls('delegate', { task: 'Say hello.' }),
    says('Hello from the child.'),
    background('echo from a job'),
  );
  await session.send('Do a bit of everything.');
  await session.decide(await session.approval(), 'allow', { scope: 'session' });
  await session.decide(await session.approval(), 'deny');
  await session.next('job.ended');
  return { session, stored };
}

async function compactedSession(tenant) {
  const provider = stack.model.provider('openai');
  const small = { ...provider, models: [{ ...provider.models[0], id: 'small', context_window: 8000 }] };
  await tenant.http.call('createProvider', { body: small });
  let steps = 0;
  stack.model.respond(({ system }) => {
    if (system.includes('You summarise')) return says('SUMMARY: counting.');
    return ++steps <= 5 ? bash(`cd /tmp; seq ${steps}000 ${steps}999`) : says('Counted.');
  });
  const session = await tenant.start('Count.', { agent: await tenant.agent({ model: 'openai/small' }) });
  await session.next('agent.thread_context_compacted');
  await session.ended();
  return session;
}

/** What is in the database only for a while, in a tenant of its own: nobody expects it to stay as it is. */
async function leaveThingsUnderWay() {
  const tenant = await stack.tenant({ name: 'Under way' });
  const { http } = tenant;
  const device = await devices.play(http.url, (await enrol(http, 'laptop')).credential);
  stack.model.script(shellOn('laptop', 'true'));
  await http.call('createRun', { body: { goal: 'Use my laptop.', max_steps: 1 } });
  await device.next();
  await http.call('inviteMember', { body: { email: 'invited@example.com', role: 'viewer' } });
  await http.call('createSocketTicket');
  await new Tab(http.url).refusal('signIn', { body: { email: 'nobody@example.com', password: PASSWORD } });
  stack.model.script(bash('touch doomed'));
  const doomed = await tenant.start('Make a file.');
  await doomed.ended();
  await settled();
  await stack.worker.kill();
  await http.call('deleteSession', { params: doomed.params });
}

const settled = () =>
  eventually(async () => (await stack.sql('SELECT FROM sessions WHERE lease_owner IS NOT NULL')).length === 0);

/** Replies that do not depend on the day on which they are asked for. */
async function readAll({ id: tenantId, http }, { records, stored, vault }) {
  const reads = [];
  const read = async (name, sent = {}) => {
    const reply = await http.call(name, sent);
    reads.push({ name, sent, reply });
    return reply.data;
  };
  const lists = `listApprovals listAudit listEnvironments listFiles listFindings listGrants listMembers listMemoryStores
    listPolicyVersions listProviders listSkills listVaults getPolicy getBaseline`;
  for (const name of lists.split(/\s+/)) await read(name);
  for (const { id } of await read('listAgents')) await read('listAgentVersions', { params: { id } });
  for (const { id } of await stack.sql('SELECT id FROM sessions WHERE tenant_id = $1', [tenantId])) {
    for (const name of ['getSession', 'listTurns', 'listJobs', 'listResources']) await read(name, { params: { id } });
    await read('listEvents', { params: { id }, query: { extensions: true, limit: 1000 } });
  }
  for (const name of ['listMemories', 'listMemoryVersions']) await read(name, { params: { id: records.store } });
  await read('searchMemories', { params: { id: records.store }, query: { query: 'text' } });
  await read('listFindingReports', { params: { id: records.finding } });
  await read('listSkillVersions', { params: { id: stored.ids['/v1/skills'] } });
  await read('listCredentials', { params: { id: vault.id } });
  const today = new Date().toISOString().slice(0, 10);
  await read('getUsage', { query: { from: today, to: today } });
  return reads;
}

test('a backup with rows in every table', async () => {
  const done = () => says('Done.');
  stack.model.respond(done);
  await stack.operator.call('putBaseline', {
    body: { default: 'allow', rules: [{ decision: 'deny', command: 'sudo' }] },
  });
  const tenant = await stack.tenant({ name: 'Acme', policy: POLICY, quotas: { private_hosts: [issuer.host] } });
  const { http } = tenant;
  issuer.overrides.set('/hook', '{}');
  await http.call('createWebhook', { body: { url: `${issuer.url}/hook`, enabled_events: ['approval.resolved'] } });
  await http.call('createApiKey', { body: { name: 'CI', role: 'viewer' }, headers: { 'idempotency-key': 'once' } });
  await issuer.connect(http);
  const member = await addMember(tenant, 'approver', { email: 'ada@example.com' });
  const vault = await vaultWith(http);
  await vaultWith(http, oauthFor('https://mcp.example.com'));
  const records = await makeRecords(stack, tenant);
  const repository = { type: 'github_repository', url: `${issuer.url}/a`, authorization_token: 'dummy-token' };
  const archived = await tenant.session({ resources: [repository] });
  await http.call('archiveSession', { params: archived.params });

  const resources = [{ type: 'memory_store', memory_store_id: records.store }];
  const { session: busy, stored } = await busySession(tenant, { vault_ids: [vault.id], resources });
  await eventually(async () => (await http.call('getSession', { params: busy.params })).status === 'idle');
  await settled();

  stack.model.script(bash('mkdir work; cd work; export STAGE=draft; echo written before > draft.txt'));
  stack.model.script(bash('cp draft.txt "$STAGE-published.txt"'));
  const waiting = await tenant.start('Publish the draft.', { agent: await tenant.agent() });
  const approval = await waiting.approval();

  stack.model.script(calls('look_up', {}));
  const asking = await tenant.start('Find my order.', { agent: await tenant.agent({ tools: [ORDERS] }) });
  const { id: customCall } = await asking.next('agent.custom_tool_use');

  const compacted = await compactedSession(tenant);
  stack.model.respond(done);
  // Wherever the backup is opened, its webhook must not reach whatever listens on that port then.
  await stack.operator.call('updateTenant', { params: { id: tenant.id }, body: { quotas: { private_hosts: [] } } });
  await leaveThingsUnderWay();

  const empty = Object.entries(await contentsOf(stack.database.adminUrl)).filter(([, rows]) => rows.length === 0);
  expect(empty).toEqual([]);
  const known = {
    url: http.url,
    key: http.key,
    tenant: tenant.id,
    member: { email: member.email, password: PASSWORD },
    sessions: { waiting: waiting.id, asking: asking.id, compacted: compacted.id },
    approval: approval.id,
    customCall,
    reads: await readAll(tenant, { records, stored, vault }),
  };
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  await followManual('back-up', folder, stack.environment);
  writeFileSync(join(folder, 'known.json.gz'), gzipSync(JSON.stringify(known)));
}, 60_000);
