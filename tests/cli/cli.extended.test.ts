import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ProviderType } from '#protocol';
import { bash, calls, eventually, hold, httpError, mainOf, says, scratchDirectory, TestSession } from '#testing';
import { useStack } from '../fixtures/stack.fixture.ts';
import { monitor } from '../jobs/jobs.fixture.ts';
import { folderWith, GitHost, SITES, useSites } from '../network/network.fixture.ts';

const stack = useStack();
const site = useSites();
const children = [];
afterEach(() => children.splice(0).forEach((child) => child.kill('SIGKILL')));

const quote = (word) => `'${word.replaceAll("'", String.raw`'\''`)}'`;

/** The built command, with nothing but the given environment. A terminal is a real one, made by `script`. */
function cliWith(variables) {
  const cwd = scratchDirectory();
  const env = { PATH: process.env.PATH, PADDOCK_DATA_DIR: cwd, TERM: 'xterm', NO_COLOR: '1', ...variables };
  const start = (args, { terminal = false } = {}) => {
    const command = [process.execPath, mainOf('cli'), ...args];
    const [program, ...rest] = terminal
      ? ['script', '-qec', `exec ${command.map(quote).join(' ')}`, '/dev/null']
      : command;
    const child = spawn(program, rest, { env, cwd });
    children.push(child);
    const seen = { out: '', err: '', all: '' };
    for (const [name, stream] of Object.entries({ out: child.stdout, err: child.stderr })) {
      stream.setEncoding('utf8').on('data', (text) => {
        seen[name] += text;
        seen.all += text;
      });
    }
    child.stdin.on('error', () => {});
    let cursor = 0;
    return {
      child,
      type: (keys) => child.stdin.write(keys),
      ended: once(child, 'close').then(([code]) => ({ code, ...seen })),
      /** Each wait goes on from where the last one stopped. */
      async shows(text) {
        await eventually(() => seen.all.includes(text, cursor), 30_000).catch(() => {});
        expect(seen.all.slice(cursor)).toContain(text);
        cursor = seen.all.indexOf(text, cursor) + text.length;
      },
    };
  };
  const run = (args, input = '') => {
    const { child, ended } = start(args);
    child.stdin.end(input);
    return ended;
  };
  const json = async (args, input) => {
    const { code, out, err } = await run([...args, '--json'], input);
    expect({ code, err }).toMatchObject({ code: 0 });
    return JSON.parse(out);
  };
  return { start, run, json, cwd, write: (name, content) => writeFileSync(join(cwd, name), content) };
}

async function newTenant(fields, variables = {}) {
  const tenant = await stack.tenant(fields);
  const cli = cliWith({
    PADDOCK_URL: tenant.http.url,
    PADDOCK_API_KEY: tenant.http.key,
    PADDOCK_OPERATOR_KEY: stack.operator.key,
    ANTHROPIC_API_KEY: stack.model.apiKey,
    ...variables,
  });
  const session = async () => new TestSession(tenant.http, (await tenant.http.call('listSessions')).data[0].id);
  return { tenant, cli, session };
}

const linesOf = (ndjson) =>
  ndjson
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
const ASKING = { policy: 'default: ask' };

describe('paddock run with things attached', () => {
  test('repositories, files, an environment and a vault reach the agent, and a token only its own host', async () => {
    const git = new GitHost('sesame');
    const first = git.commit('shop', { version: 'one\n' });
    git.git('shop', 'branch', 'fix/old');
    git.commit('shop', { version: 'two\n' });
    const [host, other, api] = [await site(git.answer), await site(git.answer), await site()];
    const { cli, tenant, session } = await newTenant({ quotas: { private_hosts: [SITES] } }, { SHOP: 'sesame\n' });
    const networking = { type: 'limited', allowed_hosts: [api.address] };
    await tenant.http.call('createEnvironment', { body: { name: 'Sales API', config: { type: 'cloud', networking } } });
    const { id } = await tenant.http.call('createVault', { body: { display_name: 'Keys' } });
    const auth = { type: 'environment_variable', secret_name: 'KEY', secret_value: 'the-real-key', networking };
    await tenant.http.call('createCredential', { params: { id }, body: { auth } });
    folderWith({ 'my notes.txt': 'near\n' }, join(cli.cwd, 'docs'));
    const far = join(folderWith({ 'far.txt': 'far\n' }), 'far.txt');

    const look = 'cat /workspace/shop*/version /mnt/session/uploads/{"docs/my notes.txt",far.txt}';
    stack.model.script(bash(`LC_ALL=C; ${look}; curl -s -H "x-key: $KEY" ${api.url}`), says('Seen.'));
    const repo = (address) => ['--repo', address, '--token-env', 'SHOP'];
    const { code, out } = await cli.run([
      'run',
      ...repo(`${host.url}/shop#fix/old`),
      ...repo(`${host.url}/shop.git#${first}`),
      ...['--untrusted-repo', `${other.url}/shop`, '--file', 'docs/my notes.txt', '--file', far, '--file', far],
      ...['--environment', 'sales api', '--vault', 'Keys', 'Look.'],
    ]);
    const started = await session();
    expect(await started.results()).toMatchObject([{ text: 'one\none\nnear\nfar\nhello\n' }]);
    const { data: resources } = await tenant.http.call('listResources', { params: started.params });
    expect(resources.flatMap(({ paddock }) => paddock?.trusted ?? [])).toEqual([true, true, false]);
    expect(api.seen[0].headers['x-key']).toBe('the-real-key');
    expect(other.seen.map(({ headers }) => headers.authorization)).toEqual([undefined]);
    expect(out).toMatch(/could not be cloned.*--token-env/);
    expect(code).toBe(0);

    cli.write('docs/my notes.txt', 'newer\n');
    stack.model.script(bash(look), says('Seen.'));
    await cli.run([
      'run',
      '--session',
      started.id,
      ...repo(`${other.url}/shop`),
      '--file',
      './docs/my notes.txt',
      'Again.',
    ]);
    expect((await started.results())[1].text.split('\n').toSorted()).toEqual(['', 'far', 'newer', 'one', 'one', 'two']);
  });

  test('a mistake names its cause, repeats no token, and leaves neither a session nor an upload', async () => {
    const { cli, tenant } = await newTenant();
    cli.write('a.txt', 'a');
    for (const display_name of ['Twin', 'Twin']) await tenant.http.call('createVault', { body: { display_name } });
    const url = 'https://git.test/acme/shop';
    for (const [args, said] of [
      [['--repo', 'git@git.test:acme/shop.git'], `Try ${url}.git`],
      [['--repo', '.'], 'must be pushed first'],
      [['--repo', 'https://me:sesame@git.test/shop'], 'add --token-env'],
      [['--repo', `${url}#two words`], 'must be the name of a branch'],
      [['--repo', url, '--token-env', 'sesame'], 'empty or not exported'],
      [['--token-env', 'sesame', '--repo', url], 'after the --repo'],
      [['--file', 'absent.txt'], 'cannot read absent.txt'],
      [['--file', '.'], 'it is a folder'],
      [['--file', 'a.txt', '--file', join(folderWith({ 'a.txt': 'b' }), 'a.txt')], 'would both be'],
      [['--vault', 'Twin'], 'Several vaults have that name'],
      [['--agent', 'Nobody'], 'There is no agent named "Nobody". There are: "Default agent".'],
      [['--file', 'a.txt', '--model', 'no/such'], 'no/such'],
    ]) {
      const { code, err } = await cli.run(['run', args, 'Go.'].flat());
      expect({ code, err }).toEqual({ code: 1, err: expect.stringContaining(said) });
      expect(err).not.toContain('sesame');
    }
    for (const list of ['listSessions', 'listFiles']) expect((await tenant.http.call(list)).data).toEqual([]);
  });
});

describe('paddock run', () => {
  test('the demo tour says that it is scripted, and takes its answer from stdin', async () => {
    const { cli } = await newTenant({ provider: null, demo: true, policy: 'cautious' });
    const { code, out, err } = await cli.run(['run', 'Show me around'], 'y\n');
    expect(out).toMatch(/demo is scripted[^]*● bash uname[^]*│ Linux[^]*✓ Allowed[^]*the file is gone[^]*✓ Completed/);
    expect(err).toMatch(/Why: rule deleting: Deletes files.*\n┃ +rm \/workspace\/paddock-demo.txt/);
    expect(code).toBe(0);
  });

  test('text and output are printed while they are made, once, and cannot drive the terminal', async () => {
    const { cli } = await newTenant();
    const [watching, gate] = [hold(), hold()];
    const command = String.raw`printf '\033[2Jtick\342\200\256\n'; sleep 600`;
    stack.model.script([watching, says('Before \u001b]0;title\u0007\u202e, '), gate, says('after.'), bash(command)]);
    const run = cli.start(['run', '-']);
    run.child.stdin.end('A task\nof two lines');
    // Live text is not stored, so none may be made before the command is listening.
    await run.shows('Model: ');
    watching.release();
    await run.shows('Before ␛]0;title␇<U+202E>, ');
    gate.release();
    await run.shows('│ tick<U+202E>');

    run.child.kill('SIGINT');
    const { code, out } = await run.ended;
    expect([out.split('Before').length, out.split('│ tick').length]).toEqual([2, 2]);
    expect(out).toMatch(/after\.[^]*✗ Interrupted/);
    expect(out).not.toContain('\u001b');
    expect(JSON.stringify(stack.model.requests[0])).toContain(String.raw`A task\nof two lines`);
    expect(code).toBe(130);
  });

  test('at a terminal it grants, denies with a reason, drops a question answered elsewhere, and stops', async () => {
    const { tenant, cli, session } = await newTenant(ASKING);
    const long = `echo ${'long '.repeat(3000)}the-very-end`;
    stack.model.script(
      bash('touch a'),
      bash('touch b'),
      calls('edit', { file_path: 'a', old_string: 'old', new_string: 'new' }),
      bash(long),
      bash('mkdir never'),
    );
    const run = cli.start(['run', 'Go.'], { terminal: true });
    await run.shows('allow for this session: touch …');
    await run.shows('Allow?');
    run.type('s\r');
    await run.shows('-old\r\n┃   +new');
    await run.shows('Allow?');
    run.type('n\r');
    await run.shows('instead?');
    run.type('Leave it.\r');

    await run.shows(long);
    await run.shows('Allow?');
    run.type('y');
    const [pending] = (await tenant.http.call('listApprovals', { query: { status: 'pending' } })).data;
    await (await session()).decide(pending, 'deny');
    await run.shows('answers no open question');
    run.type('es\r');
    await run.shows('mkdir never');
    await run.shows('Allow?');
    run.type('x\r');

    expect((await run.ended).code).toBe(1);
    const log = await session();
    expect((await log.events('approval.resolved')).map(({ status, reason }) => [status, reason])).toEqual([
      ['allowed', null],
      ['denied', 'Leave it.'],
      ['denied', null],
      ['denied', null],
    ]);
    expect(await log.file('b')).toBe('');
    expect(await log.events('turn.ended')).toMatchObject([{ outcome: 'interrupted' }]);
  });

  test('a line that was meant for a question that ended elsewhere answers no other', async () => {
    const { cli, tenant } = await newTenant(ASKING);
    const pending = async () => (await tenant.http.call('listApprovals', { query: { status: 'pending' } })).data;
    const decide = (params, decision) => tenant.http.call('decideApproval', { params, body: { decision } });
    for (const terminal of [true, false]) {
      stack.model.script([bash('touch a'), bash('touch b')], says('Done.'));
      const run = cli.start(['run', 'Go.'], { terminal });
      await run.shows(terminal ? 'Allow?' : 'touch b');
      if (terminal) {
        run.type('n too risk');
        await run.shows('too risk');
      }
      const [second, first] = await pending();
      await decide(first, 'allow');
      await run.shows(terminal ? 'answers no open question' : 'No more is read from stdin');
      run.type(terminal ? 'y\r' : 'y\n');
      if (terminal) for (const text of ['Allowed by', 'Allow?']) await run.shows(text);
      expect(await decide(second, 'deny')).toMatchObject({ status: 'denied' });
      expect((await run.ended).code).toBe(0);
      expect((await cli.run(['approvals', 'deny', first.id])).err).toMatch(/already allowed by .*The call has run/);
    }
  });

  test('after a line of stdin that is no answer it waits for `approvals`, and --json prints only JSON', async () => {
    const { cli, session } = await newTenant(ASKING);
    stack.model.script(bash('touch a'), bash('touch b'), says('Done.'));
    const watch = cli.start(['approvals', 'watch', '--json']);
    await watch.shows('Watching');
    const run = cli.start(['run', '--json', 'Go.']);
    run.type('nope\ny\n');
    await run.shows('approvals allow appr_');
    await run.shows('Waiting for an answer from elsewhere');
    await watch.shows('"status":"pending"');

    const [{ id }] = await cli.json(['approvals', 'list']);
    const allowed = await cli.json(['approvals', 'allow', id, '--ttl', '1h', '--command', 'touch']);
    expect(allowed).toMatchObject({ status: 'allowed', grant_id: expect.any(String) });
    await watch.shows('"status":"allowed"');
    const { code, out } = await run.ended;
    const [first, ...events] = linesOf(out);
    const log = await session();
    expect(first).toEqual({ type: 'start', session_id: log.id });
    expect(events.pop()).toMatchObject({ type: 'result', status: 'completed', text: 'Done.', steps: 3 });
    expect(events.map((event) => event.id)).toEqual(
      (await log.events()).slice(0, events.length).map((event) => event.id),
    );
    expect(code).toBe(0);
    expect(await cli.run(['approvals', 'deny', id])).toMatchObject({
      code: 1,
      err: expect.stringMatching(/already allowed/),
    });
  });

  test("a child's approval is put to the user like the parent's own", async () => {
    const { cli } = await newTenant(ASKING);
    stack.model.script(calls('delegate', { task: 'Greet.' }), bash('echo hello'), says('Greeted.'), says('Done.'));
    const { code, out, err } = await cli.run(['run', 'Go'], 'y\ny\n');
    expect(err).toContain('echo hello');
    expect([code, out]).toEqual([0, expect.stringContaining('Greeted.')]);
  });

  test('a run that hits its limit exits with 1, and its session goes on with --session', async () => {
    const { cli, session } = await newTenant();
    stack.model.script(bash(String.raw`printf '\033x' > note`), says('Second turn.'));
    const first = await cli.run(['run', '--max-steps', '1', 'Write a note.']);
    expect(first).toMatchObject({ code: 1, out: expect.stringContaining('✗ Out of steps') });
    const { id } = await session();
    const second = await cli.run(['run', '--session', id, 'Go on.']);
    expect(second).toMatchObject({ code: 0, out: expect.stringContaining('Second turn.') });
    expect(second.out).not.toContain('printf');

    const [shown, file] = await Promise.all([
      cli.run(['sessions', 'show', id]),
      cli.run(['sessions', 'files', id, 'note']),
    ]);
    expect(shown.out).toMatch(/> Write a note\.[^]*● bash printf[^]*> Go on\.[^]*Second turn\./);
    expect(file.out).toBe('\u001bx');
    const following = cli.start(['sessions', 'follow', id]);
    following.child.stdout.destroy();
    expect(await following.ended).toMatchObject({ code: 0, err: '' });
  });

  test('Ctrl-C stops a task that is still queued behind another turn', async () => {
    const { tenant, cli } = await newTenant(ASKING);
    stack.model.script(bash('touch a'));
    stack.model.respond(() => bash('touch b'));
    const session = await tenant.start('First.');
    const { id } = await session.approval();
    const run = cli.start(['run', '--session', session.id, 'Second.']);
    await run.shows(id);
    run.child.kill('SIGINT');
    expect((await run.ended).code).toBe(130);
    expect(await session.events('turn.ended')).toMatchObject([{ outcome: 'interrupted' }, { outcome: 'interrupted' }]);
  });
});

test("a session's monitors are listed, read and stopped, and their lines show in its story", async () => {
  const { tenant, cli } = await newTenant();
  stack.model.script(monitor('echo deploying; sleep 600'));
  stack.model.respond(() => says('Noted.'));
  const session = await tenant.start('Watch.');
  const { job_id } = await session.next('monitor.event');
  expect((await cli.run(['sessions', 'jobs', session.id])).out).toMatch(new RegExp(`${job_id} +monitor +running`));
  expect((await cli.run(['sessions', 'stop-job', session.id, job_id])).out).toContain('stopped it');
  expect((await cli.run(['sessions', 'jobs', session.id, job_id])).out).toBe('deploying\n');
  expect((await cli.run(['sessions', 'show', session.id])).out).toMatch(/◎ watch\n +│ deploying[^]*Ended, stopped/);
  await session.http.call('deleteSession', { params: session.params });
});

describe('paddock provider add', () => {
  const add = () => ['provider', 'add', 'anthropic', '--base-url', stack.model.url];

  test('at a terminal it hides the key, offers the models, and makes the chosen one the default', async () => {
    const { tenant, cli } = await newTenant({ provider: null, demo: true });
    stack.model.script(calls('get_time', {}), says('Noon.'));
    const adding = cli.start([...add(), '--input-price', '3', '--output-price', '15'], { terminal: true });
    await adding.shows('not shown');
    adding.type(`${stack.model.apiKey}\r`);
    await adding.shows('Which one?');
    adding.type('1\r');
    const { code, all } = await adding.ended;
    expect(all).toContain('Added anthropic/scripted-1. It is now the default model.');
    expect(all).not.toContain(stack.model.apiKey);
    expect(code).toBe(0);
    const [model] = (await tenant.http.call('listModels')).data;
    expect(model).toMatchObject({ id: 'anthropic/scripted-1', default: true, price: { input: 3, output: 15 } });
    expect((await cli.run(['provider', 'remove', 'anthropic'])).out).toContain('The default model is demo (scripted)');
  });

  test('it takes no ambient key, and leaves no provider after a failed or interrupted test unless told to', async () => {
    const { tenant, cli } = await newTenant({ provider: null });
    const providers = async () => (await tenant.http.call('listProviders')).data;
    const adding = [...add(), '--model', 'scripted-1'];
    const key = `${stack.model.apiKey}\r\n`;
    const gate = hold();
    stack.model.script(httpError(404), gate, httpError(404));

    expect(await cli.run(adding)).toMatchObject({ code: 1, err: expect.stringContaining('No API key') });
    expect(await cli.run(adding, key)).toMatchObject({ code: 1, err: expect.stringContaining('was not added') });
    const interrupted = cli.start(adding);
    interrupted.type(key);
    await gate.reached;
    interrupted.child.kill('SIGINT');
    expect((await interrupted.ended).code).toBe(1);
    gate.release();
    expect(await providers()).toEqual([]);

    await cli.json([...adding, '--keep'], key);
    expect(await providers()).toMatchObject([{ has_api_key: true, models: [{ id: 'scripted-1' }] }]);
  });

  test('a model that cannot call a tool is refused, with the cause', async () => {
    const { tenant, cli } = await newTenant({ provider: null });
    stack.model.respond(() => says('I have no tools.'));
    const refused = await cli.run([...add(), '--model', 'm'], `${stack.model.apiKey}\n`);
    expect(refused).toMatchObject({
      code: 1,
      err: expect.stringMatching(/asked twice to call a tool[^]*was not added/),
    });
    expect((await tenant.http.call('listProviders')).data).toEqual([]);
  });

  test("a cloud takes its own credentials, and the model's facts are looked up", async () => {
    const { cli } = await newTenant({ provider: null });
    const { aws, serviceAccount } = stack.model.credentials;
    stack.model.respond(({ messages }) => (messages.length === 1 ? calls('get_time', {}) : says('Noon.')));
    const at = (type) => ['provider', 'add', type, '--base-url', stack.model.urlOf(type)];

    const profile = ['--model', 'arn:aws:bedrock:profile/a', '--base-model', 'claude-sonnet-4-5'];
    const extras = ['--header', 'X-Secret', '--header', 'X-Url: http://a', '--extra-body', '{"top_k": 1}'];
    const signing = ['--access-key-id', aws.access_key_id, '--region', aws.region];
    const bedrock = await cli.run(
      [...at('bedrock'), ...signing, ...profile, ...extras],
      `${aws.secret_access_key}\nhush\n`,
    );
    expect(bedrock).toMatchObject({ code: 0, out: expect.stringContaining('Context window: 200,000 (catalogue)') });
    expect(stack.model.requests[1]).toMatchObject({
      headers: { 'x-secret': 'hush', 'x-url': 'http://a' },
      body: { top_k: 1 },
    });
    expect(await cli.json(['provider', 'update', 'bedrock', '--no-header'])).toMatchObject({
      extra_header_names: [],
      extra_body_names: ['top_k'],
    });

    cli.write('account.json', `\ufeff${JSON.stringify(serviceAccount, null, 2).replaceAll('\n', '\r\n')}`);
    await cli.json([...at('vertex'), '--credentials', 'account.json', '--model', 'gemini-2.5-pro']);
    expect((await cli.run(['provider', 'models'])).out).toMatch(
      /vertex\/gemini-2.5-pro +1,048,576 .* 65,536 .*\$1.25 in/,
    );
    expect((await cli.run(['provider', 'add', 'none'])).err).toContain(ProviderType.options.join(', '));
  });
});

test("a provider's key is replaced, and its models are priced and added, each leaving the rest alone", async () => {
  const provider = { name: 'ours', type: 'anthropic', base_url: stack.model.url, api_key: 'outdated' };
  const { tenant, cli } = await newTenant({ provider: null });
  await tenant.http.call('createProvider', {
    body: { ...provider, models: [{ id: 'scripted-1', context_window: 9000 }] },
  });
  const update = ['provider', 'update', 'ours'];
  const price = ['--input-price', '3', '--output-price', '15'];

  await cli.json([...update, '--new-key', '--model', 'second'], `${stack.model.apiKey}\n`);
  expect(await cli.run([...update, ...price])).toMatchObject({ code: 1, err: expect.stringContaining('--model') });
  expect((await cli.json([...update, '--model', 'scripted-1', ...price])).models).toMatchObject([
    { id: 'scripted-1', context_window: 9000, price: { input: 3, output: 15 } },
    { id: 'second' },
  ]);
  stack.model.script(calls('get_time', {}), says('Noon.'));
  expect(await cli.json(['provider', 'test', 'ours'])).toMatchObject({ ok: true });
});

test("changing a model keeps its cache prices and a colleague's change, and copes with a stored repeat", async () => {
  const { tenant, cli } = await newTenant({ provider: null });
  const body = { name: 'ours', type: 'anthropic', base_url: stack.model.url };
  const { id } = await tenant.http.call('createProvider', { body });
  const stored = [{ id: 'a', price: { input: 1, output: 2, cache_read: 0.1 } }, { id: 'a' }];
  await stack.sql('UPDATE providers SET models = $2 WHERE id = $1', [id, JSON.stringify(stored)]);
  const update = ['provider', 'update', 'ours', '--model'];
  expect((await cli.json([...update, 'a', '--input-price', '3', '--output-price', '15'])).models).toEqual([
    { id: 'a', price: { input: 3, output: 15, cache_read: 0.1 } },
  ]);

  const slow = cli.start([...update, 'mine', '--new-key']);
  await slow.shows('from stdin');
  await tenant.http.call('updateProvider', { params: { id }, body: { models: ['theirs'] } });
  slow.child.stdin.end('a-new-key\n');
  expect(await slow.ended).toMatchObject({ code: 1, err: expect.stringContaining('models changed since you read it') });
  expect(await tenant.http.call('getProvider', { params: { id } })).toMatchObject({ models: [{ id: 'theirs' }] });

  expect((await cli.run(['tenant', 'update', 'x', '--sandbox', 'cpus=1,cpus=2'])).err).toContain('each limit once');
});

test('a policy keeps its comments, a wrong one is refused by file and line, and drafts can be tried', async () => {
  const { tenant, cli } = await newTenant();
  stack.model.script(bash('touch a'), says('Done.'));
  await tenant.http.call('createRun', { body: { goal: 'Go.', wait: true } });
  const source = '# Ours.\r\ndefault: allow\r\nrules:\r\n  - { name: no-touch, decision: deny, command: touch }\r\n';
  cli.write('good.yaml', Buffer.from(`\ufeff${source}`, 'utf16le'));
  cli.write('bad.yaml', source.replace('deny', 'maybe'));

  const [replay, check, wrong] = await Promise.all([
    cli.json(['policy', 'replay', 'good.yaml', '--since', '1h']),
    cli.run(['policy', 'check', '--policy', 'good.yaml', 'ls && touch b']),
    cli.run(['policy', 'apply', 'bad.yaml']),
  ]);
  expect(replay).toMatchObject({ calls: 1, changed: [{ before: 'allow', after: 'deny' }] });
  expect(check.out).toMatch(/allow +ls[^]*deny +touch b\n +rule no-touch[^]*Decision: deny/);
  expect(wrong).toMatchObject({ code: 1, err: expect.stringMatching(/^bad\.yaml:4:\d+: error: rules\[0]\.decision/) });

  expect(await cli.json(['policy', 'apply', 'good.yaml', '--if-version', '1'])).toMatchObject({ version: 2 });
  const stale = await cli.run(['policy', 'apply', '--preset', 'strict', '--if-version', '1']);
  expect(stale).toMatchObject({ code: 1, err: expect.stringContaining('at version 2') });
  expect((await cli.run(['policy', 'get'])).out).toBe(source);
});

test('a tenant is created, changed, suspended and deleted, but not deleted unasked', async () => {
  const { cli } = await newTenant();
  const { id } = await cli.json(['tenant', 'create', 'acme', '--pool', 'gpu']);
  const updated = await cli.json(['tenant', 'update', 'acme', '--max-concurrent-turns', '2', '--unset', 'pool']);
  expect(updated.quotas).toEqual({ max_concurrent_turns: 2 });
  await cli.run(['tenant', 'update', 'acme', '--unlimited', 'max_connections']);
  expect((await cli.run(['tenant', 'update', 'acme', '--unlimited', 'max_concurrent_turns'])).out).toContain(
    'max_concurrent_turns=unlimited requests_per_minute=12000 max_connections=unlimited',
  );
  expect(await cli.json(['tenant', 'suspend', id])).toMatchObject({ suspended_at: expect.any(String) });
  expect(await cli.run(['tenant', 'delete', 'acme'], 'acme\n')).toMatchObject({
    code: 1,
    err: expect.stringContaining('--yes'),
  });
  expect(await cli.json(['tenant', 'resume', id])).toMatchObject({ suspended_at: null });

  const deleting = cli.start(['tenant', 'delete', 'acme'], { terminal: true });
  await deleting.shows('Type acme');
  deleting.type('acme\r');
  expect((await deleting.ended).code).toBe(0);
  expect(await stack.operator.refusal('getTenant', { params: { id } })).toMatchObject({ status: 404 });
});

test('the local keys go to the local server only, and its absence is said without a stack', async () => {
  const { http } = await stack.tenant();
  const other = await stack.add('gateway');
  const local = (url) => JSON.stringify({ url, admin_key: http.key, operator_key: stack.operator.key });
  const [here, elsewhere] = [cliWith({}), cliWith({ PADDOCK_URL: other.url })];
  const refused = (pattern) => ({ code: 1, out: '', err: expect.stringMatching(pattern) });
  expect(await here.run(['sessions', 'list'])).toMatchObject(
    refused(/^error: No Paddock has been started.*\nStart one.*\n$/),
  );

  for (const cli of [here, elsewhere]) cli.write('local.json', local(http.url));
  expect(await here.json(['sessions', 'list'])).toEqual([]);
  expect(await elsewhere.run(['tenant', 'list'])).toMatchObject(refused(/PADDOCK_OPERATOR_KEY must be too/));

  await other.kill();
  here.write('local.json', local(other.url));
  expect(await here.run(['run', 'Go.'])).toMatchObject(refused(/^error: Cannot reach Paddock.*\nStart it.*\n$/));
});
