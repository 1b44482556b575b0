import { PIXEL_PNG as PNG, pngOf, sidesOf } from '#testing';
import { refusal, useSession } from '../session.fixture.ts';

const session = useSession();
const { bash, bytesOf, call, output, put } = session;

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
    await bash('head -c 50 a.txt >cut.png; cp a.txt big.png; truncate -s 33M big.png');
    expect(await read('cut.png')).toMatchObject(refusal('damaged'));
    expect(await read('big.png')).toMatchObject(refusal('too large'));
  });

  test('scales a large image down, and says so', async () => {
    await put('photo.png', pngOf(3000, 1000, 1));
    const { text, parts } = await read('photo.png');
    expect(text).toBe('/workspace/photo.png (image/png, 3000×1000, shown at 2000×667)');
    expect(sidesOf(parts[1])).toEqual([2000, 667]);
  });

  test.each([
    ['9.15 AM.txt', '9.15\u202fAM.txt', String.raw`"/workspace/9.15\u202fAM.txt"`],
    ['caf\u00e9/a', 'cafe\u0301/a', String.raw`"/workspace/cafe\u0301/a"`],
    ["Ann's.md", 'ann’s.md', String.raw`"/workspace/ann\u2019s.md"`],
    ['src/app.js', 'src/app.ts', '"/workspace/src/app.ts"'],
  ])('of the missing %j, names %j in a form that can be sent back', async (asked, real, shown) => {
    await put(real, Buffer.from('found'));
    await put('other', Buffer.from(''));
    const hint = refusal(`does not exist. Did you mean ${shown}?`);
    expect(await read(asked)).toMatchObject(hint);
    expect(await call('edit', { file_path: asked, old_string: 'a', new_string: 'b' })).toMatchObject(hint);
    expect(await call('grep', { pattern: 'a', path: asked })).toMatchObject(hint);
    expect((await read(JSON.parse(shown))).text).toBe('1\tfound');
  });

  test.each([
    ['touch a', 'is empty'],
    ['printf "a\\0b" >a', 'is binary: 3 bytes'],
    ['printf "caf\\xe9" >a', 'not valid UTF-8'],
    ['mkdir a', 'is a folder'],
    ['mkfifo a', 'not a regular file'],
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
    const real = session.sandbox;
    const sandbox = { run: (command) => real.run({ ...command, stdin: command.stdin?.subarray(0, 2) }) };
    expect(await call('write', { file_path: 'a', content: 'new' }, { sandbox })).toMatchObject(refusal('not changed'));
    expect(await output('ls -A; cat a')).toBe('a\nold');
  });

  test.each(['utf8', 'utf16le'])('edit keeps a %s mark, CRLF and a missing last newline', async (encoding) => {
    await put('a', Buffer.from('\uFEFFone\r\ntwo\r\nthré', encoding));
    await edit('one\ntwo', 'zero\n1\ntwo');
    expect(await bytesOf('a')).toEqual(Buffer.from('\uFEFFzero\r\n1\r\ntwo\r\nthré', encoding));
  });

  test.each([
    ['a space', 'if (a) {\n  go(1,2);\n}', 'go(1, 2);', String.raw`"  go(1,2);"`],
    ['indentation', 'top\r\n\tone\r\n\ttwo \r\n', '  one\n  two', String.raw`"\tone\n\ttwo "`],
    ['a no-break space', 'x\nat 9\u00a0AM sharp', '9 AM', String.raw`"9\u00a0AM"`],
    ['quotes and a dash', 'x\n“a” – b', '"a" - b', String.raw`"\u201ca\u201d \u2013 b"`],
    ['line numbers', 'x\none\ntwo\n', '2\tone\n3\ttwo', String.raw`"one\ntwo"`],
  ])('an edit that is off by %s is shown the text that works', async (_, content, typed, shown) => {
    await put('a', Buffer.from(content));
    const { text } = await edit(typed, 'new');
    expect(text).toContain('Line 2 has nearly the same');
    expect(text.split('\n').at(-1)).toBe(shown);
    expect((await edit(JSON.parse(shown), 'new')).text).toContain('Edited 1 place');
  });

  test('an edit that misses points to similar lines, and quotes nothing that the model has not typed', async () => {
    await put('a', Buffer.from('# keys\nAPI_KEY=hunter2\nconst total = price * count;\n'));
    expect((await edit('const total = price * amount;', 'x')).text).toContain('view_range [3, 3]');
    for (const guess of ['api_key=', 'API_KEY=x']) expect((await edit(guess, 'x')).text).not.toContain('hunter2');
  });

  test('edit refuses Latin-1 and leaves it alone', async () => {
    await put('a', Buffer.from('one café', 'latin1'));
    expect(await edit('one', 'two')).toMatchObject(refusal('not valid UTF-8'));
    expect((await bytesOf('a')).toString('latin1')).toBe('one café');
  });

  test("nothing writes to the workspace in read-only mode, or ever to the system's programs", async () => {
    const readOnly = { readOnly: true };
    expect(await call('write', { file_path: 'a', content: '' }, readOnly)).toMatchObject(refusal('read-only'));
    expect(await bash('touch a', readOnly)).toMatchObject(refusal('Read-only file system'));
    expect(await call('write', { file_path: '/var/log/paddock/a', content: '' })).toMatchObject(refusal('read-only'));
    expect(await call('write', { file_path: '/bin/a', content: '' })).toMatchObject(refusal("system's programs"));
  });
});
