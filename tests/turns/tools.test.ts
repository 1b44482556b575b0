import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bash, calls, hold, PIXEL_PNG, pngOf, says, sidesOf, TestSession } from '#testing';
import { on, useDevices } from '../devices/devices.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const devices = useDevices();

const result = (outcome, text) => ({ outcome, text: expect.stringContaining(text) });
const imagesOf = ({ messages }) =>
  messages.flatMap(({ images, results }) => [...images, ...results.flatMap((each) => each.images)]);

/** A session of the default agent, which has every tool. */
async function open({ http }) {
  return new TestSession(http, (await http.call('createSession', { body: {} })).id);
}

async function turn(session, ...replies) {
  const before = (await session.results()).length;
  stack.model.script(...replies, says('Done.'));
  await session.send('go');
  await session.ended();
  return (await session.results()).slice(before);
}

test('no spelling of a path or a command gets past a rule', async () => {
  const rules = [
    { name: 'secrets', decision: 'deny', path: ['secrets/', '.env'] },
    { name: 'no-rm', decision: 'deny', command: 'rm' },
  ];
  const tenant = await stack.tenant({ policy: { default: 'allow', rules } });
  const attempts: [string, object][] = [
    ['bash', { command: 'echo x >key', workdir: 'secrets' }],
    ['bash', { cmd: 'echo x >key', dir_path: '/tmp/../workspace/secrets', is_background: true }],
    ['monitor', { description: 'x', command: 'cat <key', cwd: 'secrets' }],
    ['bash', { command: ['rm', '-rf', 'a'] }],
    ['bash', { command: ['bash', '-lc', 'true; rm a'] }],
    ['read', { absolute_path: '/workspace/.env' }],
    ['write', { filePath: 'secrets/key', content: 'x' }],
    ['edit', { path: '.env', oldString: 'a', newString: 'b' }],
    ['glob', { pattern: '*', dir_path: 'secrets' }],
    ['grep', { pattern: '.', include: '*.ts secrets/**' }],
    ['grep', { pattern: '.', glob: '**/{a,.env}' }],
  ];
  const session = await open(tenant);
  const results = await turn(session, [
    ...attempts.map(([name, input]) => calls(name, input)),
    calls('read', { file_path: 'a', filePath: '.env' }),
    calls('grep', { pattern: '.', glob: '*.ts' }),
  ]);
  expect(results).toMatchObject([
    ...attempts.map(() => result('denied', 'the rule')),
    result('invalid', 'has no field "filePath"'),
    result('ran', 'No matches'),
  ]);
  for (const [tool, input] of attempts)
    expect(await tenant.http.call('checkPolicy', { body: { tool, input } })).toMatchObject({ decision: 'deny' });
});

test('an approval and the audit trail show what runs and where, and the model gets its call back as it wrote it', async () => {
  const tenant = await stack.tenant({
    policy: { default: 'allow', rules: [{ decision: 'ask', command: 'git push' }] },
  });
  const written = { cmd: 'git push ../remote main', cwd: 'app', timeout: 20_000 };
  const commit = 'git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m First';
  stack.model.script(
    bash(`git init -q --bare remote; git init -q -b main app; (cd app; ${commit})`),
    calls('bash', written),
    says('Done.'),
  );
  const session = await tenant.start('go');
  const approval = await session.approval();
  const input = { command: written.cmd, workdir: 'app', timeout_ms: 20_000 };
  expect(approval).toMatchObject({ cwd: '/workspace/app', pushes: [{ commits: [{ subject: 'First' }] }] });
  expect(approval.input).toEqual(input);
  await session.decide(approval, 'allow');
  await session.ended();
  expect((await session.results())[1]).toMatchObject(result('ran', 'main -> main'));
  expect(stack.model.requests.at(-1).messages.at(-2).calls[0].input).toEqual(written);
  const { data } = await tenant.http.call('listAudit', { query: { action: 'call.started' } });
  expect(data.map(({ details }) => details)).toContainEqual(expect.objectContaining({ input, cwd: '/workspace/app' }));
});

test("of two children that write one file the second is refused, and so is their parent's stale write", async () => {
  const [first, second] = [hold(), hold()];
  const read = calls('read', { file_path: 'a' });
  const write = (file_path, content) => calls('write', { file_path, content });
  const delegate = (task) => calls('delegate', { task });
  const scripts = {
    go: [write('a', 'start'), [delegate('first'), delegate('second')], [write('a', 'parent'), write('b', 'parent')]],
    first: [read, [first, write('a', 'first'), write('b', 'first')]],
    second: [read, [second, write('a', 'second'), write('b', 'second')]],
  };
  stack.model.respond(({ messages }) => {
    const task = messages[0].text.split('\n')[0];
    const reply = scripts[task][messages.filter(({ role }) => role === 'assistant').length];
    if (!reply && task === 'first') second.release();
    return reply ?? says('Done.');
  });
  const session = await open(await stack.tenant());
  await session.send('go');
  await Promise.all([first.reached, second.reached]);
  first.release();
  await session.ended();

  const refusals = [result('ran', 'has changed it since'), result('ran', 'you have not read it')];
  const child = new TestSession(
    session.http,
    (await session.events('tool.waiting')).filter((event) => event.child_session_id)[1].child_session_id,
  );
  expect((await child.results()).slice(-2)).toMatchObject(refusals);
  expect((await session.results()).slice(-2)).toMatchObject(refusals);
  expect([await session.file('a'), await session.file('b')]).toEqual(['first', 'first']);
});

test('another worker knows what the session has read, and sends its images as the same bytes', async () => {
  await stack.add('worker', { PADDOCK_WORKER_POOL: 'second' });
  const tenant = await stack.tenant();
  const session = await tenant.session();
  const source = { type: 'base64', media_type: 'image/png', data: pngOf(4000, 100).toString('base64') };
  const setUp = bash(`echo one >a; base64 -d >dot.png <<<${PIXEL_PNG}`);
  stack.model.script([setUp, calls('read', { file_path: 'a' }), bash('echo two >>a')], says('Done.'));
  const events = [{ type: 'user.message', content: [{ type: 'image', source }] }];
  await tenant.http.call('sendEvents', { params: session.params, body: { events } });
  await session.ended();

  await stack.operator.call('updateTenant', { params: { id: tenant.id }, body: { quotas: { pool: 'second' } } });
  const looks = Array.from({ length: 20 }, () => calls('read', { file_path: 'dot.png' }));
  const [stale] = await turn(session, [calls('write', { file_path: 'a', content: '' }), ...looks]);
  expect(stale).toMatchObject(result('ran', 'has changed it since'));
  const [[before], after] = [stack.model.requests[0], stack.model.requests.at(-1)].map(imagesOf);
  expect(sidesOf(before)).toEqual([2000, 50]);
  expect([after.length, after[0]]).toEqual([21, before]);
});

test('the tools do the same on a device', async () => {
  const tenant = await stack.tenant({ policy: { default: 'allow', rules: [{ decision: 'deny', path: 'theirs/' }] } });
  const { folder } = await devices.connect(tenant.http, '{default: allow, rules: [{decision: deny, path: mine/}]}');
  for (const name of ['src', 'mine']) mkdirSync(join(folder, name));
  symlinkSync('mine', join(folder, 'link'));
  writeFileSync(join(folder, 'a'), '\uFEFFone\r\ntwo\r\n');
  writeFileSync(join(folder, '9\u202fAM.png'), pngOf(3000, 30));
  const laptop = (tool, input) => on('laptop', tool, input);
  const write = laptop('write', { filePath: 'a', content: '1\n2\n' });

  const results = await turn(await open(tenant), [
    laptop('bash', { cmd: String.raw`printf 'wait\r\033[32m%s\033[0m\033[K' "$(basename "$PWD")"`, workdir: 'src' }),
    ...['theirs', 'link', '..'].map((workdir) => laptop('bash', { command: 'echo >x', workdir })),
    write,
    laptop('read', { path: 'a', offset: 2, limit: 1 }),
    laptop('bash', { command: 'echo three >>a' }),
    write,
    laptop('edit', { file_path: 'a', old_string: 't wo', new_string: '2' }),
    laptop('read', { file_path: './a' }),
    write,
    laptop('read', { file_path: '9 AM.png' }),
    laptop('read', { file_path: '9\u202fAM.png' }),
  ]);
  expect(results).toMatchObject([
    { text: 'src' },
    result('denied', 'of the policy'),
    result('denied', "device's"),
    result('denied', 'stay inside'),
    result('ran', 'you have not read it'),
    { text: '2\ttwo' },
    { isError: false },
    result('ran', 'has changed it since'),
    result('ran', 'nearly the same'),
    { isError: false },
    result('ran', 'CRLF'),
    result('ran', String.raw`Did you mean "9\u202fAM.png"?`),
    result('ran', 'shown at 2000×20'),
  ]);
  expect(readFileSync(join(folder, 'a'), 'utf8')).toBe('\uFEFF1\r\n2\r\n');
});
