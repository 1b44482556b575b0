import fc from 'fast-check';
import { refusal, useSession } from '../session.fixture.ts';
import { decode } from './encoding.ts';
import { keepFormat } from './keep-format.ts';

const session = useSession();
const { bash, bytesOf, call, output, put } = session;
const read = (by, more) => by.call('read', { file_path: 'a', ...more });
const write = (by, content, context) => by.call('write', { file_path: 'a', content }, context);
const edit = (by, old_string, new_string, context) =>
  by.call('edit', { file_path: 'a', old_string, new_string }, context);
const utf8 = (text) => Buffer.from(text);
const utf16be = (text) => Buffer.from(text, 'utf16le').swap16();

describe('what read hides, write keeps', () => {
  test.each([
    ['CRLF', utf8, 'one\r\ntwo\r\n', 'one\r\né\r\ntwo\r\n'],
    ['CR line', utf8, 'one\rtwo\r', 'one\ré\rtwo\r'],
    ['line endings', utf8, 'one\r\ntwo\nx\n', 'one\r\né\ntwo\n'],
    ['byte-order mark', utf8, '\uFEFFone\ntwo\n', '\uFEFFone\né\ntwo\n'],
    ['UTF-16LE', (text) => Buffer.from(text, 'utf16le'), '\uFEFFone\r\ntwo', '\uFEFFone\r\né\r\ntwo'],
    ['UTF-16BE', utf16be, '\uFEFFone\ntwo\n', '\uFEFFone\né\ntwo\n'],
    ['lack of a final newline', utf8, 'one\ntwo', 'one\né\ntwo'],
  ])('%s', async (form, encode, before, after) => {
    await put('a', encode(before));
    expect((await read(session)).text).toMatch(/^1\tone\n2\ttwo/);
    expect((await write(session, 'one\né\ntwo\n')).text).toContain(form);
    expect(await bytesOf('a')).toEqual(encode(after));
  });

  test('a final newline, though only for a file that was read', async () => {
    await bash('echo old >a');
    await write(session, 'exact');
    await write(session, 'exact\n');
    expect(await output('cat a')).toBe('exact\n');
    await read(session);
    await write(session, 'new');
    expect(await output('cat a')).toBe('new\n');
  });

  test('an encoding that cannot be kept stops the write', async () => {
    await put('a', Buffer.from('café\n', 'latin1'));
    const { text } = await read(session);
    expect(await write(session, `${text.slice(2, 6)}!\n`)).toMatchObject(refusal('not valid UTF-8'));
    expect((await bytesOf('a')).toString('latin1')).toBe('café\n');
  });

  test('writing back the lines of any file gives its bytes', () => {
    const lines = fc.array(fc.tuple(fc.constantFrom('', 'a', 'é'), fc.constantFrom('\n', '\r\n')));
    fc.assert(
      fc.property(fc.constantFrom('', '\uFEFF'), lines, fc.constantFrom('', 'end'), (mark, ended, last) => {
        const bytes = Buffer.from(mark + ended.flat().join('') + last);
        const content = ended.map(([line]) => `${line}\n`).join('') + (last && `${last}\n`);
        expect(keepFormat(decode(bytes), content, true).bytes).toEqual(bytes);
      }),
      { seed: 14, numRuns: 500 },
    );
  });
});

describe('lost updates', () => {
  const changed = refusal('has changed it since you last read');
  beforeEach(() => bash('printf "one\\ntwo\\n" >a'));

  test('a line added to a file of over 8 MB is not lost', async () => {
    await bash('seq 1500000 >a');
    await read(session);
    await bash('echo last >>a');
    expect(await write(session, 'short\n')).toMatchObject(refusal('over 8 MB'));
    await bash('rm a');
    expect((await write(session, 'short\n')).isError).toBe(false);
  });

  test('of two children that read a file and write it, the second is refused until it reads again', async () => {
    const [first, second] = [session.child(), session.child()];
    await Promise.all([read(first), read(second)]);
    expect((await write(first, 'ONE\ntwo\n')).isError).toBe(false);
    for (let tries = 0; tries < 2; tries++) expect(await write(second, 'one\nTWO\n')).toMatchObject(changed);
    expect((await read(second)).text).toBe('1\tONE\n2\ttwo');
    expect((await write(second, 'ONE\nTWO\n')).isError).toBe(false);
  });

  test('of children that create one file at once, one succeeds', async () => {
    await bash('rm a');
    const results = await Promise.all([0, 1, 2, 3].map((number) => write(session.child(), `${number}`)));
    const winner = Number(await output('cat a'));
    expect(results.toSpliced(winner, 1)).toMatchObject(Array(3).fill(refusal('you have not read it')));
    expect(await output('ls -A')).toBe('a\n');
  });

  test('children that edit one file at once lose nothing', async () => {
    await bash('seq -f "line %g." 0 19 >a');
    const work = async (child, index) => {
      const done = [];
      for (let line = index; line < 20; line += 4)
        if (!(await edit(child, `line ${line}.`, `done ${line}.`)).isError) done.push(line);
      return done;
    };
    const done = (await Promise.all([0, 1, 2, 3].map(() => session.child()).map(work))).flat();
    expect(done.length).toBeGreaterThan(4);
    expect(new Set((await output('cat a')).match(/(?<=done )\d+/g).map(Number))).toEqual(new Set(done));
  });

  /** A sandbox in which a command runs between a call's loading of a file and its saving. */
  const overtakenBy = (command, times = 1) => ({
    sandbox: {
      hasOutputs: () => false,
      async run(script) {
        if (script.stdin && times-- > 0) await bash(command);
        return session.sandbox.run(script);
      },
    },
  });

  test('a change in the middle of a call is not lost either', async () => {
    await read(session);
    expect(await write(session, 'new\n', overtakenBy('echo three >>a'))).toMatchObject(changed);
    expect((await edit(session, 'one', '1', overtakenBy('echo four >>a'))).isError).toBe(false);
    expect(await output('cat a')).toBe('1\ntwo\nthree\nfour\n');
    expect(await edit(session, 'two', '2', overtakenBy('echo >>a', Infinity))).toMatchObject(refusal('keeps changing'));
  });

  test('a file is the same under each of its names', async () => {
    await bash('ln -s a link; mkdir d');
    await call('read', { file_path: '/workspace/d/../link' });
    await bash('echo three >>a');
    expect(await write(session, 'new\n')).toMatchObject(changed);
  });

  test("a session's own writes and edits need no read between them, nor does a file that was only touched", async () => {
    const child = session.child();
    await read(child);
    await edit(child, 'one', '1');
    await bash('cp a b; mv b a');
    for (const content of ['2\n', '3\n']) expect((await write(child, content)).isError).toBe(false);
    await bash('rm a');
    expect((await write(child, '4\n')).isError).toBe(false);
  });

  test('after a formatter, an edit goes through and says so, but does not clear the way for a stale write', async () => {
    await read(session);
    await bash('sed -i s/two/TWO/ a');
    expect(await edit(session, 'two', '2')).toMatchObject(refusal('has changed since you last read'));
    expect(await edit(session, 'one', '1')).toMatchObject({ isError: false, text: expect.stringContaining('changed') });
    expect(await write(session, '1\ntwo\n')).toMatchObject(changed);
    expect((await write(session, '1\nTWO\n')).isError).toBe(false);
  });

  test('a look at other lines does not hide a change, yet a file too long for one read can still be written', async () => {
    await bash('seq 5000 >a');
    await read(session);
    await bash('echo more >>a');
    await read(session, { view_range: [1, 2] });
    expect(await write(session, 'new\n')).toMatchObject(changed);
    await read(session);
    expect((await write(session, 'new\n')).isError).toBe(false);
  });
});
