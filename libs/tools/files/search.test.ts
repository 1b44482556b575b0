import { refusal, useSession } from '../session.fixture.ts';

const { bash, call } = useSession();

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
    for (const pattern of ['.', 'src/', 'src'])
      expect(await found('glob', pattern)).toEqual(['No files in /workspace match.']);
    expect(await call('glob', { pattern: '../*' })).toMatchObject(refusal('leads outside'));
  });

  test('glob lists a link to a file, and enters a linked folder only if the pattern begins with it', async () => {
    await bash(`touch AGENTS.md src/b.md; ln -s AGENTS.md CLAUDE.md; ln -s src 'd[o] cs'; ln -s src docs
      ln -s . loop; ln -s nowhere broken.md`);
    expect(await found('glob', '*.md')).toEqual(['AGENTS.md', 'CLAUDE.md']);
    expect(await found('glob', '**/*.md')).toEqual(['AGENTS.md', 'CLAUDE.md', 'src/b.md']);
    expect(await found('glob', 'docs/*.md')).toEqual(['docs/b.md']);
  });

  test.each(['echo .venv >>.gitignore', 'echo "*" >.venv/.gitignore'])(
    'glob does not let ignored files crowd out the others, after %j',
    async (ignoring) => {
      await bash(`mkdir -p .venv/lib; touch .venv/lib/{1..900}.py src/main.py; ${ignoring}`);
      expect(await found('glob', '**/*.py')).toEqual(['src/main.py', expect.stringContaining('too, in: .venv.')]);
      expect(await found('glob', '**/*')).not.toContain('.venv/lib/1.py');
      expect(await found('glob', '**/1.py')).toEqual(['.venv/lib/1.py']);
      expect((await found('glob', '.venv/**/*.py'))[0]).toBe('.venv/lib/1.py');
      const all = await call('glob', { pattern: '**/*.py', no_ignore: true });
      expect(all.text).toMatch(/^\/workspace\/src\/main.py\n\/workspace\/.venv\/lib\/1.py\n/);
    },
  );

  test('glob lists what is near the top first, and explains a bad pattern', async () => {
    await bash('mkdir -p env/lib; touch env/lib/{1..900}.py src/main.py');
    expect((await found('glob', '**/*.py'))[0]).toBe('src/main.py');
    expect(await call('glob', { pattern: '{a,b' })).toMatchObject(refusal('unclosed alternate group'));
  });

  test('grep obeys an ignore file above the folder that it searches', async () => {
    await bash('mkdir src/made; echo -x >src/made/f.ts; echo /src/made >>.gitignore');
    expect(await found('grep', '-x', 'src')).toEqual(['src/c.tsx:1:-x']);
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
