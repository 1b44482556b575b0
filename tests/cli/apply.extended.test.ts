import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { dump } from '../apply/apply.fixture.ts';
import { exampleOf } from '../fixtures/manual.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';
import { useCli } from './cli.fixture.ts';

const stack = useStack();
const { newTenant } = useCli(stack);
const EXAMPLE = exampleOf('cli.md', 'Configuration as files', 'yaml');
const newShop = () => newTenant({ provider: null, demo: true }, { GITHUB_TOKEN: 'token-1' });

test("the manual's file applies once, however it is saved, and its export changes nothing", async () => {
  const { tenant, cli } = await newShop();
  cli.write('paddock.yaml', EXAMPLE);
  const { out } = await cli.run(['apply', 'paddock.yaml', '--dry-run']);
  expect(out).toMatch(/Would create agent Reviewer\n {2}\+kind: agent[^]*4 to create, 1 to update, 0 unchanged/);
  expect(out).not.toContain('token-1');
  expect(await cli.run(['apply', 'paddock.yaml'])).toMatchObject({
    code: 0,
    err: '',
    out: expect.stringContaining('4 created, 1 updated'),
  });
  const applied = await dump(stack, tenant);

  const windows = `\uFEFF${EXAMPLE.replaceAll('\n', '\r\n')}`;
  mkdirSync(join(cli.cwd, 'folder'));
  cli.write('folder/windows.YML', windows);
  cli.write('unicode.yaml', Buffer.from(windows, 'utf16le'));
  for (const path of ['paddock.yaml', 'folder', 'unicode.yaml'])
    expect((await cli.run(['apply', path])).out).toBe('0 created, 0 updated, 5 unchanged.\n');
  const exported = (await cli.run(['export'])).out;
  expect((await cli.run(['apply', '-'], exported)).out).toBe('0 created, 0 updated, 7 unchanged.\n');
  expect(await dump(stack, tenant)).toEqual(applied);

  const served = await (await fetch(/\$schema=(.*)/.exec(exported)[1])).json();
  expect(JSON.parse((await cli.run(['export', '--schema'])).out)).toEqual(served);
  const check = ['policy', 'check', '--tool', 'push', 'main', '--agent'];
  expect(await cli.json([...check, 'reviewer'])).toMatchObject({ decision: 'deny' });
  await tenant.agent({ name: 'Reviewer' });
  expect((await cli.run([...check, 'Reviewer'])).err).toMatch(/Several agents have that name. Give one id: agent_/);
});

test('problems that only the server can see are named by file and line, and nothing changes', async () => {
  const { tenant, cli } = await newShop();
  const before = await dump(stack, tenant);
  cli.write('good.yaml', 'kind: agent\nname: Good\nmodel: demo\n');
  cli.write(
    'bad.yaml',
    '\uFEFFkind: agent\r\nname: Bad\r\nmodel: gpt-9\r\n---\r\nkind: policy\r\nrules:\r\n  - decision: deny\r\n    comand: rm\r\n',
  );
  const { code, out, err } = await cli.run(['apply', 'good.yaml', 'bad.yaml']);
  expect([code, out, ...err.trimEnd().split('\n')]).toEqual([
    1,
    '',
    expect.stringMatching(/^bad.yaml:3:1: error: model: No provider serves "gpt-9"/),
    expect.stringMatching(/^bad.yaml:8:5: error: .*Did you mean "command"/),
    'error: Found 2 problems. Nothing was changed.',
  ]);
  expect(await dump(stack, tenant)).toEqual(before);
});
