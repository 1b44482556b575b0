// `npm run snapshot:data` fills a new installation through its API, and backs it up into this release's folder.
// Every secret in it is a dummy. It runs under Jest, for the fixtures' sake.
import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { says, scratchDirectory } from '#testing';
import { storeOf } from '../checkpoints/stored.fixture.ts';
import { useDevices } from '../devices/devices.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';
import { contentsOf, followManual } from '../install/backup.fixture.ts';
import { useIssuer } from '../members/issuer.fixture.ts';
import { makeRecords } from '../memory/memory.fixture.ts';
import { SITES, useSites } from '../network/network.fixture.ts';
import { ASK_WRITES } from '../requests/requests.fixture.ts';
import { configureInstallation, configureTenant, triggeredDeployment } from './fill/configuration.js';
import { busySession, compactedSession, endUser, settled, structuredWork } from './fill/conversations.js';
import { readAll } from './fill/reads.js';
import { crashWithThingsUnderWay } from './fill/under-way.js';
import { heldRequest, unclaimedWork, waitingApproval, waitingCustomCall, waitingQuestion } from './fill/waiting.js';
import { changedSystem, clonedSession, editedSession, preparedEnvironment } from './fill/workspaces.js';

const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
const folder = fileURLToPath(new URL(version, import.meta.url));

// The snapshot must hold the password hashes that a real server makes.
const stack = useStack({
  cheapPasswords: false,
  settings: { PADDOCK_SECRET_KEY: 'a-dummy-secret-key-that-protects-nothing' },
});
const issuer = useIssuer();
const devices = useDevices();
const site = useSites();

const POLICY = {
  default: 'allow',
  rules: [
    { name: 'publishing', decision: 'ask', command: 'cp' },
    { name: 'moving', decision: 'ask', command: 'mv' },
    { name: 'no-removal', decision: 'deny', command: 'rm' },
    ASK_WRITES,
  ],
};

/** Resolves to what the test must know of the tenant. */
async function fillTenant() {
  const tenant = await stack.tenant({ name: 'Acme', policy: POLICY, quotas: { private_hosts: [issuer.host, SITES] } });
  const { http } = tenant;
  const { member, vault } = await configureTenant(stack, tenant, issuer);
  const records = await makeRecords(stack, tenant);
  const repository = { type: 'github_repository', url: `${issuer.url}/a`, authorization_token: 'dummy-token' };
  const archived = await tenant.session({ resources: [repository] });
  await http.call('archiveSession', { params: archived.params });
  const resources = [{ type: 'memory_store', memory_store_id: records.store }];
  const stored = await busySession(stack, tenant, { vault_ids: [vault.id], resources });
  await structuredWork(stack, tenant);

  const waiting = await waitingApproval(stack, tenant);
  const asking = await waitingCustomCall(stack, tenant);
  const known = {
    url: http.url,
    key: http.key,
    tenant: tenant.id,
    member,
    approval: waiting.approval,
    customCall: asking.call,
    question: await waitingQuestion(stack, tenant),
    work: await unclaimedWork(stack, tenant),
    held: await heldRequest(stack, tenant, await site()),
    user: await endUser(stack, tenant),
    deployment: await triggeredDeployment(tenant),
    edited: await editedSession(stack, tenant),
    prepared: await preparedEnvironment(stack, tenant),
    sessions: {
      waiting: waiting.session,
      asking: asking.session,
      cloned: await clonedSession(stack, tenant, site),
      changedSystem: await changedSystem(stack, tenant),
      compacted: (await compactedSession(stack, tenant)).id,
    },
  };

  // Wherever the backup is opened, its webhook must not reach whatever listens on that port then.
  await stack.operator.call('updateTenant', { params: { id: tenant.id }, body: { quotas: { private_hosts: [] } } });
  // A runner that drains stores all that it has, so the backup lacks none of this tenant's files.
  await stack.runner.stop();
  await settled(stack);
  return { ...known, reads: await readAll(stack, tenant, { records, stored, vault, edited: known.edited }) };
}

test('a backup with rows in every table', async () => {
  stack.model.respond(() => says('Done.'));
  await configureInstallation(stack);
  const known = { ...(await fillTenant()), underWay: await crashWithThingsUnderWay(stack, devices, site) };
  // A runner is named after its machine.
  await stack.sql("UPDATE runners SET name = 'runner'");

  const contents = await contentsOf(stack.database.adminUrl);
  expect(Object.keys(contents).filter((table) => contents[table].length === 0)).toEqual([]);
  const objects = execFileSync('find', [storeOf(stack), '-type', 'f', '-exec', 'gzip', '-dcf', '{}', '+'], {
    maxBuffer: Infinity,
  });
  const everything = JSON.stringify([contents, known]) + objects.toString();
  const ownPaths = [process.cwd(), process.env.PADDOCK_TEST_SCRATCH, stack.runner.environment.PADDOCK_DATA_DIR];
  expect(ownPaths.filter((path) => everything.includes(path))).toEqual([]);

  const backup = scratchDirectory();
  await followManual('back-up', backup, stack.environment);
  writeFileSync(join(backup, 'known.json.gz'), gzipSync(JSON.stringify(known)));
  rmSync(join(backup, 'objects.txt'));
  rmSync(folder, { recursive: true, force: true });
  cpSync(backup, folder, { recursive: true });
}, 300_000);
