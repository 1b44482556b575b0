// Each test does what a tool's description or message says to do, in a real sandbox.
import { LIMITS, refusal, tool, useSession } from './session.fixture.ts';
import { jobProgram } from './shell/script.ts';

const session = useSession();
const { bash, call, output, put } = session;
const read = (file_path, view_range) => call('read', { file_path, view_range });

describe("a monitor's line arrives while its pipe is still open", () => {
  /** The first line that the filter prints of a log that is followed for ever. */
  async function firstLine(filter, log = 'fine\nERROR one\n') {
    await put('log', Buffer.from(log));
    const stop = new AbortController();
    let printed = '';
    await session.sandbox.run({
      ...jobProgram(`tail -f log | ${filter}`, session.shell, true),
      readOnly: true,
      timeoutMs: 15_000,
      signal: stop.signal,
      onOutput(chunk, stream) {
        if (stream === 'stdout' && (printed += chunk).includes('\n')) stop.abort();
      },
    });
    return printed;
  }

  test.each([
    ['grep --line-buffered', 'grep --line-buffered ERROR'],
    ['grep -E --line-buffered "Deployed|ERROR|FAILED|Traceback"', null],
    ['sed -u', 'sed -u -n /ERROR/p'],
    ['stdbuf -oL', 'stdbuf -oL grep ERROR | stdbuf -oL cut -c1-9'],
    ['fflush() in awk', `awk '/E/{print; fflush()}'`],
    ['stdbuf -oL', `stdbuf -oL awk '/E/'`],
  ])('with %s', async (advice, filter) => {
    expect(tool('monitor').description).toContain(advice);
    expect(await firstLine(filter ?? advice)).toBe('ERROR one\n');
  });

  test('and awk still reads long lines and other record separators rightly', async () => {
    expect(await firstLine(`awk '{print length($0); fflush()}'`, `${'x'.repeat(100_000)}\n`)).toBe('100000\n');
    expect(await firstLine(`head -1 | awk -v RS=, 'END{print NR}'`, 'a,b,c\n')).toBe('3\n');
  });
});

test('the file that has the rest of a long output can be read and searched', async () => {
  const [path] = /\/var\/log\S+/.exec(await output('seq 5000'));
  expect((await read(path, [2500, 2500])).text).toBe('2500\t2500');
  expect((await call('grep', { pattern: '^2500$', path })).text).toBe(`${path}:2500:2500`);
});

test('a server can be started and used in one command, with curl', async () => {
  const command = `echo hello >a; python3 -m http.server 8123 &>/dev/null &
    curl -s --retry 20 --retry-delay 1 --retry-connrefused localhost:8123/a`;
  expect(await output(command)).toMatch(/^hello\n/);
});

test('a command that timed out finishes with the timeout_ms that is offered', async () => {
  const limits = { ...LIMITS, commandSeconds: 0.1 };
  const [, most] = /timeout_ms can be up to (\d+)/.exec((await bash('sleep 0.5', { limits })).text);
  expect((await call('bash', { command: 'sleep 0.5', timeout_ms: most }, { limits })).isError).toBe(false);
});

test('/home/agent is where ~ leads', async () => {
  await bash('echo here >~/a');
  const [home] = /\/home\S+/.exec((await read('~/a')).text);
  expect((await read(`${home}/a`)).text).toBe('1\there');
});

test('a folder can be listed with glob', async () => {
  await put('d/a', Buffer.from(''));
  expect(await read('d')).toMatchObject(refusal('use glob'));
  expect((await call('glob', { pattern: '*', path: 'd' })).text).toBe('/workspace/d/a');
});

test.each([
  ['latin1', 'café\n', [1, 1]],
  ['utf16le', `\uFEFF${'x\n'.repeat(2_500_000)}café\n`, [2_500_001, 0]],
])('iconv converts %s, and the file can then be read and edited', async (encoding, text, range) => {
  await put('a', Buffer.from(text, encoding));
  expect((await read('a', range)).text).toContain('iconv');
  await bash(`iconv -f ${encoding === 'latin1' ? encoding : 'utf-16'} -t utf-8 a >b && mv b a`);
  expect((await read('a', range)).text).toBe(`${range[0]}\tcafé`);
  expect((await call('edit', { file_path: 'a', old_string: 'é', new_string: 'e' })).isError).toBe(false);
});

test('sed changes a file that edit refuses', async () => {
  await put('a', Buffer.from('café one\n', 'latin1'));
  expect(await call('edit', { file_path: 'a', old_string: 'one', new_string: 'two' })).toMatchObject(refusal('sed'));
  await bash('sed -i s/one/two/ a');
  expect((await session.bytesOf('a')).toString('latin1')).toBe('café two\n');
});

test('a file that is deleted first is written in a form of its own', async () => {
  await put('a', Buffer.from('\uFEFFone\r\n'));
  await read('a');
  expect((await call('write', { file_path: 'a', content: 'two\n' })).text).toContain('delete it first');
  await bash('rm a');
  await call('write', { file_path: 'a', content: 'two' });
  expect(await session.bytesOf('a')).toEqual(Buffer.from('two'));
});

test('a line that is too long can be stepped over', async () => {
  await put('a', Buffer.from(`${'x'.repeat(5000)}\nnext\n`));
  const [, range] = /view_range (\[.*?])/.exec((await read('a')).text);
  expect((await read('a', range)).text).toBe('2\tnext');
});

test.each([
  ['grep', { pattern: '(?i)X' }],
  ['glob', { pattern: '**/*.{ts,tsx}' }],
])('%s goes on from the offset that it names, and misses nothing', async (name, input) => {
  await bash('mkdir d; echo x | tee d/{1..40}.ts {1..40}.tsx');
  const found = [];
  for (let offset = '0'; offset;) {
    const { text } = await call(name, { ...input, offset });
    found.push(...text.match(/^\/.*/gm));
    offset = /go on with offset (\d+)/.exec(text)?.[1];
  }
  expect([found.length, new Set(found).size]).toEqual([80, 80]);
  expect(await output('rg -l x | wc -l')).toBe('80\n');
});

test('web_fetch goes on from the offset that it names, and misses nothing', async () => {
  const text = Array.from({ length: 500 }, (_, number) => `${number}😀<page`).join(' ');
  const web = { fetch: (url) => ({ ok: true, url: url.href, status: 200, text, cut: null }) };
  let whole = '';
  for (let offset = '0'; offset;) {
    const result = await call('web_fetch', { url: 'http://a.example', offset }, { web });
    whole += /status="200">\n(.*)\n<\/page>/s.exec(result.text)[1];
    offset = /Go on with offset (\d+)/.exec(result.text)?.[1];
  }
  expect(whole.replaceAll('&lt;', '<')).toBe(text);
});
