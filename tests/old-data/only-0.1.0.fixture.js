// 0.1.0 kept files in Postgres, and workspaces only on its workers' disks.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '#testing';
import { bytesOf, sha256 } from '../files/files.fixture.ts';

/** @param restored Gives the release's stack and data, once they are there. */
export function testMoveToRunners(restored) {
  test('files leave Postgres once the default folder has outlived a gateway, with the same bytes', async () => {
    const { stack, http, before } = restored();
    const inPostgres = async () => (await stack.sql('SELECT FROM file_chunks WHERE bytes IS NOT NULL')).length;
    expect(await inPostgres()).toBe(before.file_chunks.filter(({ bytes }) => bytes).length);
    const killedAt = new Date();
    await stack.gateway.killAndReplace();
    await eventually(async () => (await inPostgres()) === 0);
    for (const { id, paddock } of (await http.call('listFiles')).data)
      expect(sha256(await bytesOf(http.fetch('downloadFile', { params: { id } })))).toBe(paddock.sha256);
    await eventually(
      async () => (await stack.sql('SELECT FROM runners WHERE connected_at > $1', [killedAt])).length > 0,
    );
  });

  test('the runner that is started on the old folders takes over the sessions that have one', async () => {
    const { stack, known } = restored();
    const folders = readdirSync(join(stack.environment.PADDOCK_DATA_DIR, 'sandboxes'), { recursive: true });
    const withFiles = await stack.sql('SELECT id, tenant_id, runner_id FROM sessions WHERE has_files');
    expect(withFiles.map(({ id }) => id)).toContain(known.sessions.waiting);
    for (const { id, tenant_id, runner_id } of withFiles) {
      expect([id, runner_id]).toEqual([id, stack.runner.runnerId]);
      expect(folders).toContain(join(tenant_id, id, 'workspace'));
    }
  });

  test('those workspaces are stored by themselves, and a diff starts from there', async () => {
    const { stack, http, known } = restored();
    const unstored = `SELECT FROM sessions s WHERE has_files AND NOT EXISTS (SELECT FROM checkpoints WHERE session_id = s.id AND status = 'stored')`;
    await eventually(async () => (await stack.sql(unstored)).length === 0);
    const params = { id: known.sessions.waiting };
    const { data } = await http.call('listCheckpoints', { params });
    const query = { path: 'work', checkpoint_id: data[0].id };
    expect((await http.call('readWorkspace', { params, query })).entries).not.toEqual([]);
    expect((await http.call('getDiff', { params })).files).toEqual([]);
  });
}
