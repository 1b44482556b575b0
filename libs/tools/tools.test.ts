import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { FRESH_SHELL } from '#policy';
import { Sandboxes } from '#sandbox';
import { toolsFor } from './index.ts';

const LIMITS = { resultChars: 1000, captureBytes: 100_000, commandSeconds: 30, maxCommandSeconds: 40 };
const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const dataDirectory = fs.mkdtempSync(join(tmpdir(), 'paddock-tools-'));
let sandboxes, owner, shell;

beforeAll(async () => (sandboxes = await Sandboxes.open({ dataDirectory, idleMs: 60_000 })));
beforeEach(() => {
  owner = { tenantId: 't', sessionId: randomUUID(), tenantNumber: 1 };
  shell = FRESH_SHELL;
});
afterEach(() => sandboxes.purge(owner));
afterAll(async () => {
  await sandboxes.close();
  fs.rmSync(dataDirectory, { recursive: true });
});

const tool = (name) => toolsFor({ agent: { paddock: { tools: [] }, skills: [] } }).find((each) => each.name === name);
async function call(name, input, context = {}) {
  const result = await tool(name).run(input, {
    sandbox: sandboxes.get(owner),
    callId: randomUUID(),
    readOnly: false,
    shell,
    signal: new AbortController().signal,
    onOutput() {},
    limits: LIMITS,
    ...context,
  });
  shell = result.shell ?? shell;
  const { text } = result.parts[0];
  expect(text.length).toBeLessThanOrEqual(LIMITS.resultChars);
  expect(text.isWellFormed() && !text.includes('\0')).toBe(true);
  return { ...result, text };
}
const bash = (command, context) => call('bash', { command }, context);
const output = async (command) => (await bash(command)).text;
const put = (name, bytes) => bash(`base64 -d >${name} <<<${bytes.toString('base64')}`);
const bytesOf = async (name) => Buffer.from(await output(`base64 ${name}`), 'base64');
const refusal = (text) => ({ isError: true, text: expect.stringContaining(text) });

describe('inputs', () => {
  test.each([
    [
      'bash',
      { command: ' ls ', timeout_ms: '5000', restart: null, description: 'x' },
      { command: ' ls ', timeout_ms: 5000 },
    ],
    ['read', { file_path: 'a', view_range: '[1, "2"]' }, { file_path: 'a', view_range: [1, 2] }],
    ['grep', { pattern: '1', path: '' }, { pattern: '1' }],
    ['bash', { restart: 'True' }, { restart: true }],
  ])('%s takes %j', (name, given, parsed) => {
    expect(tool(name).input.parse(given)).toEqual(parsed);
  });

  test.each([
    ['bash', {}, 'required unless restart'],
    ['bash', { command: 'a\0b' }, 'NUL'],
    ['read', { file_path: '~/a' }, '/home/agent'],
    ['edit', { file_path: 'a', old_string: '', new_string: 'b' }, 'use write'],
  ])('%s refuses %j', async (name, given, reason) => {
    expect(await call(name, given)).toMatchObject(refusal(reason));
  });
});

describe('bash', () => {
  test('labels empty output, merges the streams in order and gives the exit code', async () => {
    expect(await bash('true')).toEqual({ parts: expect.anything(), text: '(no output)', isError: false });
    const failed = await bash('echo a; echo b >/dev/stderr; echo c; exit 3');
    expect(failed).toMatchObject({ text: 'a\nb\nc\n[Exit code 3]', isError: true });
  });

  test('never cuts a character in half, in the result or in the live output', async () => {
    for (const letters of [0, 1, 998, 999, 1000]) {
      const live = [];
      const command = `printf '%${letters}s'; printf '😀%.0s' {1..600}`;
      expect((await bash(command, { onOutput: (text) => live.push(text) })).text).toMatch(/left out[^]*😀$/u);
      expect(live.every((text) => text.isWellFormed())).toBe(true);
    }
    expect(await output(`printf '\\xf0\\x9f'; sleep 0.05; printf '\\x98\\x80'`)).toBe('😀');
  });

  test('gives what a terminal would show, in the result and in the live output', async () => {
    let live = '';
    const command = String.raw`printf '\033[3'; sleep 0.05; printf '2mPASS\033[0m\n'; printf '\r%s%%' {1..2000}`;
    expect((await bash(command, { onOutput: (text) => (live += text) })).text).toBe('PASS\n2000%');
    expect(live).toMatch(/^PASS\n[\d%\n]+$/);
  });

  test('summarises binary output, and marks a stray NUL', async () => {
    expect(await output('head -c 8 /dev/zero')).toContain('8 bytes of binary output');
    expect(await output(`printf 'one\\0two \\\\u0000'`)).toBe('one␀two \\u0000');
  });

  test.each(['sleep 300 & echo ok', 'setsid sleep 300 & echo ok'])('ends with the shell in %j', async (command) => {
    expect(await bash(command)).toMatchObject({ text: expect.stringMatching(/^ok\n.*killed: \w+/), isError: false });
  });

  test('stops at the time limit, which a call cannot raise past the maximum', async () => {
    const limits = { ...LIMITS, maxCommandSeconds: 1 };
    const result = await call('bash', { command: 'sleep 300 | cat', timeout_ms: 1e12 }, { limits });
    expect(result).toMatchObject({ ...refusal('Timed out after 1000 ms'), unfinished: 'unknown' });
  });

  test('keeps the output of an interrupted command', async () => {
    const stop = new AbortController();
    const result = await bash('echo begun; sleep 300', { signal: stop.signal, onOutput: () => stop.abort() });
    expect(result).toMatchObject({ text: expect.stringMatching(/^begun\n.*interrupted/), unfinished: 'unknown' });
  });

  test('waits for no pager, editor or input', async () => {
    const text = await output(`git init -q . 2>&-; git config user.name a; git config user.email a@example.com; cat
      git commit -q --allow-empty -m "$(seq 500)"; git -p log | wc -l; git commit --allow-empty`);
    expect(text).toMatch(/^504\nAborting commit due to empty commit message/);
  });

  test('bounds a flood in the result, the live output and the capture, which is outside the workspace', async () => {
    let live = '';
    const { text } = await bash('echo first; yes | head -c 5000000; echo last; yes >/dev/null &', {
      onOutput: (more) => (live += more),
    });
    expect(text).toMatch(/^first\n[^]*the first 100000 of 5000011 bytes[^]*\nlast\n.*killed/);
    expect(live.length).toBeLessThan(1100);
    expect(live).toContain('Live output stops');
    const [capture] = /\/var\/log\S+/.exec(text);
    expect(await output(`wc -c <${capture}; head -1 ${capture}; ls -A /workspace`)).toBe('100000\nfirst\n');
    expect(await output('yes & sleep 0.1')).toContain('killed');
  });

  test("bounds a session's captures in total", async () => {
    for (let floods = 0; floods < 6; floods++) await bash('seq 100000');
    expect(await output('cat /var/log/paddock/* | wc -c')).toBe('400000\n');
  });

  test('runs a command of half a megabyte, and keeps it out of the process list', async () => {
    expect(await output(`echo ${'x'.repeat(500_000)} | wc -c`)).toBe('500001\n');
    expect(await output('cat /proc/[0-9]*/cmdline | grep -ac in[v]isible # invisible')).toMatch(/^0\n/);
  });

  test.each(['', 'exit 1', 'set -eu; false', 'trap : EXIT', 'printf() { :; }; IFS=a; exec >&- 3>&-'])(
    'carries the directory and exported variables over %j',
    async (ending) => {
      await bash(`mkdir $'a\\n'; cd $'a\\n'; export A=$'\\'$(x)\\n' ; B=1; unset PAGER; ${ending}`);
      expect(shell).toEqual({ cwd: '/workspace/a\n', variables: { A: "'$(x)\n", PAGER: null } });
      const next = await bash('echo "$PWD|$A|$B|${PAGER-unset}"');
      expect([next.text, next.shell]).toEqual(["/workspace/a\n|'$(x)\n||unset\n", undefined]);
    },
  );

  test('carries no function, alias, start-up file or oversized value, and keeps its state over exec', async () => {
    const { text } = await bash(`f() { :; }; export -f f; alias g=ls; export KEPT=1 BIG=$(seq 20000)
      echo 'echo started' >~/.bashrc`);
    expect(text).toContain('not kept for the next command: BIG');
    expect(await output('exec echo replaced')).toBe('replaced\n');
    expect(await output('type -t f g; echo "$KEPT$BIG"')).toBe('1\n');
  });

  test('runs no code out of stored variables, and they do not reach the file tools', async () => {
    await bash('echo "echo sourced" >rc');
    const variables = { RANDOM: 'a[$(echo ran >&2)]', 'A;echo ran': '', BASH_ENV: '/workspace/rc', PATH: '/none' };
    shell = { cwd: '/workspace', variables };
    expect(await output('echo $PATH')).toBe('/none\n');
    expect((await call('read', { file_path: 'rc' })).text).toBe('1\techo sourced');
  });

  test('never runs a command in another directory than the one it was judged for', async () => {
    expect(await output('mkdir a; cd a; rmdir ../a')).toContain('starts in /workspace');
    shell = { ...shell, cwd: '/workspace/a' };
    expect(await bash('touch ran')).toMatchObject(refusal('did not run'));
    expect(await output('pwd; ls')).toBe('/workspace\n');
  });

  test('restarts with a fresh shell', async () => {
    await bash('cd /tmp; export A=1');
    await call('bash', { restart: true });
    expect(await output('echo "$PWD$A"')).toBe('/workspace\n');
  });
});

describe('read', () => {
  const read = (file_path, view_range) => call('read', { file_path, view_range });

  test('numbers lines, from the working directory, and pages without losing any', async () => {
    await bash('cd /tmp; seq 200 >n');
    expect((await read('n', [2, 3])).text).toBe('2\t2\n3\t3');
    const [, last, next] = /\t(\d+)\n\[.*\[(\d+), 0/.exec((await read('n')).text);
    expect(Number(next)).toBe(Number(last) + 1);
    expect((await read('n', [200, -1])).text).toBe('200\t200');
    expect(await read('n', [201, 0])).toMatchObject(refusal('ends after line 200'));
  });

  test('reaches the end of a large file, and cuts a long line', async () => {
    await bash(`seq 1000000 >n; printf '😀%.0s' {1..900} >wide`);
    expect((await read('n', [1_000_000, 0])).text).toBe('1000000\t1000000');
    expect((await read('wide')).text).toContain('Line 1 is too long');
  });

  test('shows an image by its content, unless it is damaged or too large', async () => {
    await put('a.txt', Buffer.from(PNG, 'base64'));
    expect((await read('a.txt')).parts[1]).toEqual({ type: 'image', mediaType: 'image/png', data: PNG });
    await bash('head -c 50 a.txt >cut.png; cp a.txt big.png; truncate -s 5M big.png');
    expect(await read('cut.png')).toMatchObject(refusal('damaged'));
    expect(await read('big.png')).toMatchObject(refusal('too large'));
  });

  test.each([
    ['touch a', 'is empty'],
    ['printf "a\\0b" >a', 'is binary: 3 bytes'],
    ['printf "caf\\xe9" >a', 'not valid UTF-8'],
    ['mkdir a', 'is a folder'],
    ['mkfifo a', 'not a regular file'],
    ['touch a; chmod 0 a', 'permission denied'],
    [`ln -s ${import.meta.filename} a`, 'does not exist'],
  ])('says what is wrong with file %#', async (setup, text) => {
    await bash(setup);
    expect((await read('a')).text).toContain(text);
  });
});

describe('write and edit', () => {
  const edit = (old_string, new_string, more) => call('edit', { file_path: 'a', old_string, new_string, ...more });

  test('write makes folders and keeps odd names and content as they are', async () => {
    await call('write', { file_path: "-d/$(x) '\n", content: '$HOME\r\n\0é' });
    expect((await bytesOf("./-d/$'$(x) \\'\\n'")).toString()).toBe('$HOME\r\n\0é');
  });

  test('both go through a link, keep the mode and leave no draft', async () => {
    await bash('touch real; chmod 751 real; ln -s real a');
    await call('write', { file_path: 'a', content: 'one one' });
    expect(await edit('one', 'two')).toMatchObject(refusal('more than once'));
    expect(await edit('three', 'two')).toMatchObject(refusal('not found'));
    expect((await edit('one', 'two', { replace_all: true })).text).toContain('2 places');
    expect(await output('ls -A; stat -c %a real; cat real')).toBe('a\nreal\n751\ntwo two');
  });

  test('a write whose content is cut short changes nothing', async () => {
    await bash('printf old >a');
    const real = sandboxes.get(owner);
    const sandbox = { run: (command) => real.run({ ...command, stdin: command.stdin.subarray(0, 2) }) };
    expect(await call('write', { file_path: 'a', content: 'new' }, { sandbox })).toMatchObject(refusal('not changed'));
    expect(await output('ls -A; cat a')).toBe('a\nold');
  });

  test.each(['utf8', 'utf16le'])('edit keeps a %s mark, CRLF and a missing last newline', async (encoding) => {
    await put('a', Buffer.from('\uFEFFone\r\ntwo\r\nthré', encoding));
    await edit('one\ntwo', 'zero\n1\ntwo');
    expect(await bytesOf('a')).toEqual(Buffer.from('\uFEFFzero\r\n1\r\ntwo\r\nthré', encoding));
  });

  test('edit refuses Latin-1 and leaves it alone', async () => {
    await put('a', Buffer.from('one café', 'latin1'));
    expect(await edit('one', 'two')).toMatchObject(refusal('not valid UTF-8'));
    expect((await bytesOf('a')).toString('latin1')).toBe('one café');
  });

  test('nothing writes to the workspace in read-only mode, or ever to the system', async () => {
    const readOnly = { readOnly: true };
    expect(await call('write', { file_path: 'a', content: '' }, readOnly)).toMatchObject(refusal('read-only'));
    expect(await bash('touch a', readOnly)).toMatchObject(refusal('Read-only file system'));
    expect(await call('write', { file_path: '/usr/a', content: '' })).toMatchObject(refusal('read-only'));
  });
});

describe('glob and grep', () => {
  const found = async (name, pattern, path) =>
    (await call(name, { pattern, path })).text.replaceAll('/workspace/', '').split('\n');
  beforeEach(() =>
    bash(`mkdir src .git node_modules; echo node_modules >.gitignore; mkfifo fifo
      printf -- '-x\\r\\n' | tee a.ts .b.ts src/c.tsx .git/d.ts node_modules/e.ts`),
  );

  test('glob anchors its pattern, and skips dependencies unless they are named', async () => {
    expect(await found('glob', '*.ts*')).toEqual(['.b.ts', 'a.ts']);
    expect(await found('glob', '/workspace/**/*.{ts,tsx}')).toEqual(['.b.ts', 'a.ts', 'src/c.tsx']);
    expect(await found('glob', './node_modules/*')).toEqual(['node_modules/e.ts']);
    expect(await found('glob', '*', 'node_modules')).toEqual(['node_modules/e.ts']);
    expect(await found('glob', '*.go')).toEqual(['No files in /workspace match.']);
    expect(await call('glob', { pattern: '../*' })).toMatchObject(refusal('leads outside'));
  });

  test('grep takes a pattern as text, skips what is ignored and explains a bad one', async () => {
    expect(await found('grep', '-x$')).toEqual(['.b.ts:1:-x', 'a.ts:1:-x', 'src/c.tsx:1:-x']);
    expect(await call('grep', { pattern: 'absent' })).toMatchObject({
      text: 'No matches in /workspace.',
      isError: false,
    });
    expect(await call('grep', { pattern: '(' })).toMatchObject(refusal('unclosed group'));
    expect(await call('grep', { pattern: 'x', path: 'fifo' })).toMatchObject(refusal('neither'));
  });

  test('grep says when there is more than fits', async () => {
    await bash('seq 100000 >n');
    expect((await found('grep', '\\d', 'n')).at(-1)).toContain('more results than fit');
  });
});
