import { once } from 'node:events';
import { createServer } from 'node:net';
import pg from 'pg';
import { bash, says } from '#testing';
import { useStack } from '../fixtures/stack.fixture.ts';

describe.each(['plain', 'superuser'])('with a %s database user', (owner) => {
  const stack = owner === 'plain' ? useStack() : useStack({ owner });

  test('every table except the migrations, the runners and the workers is under forced row-level security', async () => {
    const open = await stack.sql(
      `SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'
         AND NOT (relrowsecurity AND relforcerowsecurity) ORDER BY relname`,
    );
    expect(open.map(({ relname }) => relname)).toEqual(['_prisma_migrations', 'runners', 'workers']);
  });

  test("every foreign key between tenants' tables includes the tenant", async () => {
    const keys = await stack.sql(
      `SELECT conname, pg_get_constraintdef(oid) AS definition FROM pg_constraint
       WHERE contype = 'f' AND connamespace = 'public'::regnamespace
         AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = confrelid AND attname = 'tenant_id')`,
    );
    expect(keys.length).toBeGreaterThan(5);
    expect(keys.filter(({ definition }) => !/^FOREIGN KEY \(tenant_id, .*\(tenant_id, /.test(definition))).toEqual([]);
  });

  test("a query that forgets its tenant sees and changes nothing of another's", async () => {
    const [mine, theirs] = [await stack.tenant(), await stack.tenant()];
    await Promise.all([mine.session(), theirs.session(), stack.runnerToken('default')]);
    const client = new pg.Client(stack.database.url);
    await client.connect();
    try {
      if (owner === 'superuser') await client.query('SET ROLE paddock_app');
      expect((await client.query('SELECT FROM sessions')).rowCount).toBe(0);
      await client.query("SELECT set_config('paddock.tenant', $1, false)", [mine.id]);
      expect((await client.query('SELECT DISTINCT tenant_id FROM sessions')).rows).toEqual([{ tenant_id: mine.id }]);
      expect((await client.query('SELECT FROM runner_tokens UNION ALL SELECT FROM proxy_authority')).rowCount).toBe(0);
      await expect(client.query('UPDATE providers SET tenant_id = $1', [theirs.id])).rejects.toThrow(
        'row-level security',
      );
    } finally {
      await client.end();
    }
  });

  test('row-level security binds the gateway too', async () => {
    const { http } = await stack.tenant();
    await stack.sql('CREATE POLICY nothing ON providers AS RESTRICTIVE USING (false)');
    const { data } = await http.call('listProviders').finally(() => stack.sql('DROP POLICY nothing ON providers'));
    expect(data).toEqual([]);
  });

  if (owner === 'superuser') return;

  test('the log cannot be rewritten, even by a superuser', async () => {
    stack.model.script(says('Hi.'));
    await (await (await stack.tenant()).start('go')).ended();
    for (const statement of [
      "UPDATE events SET body = '{}'",
      'UPDATE events SET turn_id = NULL',
      'DELETE FROM events',
      'TRUNCATE events',
    ]) {
      await expect(stack.sql(statement)).rejects.toThrow('append-only');
    }
  });

  test('a sandbox sees no other workspace, host process, worker variable or listener on the host', async () => {
    let connections = 0;
    const listener = createServer((socket) => socket.end(String(++connections)));
    await once(listener.listen(0, '127.0.0.1'), 'listening');
    const { PADDOCK_DATA_DIR, PADDOCK_SECRET_KEY } = stack.environment;
    stack.model.script(bash('for place in . ~ /tmp; do echo private > $place/other-marker; done'), says('Done.'));
    await (await (await stack.tenant()).start('write')).ended();

    stack.model.script(
      bash(
        `find / -path /usr -prune -o -path /proc -prune -o -name other-marker -print 2>/dev/null; ls ${PADDOCK_DATA_DIR}`,
      ),
      bash('cat /proc/[0-9]*/comm'),
      bash("env; cat /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n'"),
      bash(`cat < /dev/tcp/127.0.0.1/${listener.address().port}`),
      says('Done.'),
    );
    const session = await (await stack.tenant()).start('look');
    await session.ended();
    listener.close();
    const [files, processes, variables, network] = (await session.results()).map(({ text }) => text);

    expect(files).toContain('No such file or directory');
    expect(files).not.toContain('other-marker');
    expect(processes).toContain('bash');
    expect(processes).not.toMatch(/node|postgres/);
    expect(variables).toContain('HOME=/home/agent');
    expect(variables).not.toMatch(new RegExp(`DATABASE_URL|PADDOCK_|${PADDOCK_SECRET_KEY}`));
    expect(network).toContain('Connection refused');
    expect(connections).toBe(0);
  });
});
