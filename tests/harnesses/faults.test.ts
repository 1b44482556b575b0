import { spawnSync } from 'node:child_process';
import { chmodSync, copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { textOf } from '#protocol';
import { eventually, Http, httpError, PIXEL_PNG, says, scratchDirectory, toolset, usage } from '#testing';
import { expectAccessible, useBrowser } from '../dashboard/browser.fixture.ts';
import { useSites } from '../network/network.fixture.ts';
import { PostgresLink } from '../recovery/postgres-link.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';
import { tenantFor } from './programs.fixture.ts';

const folder = scratchDirectory();
chmodSync(folder, 0o755);
copyFileSync(new URL('stand-in.fixture.js', import.meta.url), join(folder, 'stand-in.mjs'));
writeFileSync(join(folder, 'stand-in'), '#!/bin/sh\nexec node "$(dirname "$0")/stand-in.mjs" "$@"\n', { mode: 0o755 });
writeFileSync(
  join(folder, 'harnesses.yaml'),
  `codex: { command: stand-in }
claude-code: { command: stand-in }
old-codex: { based_on: codex, command: [stand-in, old] }
broken: { command: no-such-program }
mine:
  command: [stand-in, --acp, "\${MODEL}"]
  provider_types: anthropic
  env: { STAND_IN_URL: "\${MODEL_URL}", STAND_IN_KEY: "\${MODEL_KEY}" }
`,
);

const stack = useStack({
  settings: {
    PADDOCK_HARNESSES_DIR: folder,
    PADDOCK_WORKER_CONCURRENCY: '1',
    PADDOCK_MAX_WORKER_HARNESSES: '3',
    PADDOCK_HARNESS_IDLE_SECONDS: '6',
    PADDOCK_HARNESS_WAIT_SECONDS: '4',
    PADDOCK_HARNESS_INTERRUPT_SECONDS: '1',
    PADDOCK_MAX_HARNESS_FRAME_BYTES: '100000',
    PADDOCK_MAX_HARNESS_TURN_BYTES: '1000000',
  },
});
const browser = useBrowser(stack);
const site = useSites();
const codex = (fields) => tenantFor(stack, { harness: 'codex', provider: 'openai' }, fields);
const mine = (fields) => tenantFor(stack, { harness: 'mine', provider: 'anthropic' }, fields);
const said = async (session) => (await session.events('agent.message')).map(({ content }) => textOf(content));
const notices = async (session) => (await session.events('notice')).map(({ code }) => code);
const answers = async (session) =>
  (await session.file('answers'))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

test("an operator's ACP agent, which cannot be told to ignore a repository, is not started beside an untrusted one", async () => {
  const resources = [{ type: 'github_repository', url: `${(await site()).url}/shop`, paddock: { trusted: false } }];
  const session = await (await mine()).start('odd', { resources });
  expect(await session.ended()).toMatchObject({
    outcome: 'failed',
    message: expect.stringContaining('untrusted repository'),
  });
  expect(await session.events('harness.started')).toEqual([]);
});

test('a harness that is missing, broken, forbidden or incompatible with the model is refused, with the remedy', async () => {
  const tenant = await stack.tenant({ policy: { harnesses: ['native', 'codex', 'gemini', 'broken', 'mine'] } });
  const body = (harness) => ({ name: 'A', model: 'scripted-1', paddock: { harness } });
  const refusal = async (harness) => (await tenant.http.refusal('createAgent', { body: body(harness) })).message;
  expect(await refusal('gemini')).toMatch(
    /not installed.*npm install --prefix FOLDER @google\/gemini-cli.*PADDOCK_HARNESSES_DIR/,
  );
  expect(await refusal('other')).toMatch(/not installed.*harnesses\.yaml/);
  expect(await refusal('broken')).toMatch(/no-such-program does not start in a sandbox/);
  expect(await refusal('claude-code')).toMatch(/policy does not allow the harness claude-code/);
  expect(await refusal('codex')).toMatch(/cannot use anthropic\/scripted-1.*type openai/);
  expect((await tenant.http.call('listHarnesses')).data).toMatchObject([
    { name: 'native', allowed: true },
    { name: 'codex', version: '1.2.3', capabilities: { approvals: true, steering: true } },
    { name: 'claude-code', installed: true, allowed: false },
    { name: 'old-codex', protocol: 'one-shot', capabilities: { approvals: false } },
    { name: 'broken' },
    { name: 'mine', protocol: 'acp', problem: null },
    { name: 'gemini', installed: false },
  ]);

  const { id: agent } = await tenant.http.call('createAgent', { body: body('mine') });
  await tenant.http.call('putPolicy', { body: { harnesses: 'native' } });
  const session = await tenant.start('hello', { agent });
  expect(await session.ended()).toMatchObject({
    outcome: 'failed',
    message: expect.stringMatching(/does not allow the harness mine/),
  });
  expect(await session.events('harness.started')).toEqual([]);
});

test('a record with a raw U+2028 is one record', async () => {
  const session = await (await codex()).start('hello');
  expect(await session.ended()).toMatchObject({ outcome: 'completed' });
  expect(await said(session)).toEqual(['one\u2028two\u2029three']);
});

describe('every request is answered, and declined by default', () => {
  test("in Codex's protocol, even after the turn ends; a command that ran without asking is recorded as unasked", async () => {
    const session = await (await codex()).start('odd');
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    await session.fileAppears('finished');
    const decline = { result: { decision: 'decline' } };
    expect(await answers(session)).toMatchObject([
      { error: { code: -32_601 } },
      decline,
      decline,
      { result: { answers: {} } },
      { result: { action: 'decline' } },
      decline,
    ]);
    expect(await notices(session)).toEqual(Array(5).fill('harness_declined'));
    expect(await session.events('plan.updated')).toMatchObject([
      { entries: [{ text: 'Look', status: 'in_progress' }] },
    ]);
    expect(await session.events('agent.tool_use')).toMatchObject([
      { input: { command: 'ls' }, paddock: { unasked: true, rule: null } },
    ]);
    expect(await session.results()).toMatchObject([{ outcome: 'ran', text: 'seen' }]);
  });

  test("in Claude Code's protocol, where MCP errors become notices and the output must end with a result", async () => {
    const session = await (await tenantFor(stack, { harness: 'claude-code', provider: 'anthropic' })).start('odd');
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    expect(await answers(session)).toMatchObject([
      { response: { subtype: 'error' } },
      { response: { response: { behavior: 'deny' } } },
    ]);
    expect(await notices(session)).toEqual(['harness_mcp_failed', 'harness_declined', 'harness_declined']);
    await session.send('quit');
    expect(await session.ended()).toMatchObject({
      outcome: 'failed',
      message: expect.stringMatching(/exited with code 0/),
    });
  });

  test('in ACP, where no "always" is ever chosen, and the command counts rather than its title', async () => {
    const session = await (await mine()).start('odd');
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    const rejected = { result: { outcome: { optionId: 'id-reject_once' } } };
    expect(await answers(session)).toMatchObject([
      { error: { code: -32_601 } },
      { error: { code: -32_602 } },
      rejected,
      rejected,
    ]);
    expect(await session.results()).toMatchObject([{ outcome: 'denied', text: expect.stringContaining('no-listing') }]);
  });
});

test('the policy judges each file of a patch, the target of a move, and a request for permissions', async () => {
  const session = await (await codex()).start('patch');
  await session.ended();
  expect(await session.results()).toMatchObject([
    { outcome: 'denied', text: expect.stringContaining('write /workspace/secrets/b') },
    { outcome: 'ran' },
  ]);
  expect((await session.events('agent.tool_use'))[1]).toMatchObject({
    name: 'harness_tool',
    input: { name: 'permissions' },
  });
  expect(await answers(session)).toMatchObject([{ result: { decision: 'decline' } }, { result: { scope: 'turn' } }]);
});

test("a patch's approval shows each file, however long the one before it", async () => {
  const { start, tenant } = await codex({ tools: toolset('always_ask') });
  const page = await browser.signedIn(tenant, 'approver');
  const session = await start('bigPatch');
  const card = page.getByRole('article');
  await card.getByText('update /workspace/a to /workspace/b').waitFor();
  expect(await card.locator('del, ins').allTextContents()).toEqual([
    ...Array(24).fill('+A line.'),
    '-to staging',
    '+to production',
  ]);
  await card.getByRole('button', { name: 'Show the rest' }).click();
  expect(await card.locator('ins').count()).toBe(41);
  await expectAccessible(page, 'patch approval');
  // An answer could come after the program has been closed for waiting, so the turn is stopped instead.
  await session.interrupt();
  await session.ended();
});

test('a harness that ignores an interrupt is killed with its whole process tree', async () => {
  const { start, tenant } = await codex();
  const session = await start('deaf');
  await session.fileAppears('begun');
  await session.interrupt();
  expect(await session.ended()).toMatchObject({ outcome: 'interrupted' });
  expect(await session.events('harness.ended')).toMatchObject([{ reason: 'stopped' }]);
  const lock = join(stack.environment.PADDOCK_DATA_DIR, 'sandboxes', tenant.id, session.id, 'workspace', 'lock');
  expect(spawnSync('flock', ['-n', lock, 'true']).status).toBe(0);
});

test('a crash fails the turn with the end of stderr and cancels its approval; the next message resumes, or begins anew with a notice', async () => {
  const session = await (await codex()).start('dying');
  const { id } = await session.approval();
  expect(await session.ended()).toMatchObject({
    outcome: 'failed',
    message: expect.stringMatching(/code 3[^]*the wheels came off/),
  });
  expect(await session.http.call('getApproval', { params: { id } })).toMatchObject({ status: 'cancelled' });

  for (const [text, message] of [
    ['forget', null],
    ['huge', expect.stringContaining('PADDOCK_MAX_HARNESS_FRAME_BYTES')],
    ['flood', expect.stringContaining('PADDOCK_MAX_HARNESS_TURN_BYTES')],
    ['again', null],
  ]) {
    if (text === 'huge') expect(await notices(session)).toEqual([]);
    await session.send(text);
    expect(await session.ended()).toMatchObject({ message });
  }
  expect(await notices(session)).toEqual(['harness_thread_lost', 'harness_thread_lost']);
});

test("a turn goes on when Postgres is lost at a program's start, and a crash keeps its cause when it is lost at the end", async () => {
  const link = await PostgresLink.to(stack.database.url);
  const { worker } = await stack.addPool('shaky', { DATABASE_URL: link.url });
  try {
    const { tenant, start } = await codex();
    await stack.operator.call('updateTenant', { params: { id: tenant.id }, body: { quotas: { pool: 'shaky' } } });
    const atStart = link.lose('answer', 'harness.started');
    const session = await start('hello');
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    await atStart;
    expect(await session.events('harness.started')).toHaveLength(1);

    const atEnd = link.lose('request', 'the wheels came off');
    const dying = await start('dying');
    expect(await dying.ended()).toMatchObject({ message: expect.stringContaining('the wheels came off') });
    await atEnd;
  } finally {
    await worker.stop();
    link.close();
  }
});

test('a harness that waits for an approval holds no slot and is closed in time; the answer then resumes it, for that call only', async () => {
  const { start } = await codex();
  const session = await start('touch');
  const approval = await session.approval();
  expect(approval).toMatchObject({ input: { command: 'touch it' }, cwd: '/workspace/sub' });
  expect(await (await start('hello')).ended()).toMatchObject({ outcome: 'completed' });
  expect(await session.next('harness.ended')).toMatchObject({ reason: 'waited' });

  await session.decide(approval, 'allow');
  expect(await session.ended()).toMatchObject({ outcome: 'completed' });
  expect(await answers(session)).toMatchObject([{ result: { decision: 'accept' } }]);
  expect(await session.events('tool.started')).toMatchObject([{ approval_id: approval.id }]);
  await session.send('touch');
  expect((await session.approval()).id).not.toBe(approval.id);
  await session.interrupt();
  await session.ended();
});

test("a worker's programs are capped and idle ones closed; a loaded session's replayed messages are not logged again", async () => {
  const { start } = await mine();
  const sessions = [];
  for (const text of ['one', 'two', 'three']) {
    sessions.push(await start(text));
    await sessions.at(-1).ended();
  }
  const [first, , third] = sessions;
  expect(await first.events('harness.ended')).toMatchObject([{ reason: 'evicted' }]);
  const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PIXEL_PNG } };
  await first.post({ type: 'user.message', content: [image, { type: 'text', text: 'again' }] });
  await first.ended();
  expect([await said(first), await notices(first)]).toEqual([['Heard one', 'Heard again'], ['image_dropped']]);
  expect(await third.next('harness.ended')).toMatchObject({ reason: 'idle' });

  await first.send('once more');
  await first.ended();
  await first.http.call('archiveSession', { params: first.params });
  await eventually(async () => (await stack.sql('SELECT FROM sessions WHERE harness_id IS NOT NULL')).length === 0);
});

describe('the model proxy', () => {
  test("gives a token access only to the session's model, and removes the provider's own tools", async () => {
    const { start } = await mine();
    stack.model.script(says('Hi.'));
    const session = await start('proxy');
    await session.ended();
    expect(await said(session)).toEqual(['401 401 403 403 404 200']);
    expect(stack.model.requests.map(({ body }) => [body.tools.map(({ name }) => name), body.mcp_servers])).toEqual([
      [['own'], undefined],
    ]);
    expect(await new Http(stack.gateway.url, await session.file('token')).refusal('listSessions')).toMatchObject({
      status: 401,
    });
  });

  test("stops a program that loops at the agent's step limit, and estimates usage that is not reported", async () => {
    const { start } = await mine({ paddock: { harness: 'mine', max_steps: 3 } });
    stack.model.respond(() => [says('More.'), usage(null)]);
    const session = await start('spend');
    expect(await session.ended()).toMatchObject({ outcome: 'max_steps', steps: 3 });
    expect(stack.model.requests).toHaveLength(3);
    expect(
      (await session.events('span.model_request_end')).map(({ paddock }) => [paddock.estimated, paddock.cost_usd > 0]),
    ).toEqual(Array(3).fill([true, true]));
  });

  test("retries as the native loop does, and shows a provider's refusal without its key", async () => {
    const { start } = await mine();
    stack.model.script(httpError(529), says('Hi.'), httpError(401, { message: `Wrong key ${stack.model.apiKey}` }));
    const session = await start('once');
    expect(await session.next('session.error')).toMatchObject({ error: { retry_status: { type: 'retrying' } } });
    expect(await session.ended()).toMatchObject({ outcome: 'completed', steps: 1 });
    expect(await said(session)).toEqual(['200']);
    await session.send('once');
    expect(await session.ended()).toMatchObject({
      outcome: 'failed',
      message: expect.stringContaining('Wrong key [key]'),
    });
  });
});

test('a one-shot run whose output ends with no result is a failure', async () => {
  const session = await (
    await tenantFor(stack, { harness: 'old-codex', provider: 'openai' })
  ).start('go', { paddock: { mode: 'read_only' } });
  expect(await session.ended()).toMatchObject({
    outcome: 'failed',
    message: expect.stringContaining('ended with no result'),
  });
});
