import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { bash, calls, eventually, hold, says, scratchRoot } from '#testing';
import { leaveOpen } from '../fixtures/faults.fixture.ts';
import { bytesOf, MB, sha256, upload } from './files.fixture.ts';
import { exampleOf } from '../fixtures/manual.fixture.ts';
import { officialClient, useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const OUT = '/mnt/session/outputs';
const rows = async (table, { id }) => (await stack.sql(`SELECT FROM ${table} WHERE tenant_id = $1`, [id])).length;

describe('outputs', () => {
  const outputsOf = async (http, id) => {
    const { data } = await officialClient(http).files.list({ scope_id: id });
    return Object.fromEntries(data.map((file) => [file.filename, file]));
  };

  test('outputs are there when the turn ends, are replaced only when they change, and go with their session if asked', async () => {
    const tenant = await stack.tenant();
    const { http } = tenant;
    const { files } = officialClient(http);
    await upload(http, 'unrelated.txt', 'a');
    stack.model.script(
      bash(`cd ${OUT}; mkdir charts; echo one >report.md; : >' -empty '; head -c 4500000 /dev/urandom >charts/é.png; sha256sum <charts/é.png
        ln -s /etc/passwd link; ln -s /etc folder; mkfifo pipe; truncate -s 101M huge; echo >$'new\\nline'`),
      says('Done.'),
    );
    const session = await tenant.start('go');
    await session.ended();
    const first = await outputsOf(http, session.id);
    expect(Object.keys(first).toSorted()).toEqual([' -empty ', 'charts/é.png', 'report.md']);
    expect(first['report.md']).toMatchObject({
      mime_type: 'text/markdown',
      scope: { type: 'session', id: session.id },
    });
    expect((await session.results())[0].text).toContain(
      sha256(await bytesOf(files.download(first['charts/é.png'].id))),
    );
    const { message } = (await session.events('notice')).find(({ code }) => code === 'outputs_skipped');
    for (const reason of [
      '"link", because it is a link',
      '"folder"',
      '"pipe"',
      'PADDOCK_MAX_FILE_BYTES',
      'control character',
    ])
      expect(message).toContain(reason);

    const thinking = hold();
    stack.model.script(calls('write', { file_path: `${OUT}/report.md`, content: 'two' }), [thinking, says('Late.')]);
    await session.send('again');
    await stack.model.requestAt(3);
    await session.interrupt();
    expect(await session.ended()).toMatchObject({ outcome: 'interrupted' });
    const second = await outputsOf(http, session.id);
    expect(second).toEqual({ ...first, 'report.md': expect.objectContaining({ size_bytes: 3 }) });
    expect((await session.events('outputs.collected')).at(-1).file_ids).toEqual([second['report.md'].id]);
    expect(await (await files.download(second['report.md'].id)).text()).toBe('two');

    await http.call('deleteSession', { params: session.params, query: { delete_outputs: true } });
    expect([await rows('files', tenant), await rows('file_chunks', tenant)]).toEqual([1, 1]);
  });

  test('a collection that is interrupted resumes where it stopped', async () => {
    const tenant = await stack.tenant();
    stack.model.script(
      bash(`cd ${OUT}; head -c 9M /dev/zero >older; touch -d yesterday older; touch empty`),
      says('Done.'),
    );
    const session = await tenant.session();
    let early;
    // An empty file has no chunk, so only the second one waits.
    const blocker = await leaveOpen(stack, 'LOCK TABLE file_chunks IN SHARE MODE');
    try {
      await session.send('go');
      await eventually(async () => (early = (await outputsOf(tenant.http, session.id)).empty) !== undefined);
      await session.interrupt();
    } finally {
      await blocker.end();
    }
    await session.ended();
    const { empty, older } = await outputsOf(tenant.http, session.id);
    expect([empty, older.size_bytes, await rows('files', tenant)]).toEqual([early, 9 * MB, 2]);
    expect(await session.events('outputs.collected')).toMatchObject([{ file_ids: [early.id, older.id] }]);
  });

  test("the manual's example runs as it is written", async () => {
    const { http } = await stack.tenant();
    const root = new URL('../../', import.meta.url);
    const example = exampleOf('api.md', 'Files', 'js');
    writeFileSync(join(scratchRoot(), 'sales.csv'), '2\n3\n');
    stack.model.script(bash(`echo $(($(paste -sd+ /mnt/session/uploads/sales.csv))) >${OUT}/sum.txt`), says('Done.'));
    const program = `process.chdir(${JSON.stringify(scratchRoot())});\n${example}`;
    const env = { PADDOCK_URL: http.url, PADDOCK_API_KEY: http.key };
    const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
      cwd: root,
      env,
    });
    expect(stdout).toBe('sum.txt 5\n\n');
  });

  test("a run whose outputs do not fit the tenant's storage completes, and warns", async () => {
    const tenant = await stack.tenant({ quotas: { storage_mb: 1 } });
    stack.model.script(bash(`head -c 3M /dev/zero >${OUT}/big`), says('Done.'));
    expect(await tenant.http.call('createRun', { body: { goal: 'go', wait: true } })).toMatchObject({
      status: 'completed',
      warnings: [expect.stringContaining('storage_mb')],
    });
    expect(await rows('files', tenant)).toBe(0);
  });
});
