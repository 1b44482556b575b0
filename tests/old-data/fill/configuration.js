// What admins and the operator have set up.
import { addMember, PASSWORD, TestSession } from '#testing';
import { cron, deploy, post, runsOf, signed } from '../../deployments/deployments.fixture.ts';
import { formOf, manifest } from '../../files/files.fixture.ts';
import { oauthFor, vaultWith } from '../../vaults/vaults.fixture.ts';

export async function configureInstallation(stack) {
  const { operator } = stack;
  await operator.call('putBaseline', {
    body: { default: 'allow', terminals: true, rules: [{ decision: 'deny', command: 'sudo' }] },
  });
  await operator.call('createSkill', { body: formOf('files', { 'shared/SKILL.md': manifest('shared') }) });
  await stack.runnerToken('spare');
}

export async function configureTenant(stack, tenant, issuer) {
  const { http } = tenant;
  issuer.overrides.set('/hook', '{}');
  const webhook = { name: 'Chat', url: `${issuer.url}/hook`, enabled_events: ['approval.resolved'] };
  await http.call('createWebhook', { body: webhook });
  await http.call('createApiKey', { body: { name: 'CI', role: 'viewer' }, headers: { 'idempotency-key': 'once' } });
  await http.call('setSearchService', { body: { type: 'brave', base_url: issuer.url, api_key: 'dummy-search-key' } });
  const extras = { extra_headers: { 'X-Gateway-Key': 'dummy-header' }, extra_body: { user: 'acme' } };
  await http.call('createProvider', { body: { ...stack.model.provider('deepseek'), ...extras } });
  await issuer.connect(http);
  const { email } = await addMember(tenant, 'approver', { email: 'ada@example.com' });
  await vaultWith(http, oauthFor('https://mcp.example.com'));
  return { member: { email, password: PASSWORD }, vault: await vaultWith(http) };
}

/** A deployment with a schedule, and a trigger that has fired once. */
export async function triggeredDeployment(tenant) {
  const { id } = await deploy(tenant, { schedule: cron('30 2 29 2 *', 'Europe/Prague') });
  const { url, signing_secret: secret } = await tenant.http.call('createTrigger', { params: { id } });
  await post(url, 'Disk full', signed(secret, 'Disk full', 'first'));
  const [{ session_id }] = await runsOf(tenant);
  await new TestSession(tenant.http, session_id).ended();
  return { id, path: new URL(url).pathname, secret };
}
