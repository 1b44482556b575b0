import { onlyReads } from './only-reads.ts';
import { FRESH_SHELL } from './state.ts';

test.each([
  'sleep 2',
  'cat a.txt | grep -n x | sort -u | uniq -c | head -5 2>/dev/null',
  'wc -l < a.txt && echo "$(ls src/*.ts)" >&2',
  'until [ -e go ]; do sleep 0.05; done',
  "timeout 5 bash -c 'ls -la'",
  "find . -name '*.ts' -exec grep -l x {} +",
  "sed -n '10,20p' a.txt",
  'git log --oneline -5; git status',
  'rg -n todo src',
])('%s only reads', (line) => expect(onlyReads(line, FRESH_SHELL)).toBe(true));

test.each([
  'echo a > a.txt',
  'cat a.txt | tee b.txt',
  'echo "$(touch a)"',
  'cd src && ls',
  'export A=1',
  'LANG=C; ls',
  'echo ${LANG:=C}',
  './ls',
  'PATH=. ls',
  '$PROGRAM',
  'ls() { rm a; }; ls',
  'ls | xargs rm',
  'ls | xargs sort',
  'find . -delete',
  'find . -exec rm {} +',
  'sort -ro a.txt a.txt',
  'sort $OPTIONS a.txt',
  'uniq a.txt b.txt',
  'sed -i s/a/b/ a.txt',
  "sed -n '1w b.txt' a.txt",
  'sed -n 1p -i a.txt',
  'rg --pre ./script x',
  'git diff --output=a.txt',
  'git push',
  'curl http://example.test',
  'cat < /dev/tcp/example.test/80',
  'nohup ls',
  'time -o a.txt ls',
  'bash script.sh',
  'echo "unclosed',
])('%s may do more', (line) => expect(onlyReads(line, FRESH_SHELL)).toBe(false));

test('after PATH has been exported, a name no longer says what runs', () => {
  expect(onlyReads('ls', { ...FRESH_SHELL, variables: { PATH: '/workspace/bin' } })).toBe(false);
});
