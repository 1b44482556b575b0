import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { workerCommand } from '#protocol';
import { eventually, Http, scratchDirectory, type TestTenant } from '#testing';

export async function selfHosted(tenant: TestTenant) {
  const { http } = tenant;
  const { id } = await http.call('createEnvironment', { body: { name: 'Ours', config: { type: 'self_hosted' } } });
  const made = await http.call('createApiKey', { body: { name: 'Worker', role: 'environment', environment_id: id } });
  const key = new Http(http.url, made.key);
  return {
    id,
    key,
    keyId: made.id,
    start: (fields = {}) => tenant.start('Go.', { environment_id: id, ...fields }),
    claim: () => claimWork(id, key),
  };
}

/** Takes an environment's next item as a worker would, and claims its lease. */
export async function claimWork(id: string, key: Http) {
  await eventually(async () => (await key.call('getWorkStats', { params: { id } })).depth > 0);
  const item = await key.call('pollWork', { params: { id } });
  if (!item?.secret) throw new Error('The poll gave no item with a secret');
  const params = { id, work_id: item.id };
  await key.call('acknowledgeWork', { params });
  const token = new Http(key.url, JSON.parse(Buffer.from(item.secret, 'base64url').toString()).sessions_token);
  await token.call('heartbeatWork', { params, query: { expected_last_heartbeat: 'NO_HEARTBEAT' } });
  const session = { id: item.data.id };
  const events = async () => (await token.call('listEvents', { params: session, query: { extensions: true } })).data;
  return {
    params,
    token,
    events,
    calls: async () => (await events()).filter(({ type }) => type === 'agent.tool_use'),
    result: (tool_use_id: string, text: string) => ({
      params: session,
      body: { events: [{ type: 'user.tool_result', tool_use_id, content: [{ type: 'text', text }] }] },
    }),
  };
}

/** A folder in which the SDK can be imported. */
export function workFolder(): string {
  const folder = scratchDirectory();
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  return folder;
}

/** Runs the script that users are given, with nothing of this process's environment. */
export function startWorker({ id, key }: { id: string; key: Http }, folder: string) {
  const [, script = ''] = workerCommand(key.url, id).split("'");
  const child = spawn(process.execPath, ['--input-type=module', '-e', script], {
    cwd: folder,
    env: { PATH: '/usr/bin:/bin', HOME: folder, TMPDIR: folder, ANTHROPIC_ENVIRONMENT_KEY: key.key ?? '' },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const exited = once(child, 'exit');
  return async () => {
    child.kill('SIGKILL');
    await exited;
  };
}
