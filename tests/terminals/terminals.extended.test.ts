import { setTimeout as sleep } from 'node:timers/promises';
import { bash, eventually, Http } from '#testing';
import { useCli } from '../cli/cli.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';
import { environmentFor, SITES, turnOf, useSites } from '../network/network.fixture.ts';
import { terminalIn } from './terminals.fixture.ts';

const settings = { PADDOCK_MAX_TENANT_TERMINALS: '5' };
const stack = useStack({ settings, privateHosts: [SITES] });
const site = useSites();
const { newTenant } = useCli(stack);

test('paddock sessions shell passes keys, output and the exit code, and the agent finds the files', async () => {
  const { tenant, cli } = await newTenant();
  const session = await tenant.session();
  expect(await cli.run(['sessions', 'shell', session.id])).toMatchObject({
    code: 1,
    err: expect.stringContaining('needs a terminal'),
  });
  const shell = cli.start(['sessions', 'shell', session.id], { terminal: true });
  await shell.shows('/workspace');
  shell.type('echo $((6 * 7)) | tee answer; exit 3\r');
  await shell.shows('42');
  expect((await shell.ended).code).toBe(3);
  expect(await turnOf(stack, session, bash('cat answer'))).toEqual([expect.stringContaining('42')]);

  const left = cli.start(['sessions', 'shell', session.id], { terminal: true });
  await left.shows('/workspace');
  left.type('\x1d');
  expect((await left.ended).code).toBe(255);
});

test('the number of terminals is bounded, and deleting a session closes its own', async () => {
  const tenant = await stack.tenant();
  const [first, second] = [await tenant.session(), await tenant.session()];
  const open = await Promise.all([first, first, first, first, second].map((session) => terminalIn(session)));
  await expect(terminalIn(first)).rejects.toThrow('A session may have 4 terminals');
  await expect(terminalIn(second)).rejects.toThrow('PADDOCK_MAX_TENANT_TERMINALS');
  await tenant.http.call('deleteSession', { params: first.params });
  await Promise.all(open.slice(0, 4).map(({ closed }) => closed));
  expect((await tenant.http.call('listAudit', { query: { action: 'terminal.closed' } })).data).toHaveLength(4);
  for (const terminal of [open[4], await terminalIn(second)]) terminal.close();
});

test('a shell waits for a slow screen, and takes a long paste', async () => {
  const terminal = await terminalIn(await (await stack.tenant()).session());
  let show;
  terminal.screen.shown = new Promise((resolve) => (show = resolve));
  const printing = terminal.run('seq 500000');
  await sleep(2000);
  expect(terminal.screen.text.length).toBeLessThan(300_000);
  show();
  expect((await printing).split('\n')).toHaveLength(500_000);

  const counting = terminal.run('echo go$((1)); wc -l');
  await eventually(() => terminal.screen.text.includes('go1'));
  terminal.write(`${'a pasted line, né\r'.repeat(6000)}\x04`);
  expect(await counting).toMatch(/6000$/);
  terminal.close();
});

test("a terminal outlives a worker's deploy, and does not hold up a runner's", async () => {
  const tenant = await stack.tenant();
  const open = await site();
  const terminal = await terminalIn(await tenant.session({ environment_id: await environmentFor(tenant, open) }));
  await stack.worker.stop();
  await stack.worker.start();
  expect(await terminal.run(`curl -sS ${open.url}`)).toBe('hello');
  await stack.runner.stop();
  expect(await terminal.closed).toMatchObject({ reason: 'lost' });
  await stack.runner.start();
});

test("a terminal's end is recorded when it is idle, and when its gateway stops or is killed", async () => {
  const session = await (await stack.tenant()).session();
  const at = ({ url }) => new Http(url, session.http.key);
  const impatient = await stack.add('gateway', { PADDOCK_TERMINAL_IDLE_SECONDS: '4' });
  expect(await (await terminalIn(session, at(impatient))).closed).toMatchObject({ reason: 'idle' });
  await terminalIn(session, at(impatient));
  await impatient.stop();
  const doomed = await stack.add('gateway');
  await terminalIn(session, at(doomed));
  await doomed.kill();
  await stack.sql('UPDATE terminals SET alive_until = now()');
  await session.next('terminal.closed', ({ message }) => message === 'Its gateway was lost.');
  const messages = (await session.events('terminal.closed')).map(({ message }) => message);
  expect(messages.slice(1)).toEqual(['Its gateway is restarting.', 'Its gateway was lost.']);
});
