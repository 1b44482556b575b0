import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, realpathSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import { scratchDirectory } from '#testing';
import { environmentFor, runCommand } from './run-command.ts';
import { load, resolveInFolder, save } from './files.ts';
import { LocalPolicy, readLocalPolicy } from './local-policy.ts';
import { LocalApprovals } from './approvals.ts';

const never = new AbortController().signal;
const policyOf = (source, folder = '/srv/app') => new LocalPolicy(readLocalPolicy(source).policy, folder, ['/etc/own']);

describe('the local policy', () => {
  const decision = (policy, command) => policy.judge('bash', [{ command }], 'agent', []).decision;

  test.each(['', '\uFEFF# nothing yet\r\n', 'rules: []', '{}', 'rules: [{decision: allow, command: pwd}]'])(
    'asks by default: %j',
    (source) => expect(decision(policyOf(source), 'ls')).toBe('ask'),
  );

  test('knows a path by each of its names, whatever the folder is called', () => {
    const folder = join(homedir(), '{a,b}');
    const policy = policyOf('{default: allow, rules: [{decision: deny, path: [.env, /workspace/w, ~/h]}]}', folder);
    const denied = ['.env', 'w', `'${folder}/.env'`, "~/'{a,b}'/.env", '~/h', join(homedir(), 'h'), '/etc/own'];
    expect(denied.filter((path) => decision(policy, `echo > ${path}`) !== 'deny')).toEqual([]);
    expect(decision(policy, 'echo > other')).toBe('allow');
  });

  test('can lower the limits on questions but not raise them, and says what has no effect', () => {
    const source = 'approvals: {expire_after_seconds: 600, max_pending: 2}\nnetwork: {blocked_hosts: [a.example]}';
    expect(policyOf(source).approvals).toMatchObject({ expireAfterSeconds: 60, maxPending: 2 });
    expect(readLocalPolicy(source).warnings.map(({ path }) => path)).toEqual([
      'network',
      'approvals.expire_after_seconds',
    ]);
    expect(readLocalPolicy('rules: [{decision: deny, tool: "device:a/bash"}]').problems).toMatchObject([
      { path: 'rules[0].tool' },
    ]);
  });
});

describe('local approvals', () => {
  beforeEach(() => void jest.useFakeTimers());
  afterEach(() => void jest.useRealTimers());

  function asking(...replies) {
    const policy = policyOf('default: ask');
    const asked = [];
    const owner = {
      ask({ call, signal }) {
        asked.push(call.input.command);
        return Promise.resolve(
          replies.shift() ?? new Promise((end) => signal.addEventListener('abort', () => end(null))),
        );
      },
    };
    const approvals = new LocalApprovals(owner, policy.approvals);
    const decide = async (command, person = 'ann', signal = new AbortController().signal) => {
      const call = { input: { command }, caller: { agent: { id: 'agent' }, requested_by: [{ id: person }] } };
      const judge = (grants) => policy.judge('bash', [call.input], 'agent', grants);
      return (await approvals.decide(call, judge, signal))?.outcome ?? 'runs';
    };
    return { asked, decide };
  }

  test('at most 50 wait, a withdrawn one makes room, and each expires after 60 s', async () => {
    const { asked, decide } = asking();
    const withdrawn = new AbortController();
    const waiting = Array.from({ length: 49 }, () => decide('ls'));
    const last = decide('ls', 'ann', withdrawn.signal);
    expect(await decide('ls')).toBe('inbox_full');
    withdrawn.abort();
    expect(await last).toBe('not_started');
    waiting.push(decide('ls'));
    await jest.advanceTimersByTimeAsync(59_999);
    expect(asked).toEqual(['ls']);
    await jest.advanceTimersByTimeAsync(1);
    expect(await Promise.all(waiting)).toEqual(Array(50).fill('expired'));
  });

  test('a timed grant covers similar calls of that caller, waiting ones too, until it runs out', async () => {
    const no = { kind: 'deny', reason: '' };
    const { decide } = asking({ kind: 'allow', seconds: 30 }, no, no, no);
    expect(await Promise.all([decide('git diff'), decide('git diff a')])).toEqual(['runs', 'runs']);
    expect([await decide('git push'), await decide('git diff', 'bob')]).toEqual(['denied', 'denied']);
    jest.advanceTimersByTime(29_999);
    expect(await decide('git diff')).toBe('runs');
    jest.advanceTimersByTime(1);
    expect(await decide('git diff')).toBe('denied');
  });
});

test('a path stays in the folder, whatever its links', async () => {
  const top = realpathSync(scratchDirectory());
  const folder = join(top, 'app');
  mkdirSync(folder);
  mkdirSync(join(top, 'app2'));
  const links = { up: '..', sibling: '../app2', dangling: '../new', loop: 'loop', here: '.' };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(folder, name));
  for (const path of [
    '../app/x',
    '/etc/hosts',
    '/workspace2/x',
    'up/x',
    'sibling/a/b',
    'dangling',
    'dangling/x',
    'loop',
  ])
    await expect(resolveInFolder(folder, path)).rejects.toThrow(/folder|link/);
  for (const path of ['..a/b', '/workspace/..a/b', 'here/..a/b', 'up/app/..a/b'])
    expect((await resolveInFolder(folder, path)).real).toBe(join(folder, '..a/b'));
});

test('a file keeps its mode and is read within bounds, and only a regular one is touched', async () => {
  const [file, fifo] = ['file', 'fifo'].map((name) => join(scratchDirectory(), name));
  writeFileSync(file, '', { mode: 0o700 });
  await save(file, Buffer.from(`${'a\n'.repeat(100_000)}last line`), { bytes: Buffer.from(''), maxBytes: 4 });
  expect(statSync(file).mode & 0o777).toBe(0o700);
  const { bytes, complete } = await load(file, { maxBytes: 4, firstLine: 100_001, signal: never });
  expect([bytes.toString(), complete]).toEqual(['last', false]);
  execFileSync('mkfifo', [fifo]);
  await expect(load(fifo, { maxBytes: 4, firstLine: 1, signal: never })).rejects.toThrow('not a regular file');
  await expect(save(fifo, bytes)).rejects.toThrow('not a regular file');
});

test('of calls that replace one version of a file, only one does', async () => {
  const file = join(scratchDirectory(), 'file');
  for (const old of [undefined, { bytes: Buffer.from('old'), maxBytes: 100 }]) {
    const saved = await Promise.all([0, 1, 2, 3].map((number) => save(file, Buffer.from(`${number}`), old)));
    expect(saved.flatMap((done, number) => (done ? `${number}` : []))).toEqual([readFileSync(file, 'utf8')]);
    writeFileSync(file, 'old');
  }
});

test("a command's output and time are bounded, and it leaves nothing running", async () => {
  const cwd = scratchDirectory();
  const env = environmentFor([], { PATH: process.env.PATH });
  const run = (command, more) =>
    runCommand(command, { cwd, env, timeoutMs: 30_000, resultChars: 1000, signal: never, ...more });
  const long = await run('seq 100000; sleep 60 & echo $! > pid; exit 3');
  expect(long.text).toMatch(/^1\n2\n.*characters left out.*100000\n\[Exit code 3]$/s);
  expect(long.text.length).toBeLessThanOrEqual(1000);
  expect(() => realpathSync(`/proc/${readFileSync(join(cwd, 'pid'), 'utf8').trim()}/cwd`)).toThrow('ENOENT');
  expect(await run('sleep 60', { timeoutMs: 50 })).toMatchObject({
    outcome: 'unknown',
    text: expect.stringContaining('Timed out'),
  });
  expect(await run('true', { cwd: join(cwd, 'gone') })).toMatchObject({ outcome: 'not_started' });
  expect(() => environmentFor(['PADDOCK_API_KEY'], { PADDOCK_API_KEY: 'dummy' })).toThrow("Paddock's own");
});

test('no output is lost when a command ends before its relay has begun', async () => {
  const options = { cwd: '/', env: { PATH: process.env.PATH }, timeoutMs: 30_000, resultChars: 1000, signal: never };
  for (let round = 0; round < 10; round++) {
    const answers = await Promise.all(Array.from({ length: 16 }, () => runCommand('echo hi; kill 0', options)));
    expect(new Set(answers.map(({ text }) => text))).toEqual(new Set(['hi\n[Exit code 143]']));
  }
});
