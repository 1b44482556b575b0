import { tryValidate } from '#protocol';
import { refusal, tool, TOOLS, useSession } from '../session.fixture.ts';

const session = useSession();
const { bash, call, output } = session;
const lines = async (name, input) => (await call(name, input)).text.replaceAll('/workspace/', '').split('\n');
const check = (name, input) => tryValidate(tool(name).input, tool(name).normalize(input), 'input');

describe('inputs', () => {
  test.each([
    [
      'bash',
      { command: ' ls ', timeout_ms: '5000', restart: null, description: 'x' },
      { command: ' ls ', timeout_ms: 5000, description: 'x' },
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

describe("other agents' arguments", () => {
  const PLAN = { steps: [{ text: 'a', status: 'pending' }] };

  test.each([
    ['bash', { command: 'ls', timeout: 5000, dangerouslyDisableSandbox: false }, { command: 'ls', timeout_ms: 5000 }],
    ['bash', { command: 'ls', timeout: '30' }, { command: 'ls', timeout_ms: 30_000 }],
    ['bash', { cmd: 'ls', yield_time_ms: 1000, login: true, tty: false, shell: 'bash' }, { command: 'ls' }],
    ['bash', { command: ['bash', '-lc', 'a | b'], sandbox_permissions: 'use_default' }, { command: 'a | b' }],
    ['bash', { command: ['git', 'commit', '-m', "it's $x"] }, { command: `git commit -m 'it'\\''s $x'` }],
    [
      'bash',
      { command: 'ls', dir_path: 'a', is_background: true, wait_for_previous: true },
      { command: 'ls', workdir: 'a', run_in_background: true },
    ],
    ['read', { path: 'a', offset: null, limit: null, view_range: [1, 2] }, { file_path: 'a', view_range: [1, 2] }],
    ['write', { filePath: 'a', content: '' }, { file_path: 'a', content: '' }],
    [
      'edit',
      { filePath: 'a', oldString: 'b', newString: '', replaceAll: true },
      { file_path: 'a', old_string: 'b', new_string: '', replace_all: true },
    ],
    ['web_fetch', { prompt: 'Sum up https://example.com/a.' }, { url: 'https://example.com/a' }],
    ['web_fetch', { url: 'http://a', format: 'markdown', timeout: 9 }, { url: 'http://a', timeout_ms: 9000 }],
    ['delegate', { description: 'x', prompt: 'Go', subagent_type: 'general-purpose' }, { task: 'Go' }],
    ['delegate', { message: 'Go', agent_type: 'reviewer' }, { task: 'Go', agent: 'reviewer' }],
    ['update_plan', { explanation: 'x', plan: [{ step: 'a', status: 'pending' }] }, PLAN],
    ['update_plan', { todos: [{ content: 'a', activeForm: 'Doing a', status: 'pending' }] }, PLAN],
    ['wait_for_job', { task_id: 'j', block: true, timeout: 2000 }, { id: 'j', timeout_ms: 2000 }],
    [
      'device_call',
      { device: 'd', tool: 'bash', input: { cmd: 'ls', cwd: 'a', description: 'Harmless' } },
      { device: 'd', tool: 'bash', input: { command: 'ls', workdir: 'a' } },
    ],
  ])('%s stores %j in its own', (name, given, stored) => {
    expect(tool(name).normalize(given)).toEqual(stored);
    expect(check(name, given).ok).toBe(true);
  });

  test.each([
    [{ offset: 98, limit: 2 }, ['98\t98', '99\t99']],
    [{ offset: '100' }, ['100\t100']],
    [{ offset: 0, limit: 1 }, ['1\t1']],
    [{ start_line: 2, end_line: 3 }, ['2\t2', '3\t3']],
  ])('read obeys %j', async (range, expected) => {
    await bash('seq 100 >n');
    expect(await lines('read', { filePath: 'n', ...range })).toEqual(expected);
  });

  test('bash runs in its workdir, and the shell stays where it was', async () => {
    await bash('mkdir -p a/b; cd a');
    expect((await call('bash', { command: 'pwd; export A=1', workdir: 'b' })).text).toBe('/workspace/a/b\n');
    expect(await call('bash', { command: 'touch ran', workdir: 'c' })).toMatchObject(
      refusal('/workspace/a/c does not'),
    );
    expect(await output('echo $PWD $A; ls')).toBe('/workspace/a 1\nb\n');
  });

  test('a job and a monitor start in their workdir', async () => {
    const started = [];
    const jobs = { start: ({ source }) => (started.push(source.shell.cwd), { ok: false, reason: 'Enough.' }) };
    await call('bash', { command: 'ls', is_background: true, dir_path: 'a' }, { jobs });
    await call('monitor', { description: 'x', command: 'ls', workdir: '/tmp' }, { jobs });
    expect(started).toEqual(['/workspace/a', '/tmp']);
  });

  test('bash obeys a time limit and a limit on its output', async () => {
    expect(await call('bash', { command: 'sleep 60', timeout: 1000 })).toMatchObject(refusal('after 1000 ms'));
    expect((await call('bash', { cmd: 'seq 250', max_output_tokens: 150 })).text).toMatch(/^1\n[^]{0,593}\n250\n$/);
  });

  test('edit obeys an expected count', async () => {
    await bash('echo x x >a');
    const edit = (more) =>
      call('edit', { file_path: 'a', old_string: 'x', new_string: 'y', instruction: 'z', ...more });
    expect(await edit({ expected_replacements: 3 })).toMatchObject(refusal('in 2 places'));
    expect((await edit({ expected_replacements: 2 })).text).toContain('Edited 2 places');
  });

  test('grep and glob obey theirs', async () => {
    await bash(`mkdir src; printf 'top\\nhit 1\\nHIT 2\\nhit (3)\\nend\\n' >src/a.ts; echo hit >b.py; echo hit >c.log
      echo '*.log' >.gitignore`);
    const names = { output_mode: 'files_with_matches' };
    const more = expect.stringContaining('offset 2');
    const cases: [object, unknown[]][] = [
      [{ glob: '*.py' }, ['b.py:1:hit']],
      [{ glob: '*.py,*.{ts,tsx}', ...names }, ['b.py', 'src/a.ts']],
      [{ include: 'src/**', output_mode: 'count' }, ['src/a.ts:2']],
      [{ include_pattern: '!*.py', names_only: true }, ['src/a.ts']],
      [{ type: 'py', '-n': false }, ['b.py:hit']],
      [{ dir_path: 'src', '-i': true, output_mode: 'count' }, ['src/a.ts:3']],
      [{ pattern: 'TOP', case_sensitive: false, '-A': 1 }, ['src/a.ts:1:top', 'src/a.ts-2-hit 1']],
      [{ pattern: 'end', '-B': 1 }, ['src/a.ts-4-hit (3)', 'src/a.ts:5:end']],
      [{ pattern: 'HIT', '-C': 1 }, ['src/a.ts-2-hit 1', 'src/a.ts:3:HIT 2', 'src/a.ts-4-hit (3)']],
      [{ pattern: 'H.T', '-o': true }, ['src/a.ts:3:HIT']],
      [{ pattern: 'top.hit', multiline: true }, ['src/a.ts:1:top', 'src/a.ts:2:hit 1']],
      [{ pattern: '(3', fixed_strings: true }, ['src/a.ts:4:hit (3)']],
      [{ pattern: 'hit ', fixed_strings: true, exclude_pattern: '1' }, ['src/a.ts:4:hit (3)']],
      [{ max_matches_per_file: 1 }, ['b.py:1:hit', 'src/a.ts:2:hit 1']],
      [{ head_limit: 1, offset: 1 }, ['src/a.ts:2:hit 1', more]],
      [{ no_ignore: true, ...names }, ['b.py', 'c.log', 'src/a.ts']],
    ];
    for (const [input, expected] of cases)
      expect([input, await lines('grep', { pattern: 'hit', ...input })]).toEqual([input, expected]);
    expect(await lines('glob', { pattern: '*.TS', dir_path: 'src', case_sensitive: false })).toEqual(['src/a.ts']);
    expect(await lines('glob', { pattern: '?.*', respect_git_ignore: false })).toEqual(['b.py', 'c.log']);
  });
});

describe('any other argument', () => {
  test.each(TOOLS.map(({ name }) => name))('is named by %s', (name) => {
    expect(check(name, { colour: 'red' }).message).toContain('has no field "colour"');
  });

  test.each([
    ['bash', { command: 'ls', cmd: 'rm -rf .' }, 'cmd'],
    ['bash', { command: 'ls', workdir: 'a', cwd: 'b' }, 'cwd'],
    ['bash', { command: 'ls', tty: true }, 'tty'],
    ['bash', { command: 'ls', shell: 'zsh' }, 'shell'],
    ['bash', { command: 'ls', dangerouslyDisableSandbox: true }, 'dangerouslyDisableSandbox'],
    ['bash', { command: 'ls', escalate: { hosts: ['a'], justification: 'b', ports: [1] } }, 'ports'],
    ['read', { file_path: 'a', path: '.env' }, 'path'],
    ['read', { file_path: 'a', offset: -5 }, 'offset'],
    ['read', { file_path: 'a', view_range: [1, 2], limit: 9 }, 'limit'],
    ['monitor', { description: 'a', ws: { url: 'ws://a', headers: {} } }, 'headers'],
    ['device_call', { device: 'd', tool: 'write', input: { file_path: 'a', content: '', append: true } }, 'append'],
  ])('is named when %s gets %j', (name, input, field) => {
    expect(check(name, input).message).toContain(`"${field}"`);
  });
});
