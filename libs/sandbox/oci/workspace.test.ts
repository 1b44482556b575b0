import { readWorkspace } from '../index.ts';
import { owner, sh, useSandboxes } from './sandboxes.fixture.ts';

const { open } = useSandboxes();

let sandboxes;
beforeAll(async () => ({ sandboxes } = await open()));

describe('reading a workspace', () => {
  let sandbox;
  const read = (path, offset = 0, length = 100) => readWorkspace(sandbox, { path, offset, length });
  beforeAll(async () => {
    sandbox = sandboxes.get(owner());
    await sh(
      sandbox,
      `cd /workspace; mkdir odd many; mkfifo odd/fifo; ln -s /etc/passwd odd/out; ln -s odd/-n in; ln -s loop loop
      printf 'a\\0\\377def' >odd/-n; printf x >$'odd/é "line\\n'; touch -d @86400 odd/-n; touch many/{1..2001} locked; chmod 0 locked`,
    );
  });

  test('that was never used finds it empty, and makes no folder', async () => {
    const unused = sandboxes.get(owner());
    const listing = await readWorkspace(unused, { path: '', offset: 0, length: 1 });
    expect([listing, await unused.hasFiles()]).toEqual([{ kind: 'folder', entries: [], truncated: false }, false]);
  });

  test('lists odd names, and says when a listing is cut', async () => {
    const { entries } = await read('/workspace/odd');
    expect(entries.map(({ name, type }) => `${type} ${name}`)).toEqual([
      'file -n',
      'other fifo',
      'link out',
      'file é "line\n',
    ]);
    expect(await read('many')).toMatchObject({ truncated: true, entries: { length: 2000 } });
  });

  test('gives the bytes asked for', async () => {
    const { bytes, ...rest } = await read('in', 1, 3);
    expect([...bytes]).toEqual([0, 255, 100]);
    expect(rest).toEqual({ kind: 'file', size: 6, modified_at: '1970-01-02T00:00:00.000Z' });
    expect((await read('odd/é "line\n')).bytes.toString()).toBe('x');
  });

  test.each(['../etc/passwd', '/workspace2', 'odd/out', 'odd/fifo', 'a\0'])('refuses %j', async (path) => {
    expect((await read(path)).kind).toBe('refused');
  });

  test('reads a file whatever its mode, as the agent can', async () => {
    expect((await read('locked')).kind).toBe('file');
  });

  test.each(['nothing', 'loop', 'in/below'])('finds %j missing', async (path) => {
    expect(await read(path)).toEqual({ kind: 'missing' });
  });
});
