// What is in the database only for a while, in a tenant of its own: nobody expects it to stay as it is.
import { bash, eventually, PASSWORD, Tab } from '#testing';
import { enrol, shellOn } from '../../devices/devices.fixture.ts';
import { upload } from '../../files/files.fixture.ts';
import { paddockOn } from '../../install/backup.fixture.ts';
import { linkTo } from '../../previews/previews.fixture.ts';
import { terminalIn } from '../../terminals/terminals.fixture.ts';
import { settled } from './conversations.js';

/** It starts a runner and a worker of its own, and ends by killing every server. */
export async function crashWithThingsUnderWay(stack, devices, site) {
  const collector = await site(() => undefined);
  await stack.worker.stop();
  const [runner] = await Promise.all([
    stack.add('runner'),
    stack.add('worker', { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url }),
  ]);
  const tenant = await stack.tenant({ name: 'Under way', policy: { default: 'allow' } });
  const { http } = tenant;
  const hasRows = (table) =>
    eventually(async () => (await stack.sql(`SELECT FROM ${table} WHERE tenant_id = $1`, [tenant.id])).length > 0);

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
  await settled(stack);

  stack.model.script(bash('sleep 600'));
  const running = await tenant.start('Take your time.');
  await hasRows('waiting_commands');
  await terminalIn(running);
  await linkTo(running, 3000);
  await hasRows('workspace_sizes');

  // Neither the runner nor the store gets to delete anything.
  await paddockOn(stack.database.url, 'backup begin');
  await http.call('deleteFile', { params: await upload(http, 'doomed.txt', 'doomed') });
  runner.signal('SIGSTOP');
  await http.call('deleteSession', { params: doomed.params });
  for (const server of stack.servers) server.signal('SIGSTOP');
  await Promise.all(stack.servers.map((server) => server.kill()));
  return { key: http.key, running: running.id };
}
