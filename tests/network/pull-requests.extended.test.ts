// gh leaves out a remote's port and uses no proxy for a loopback address, so the host has a name, and needs root for 443.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { CertificateAuthority, createAuthorityRoot } from '#egress';
import { bash, eventually, mainOf, says, scratchDirectory } from '#testing';
import { useCli } from '../cli/cli.fixture.ts';
import { button, expectAccessible, field, picture, useBrowser } from '../dashboard/browser.fixture.ts';
import { exampleOf } from '../fixtures/manual.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';
import { begin, outputsOf } from '../requests/requests.fixture.ts';
import { Forge } from './forge.fixture.ts';
import { environmentFor, folderWith, GitHost, npmRegistry, useSites } from './network.fixture.ts';

const root = await createAuthorityRoot();
const NODE_EXTRA_CA_CERTS = join(folderWith({ 'ca.pem': root.certificate }), 'ca.pem');
const stack = useStack({ settings: { NODE_EXTRA_CA_CERTS }, privateHosts: ['npm.localhost', 'git.localhost:443'] });
const site = useSites(new CertificateAuthority(async () => root));
const browser = useBrowser(stack);
const { newTenant } = useCli(stack);

const TOKEN = 'a-token-for-all-of-acme';
let forge: Forge;
let git: GitHost;
const host = await site((request, response) => forge.answer(request, response), {
  address: 'git.localhost',
  port: 443,
});
const url = `${host.url}/acme/shop`;
const SLOW_MS = 180_000;

beforeEach(() => {
  git = new GitHost(TOKEN);
  git.commit('acme/shop', {
    '.gitignore': 'node_modules\npackage-lock.json\n',
    'package.json': '{"scripts": {"test": "node test.js"}, "dependencies": {"sum": "1.0.0"}}',
    'total.js': "const sum = require('sum');\n\nmodule.exports = (prices) => sum(prices.slice(1));\n",
    'test.js': "require('node:assert').equal(require('./total.js')([1, 2]), 3);",
  });
  forge = new Forge(git, TOKEN);
});

async function scriptTask() {
  const registry = await site(npmRegistry('sum', 'module.exports = (all) => all.reduce((a, b) => a + b);'), {
    address: 'npm.localhost',
  });
  stack.model.script(
    bash(
      `rm -rf node_modules && npm install --registry ${registry.url} --fetch-retries 0 --no-audit --no-update-notifier`,
    ),
    bash("git switch -c fix-total && sed -i 's/.slice(1)//' total.js && node test.js"),
    bash('git commit -qam "Count the first price" && git push -u origin "$(git branch --show-current)"'),
    bash(
      `gh pr create --title "Count the first price" --body "$(printf 'The total left it out.\\n\\nThe test passes now.')"`,
    ),
    says('I opened the pull request.'),
  );
  return registry;
}

const OPENED = [{ project: 'acme/shop', title: 'Count the first price', head: 'fix-total', base: 'main' }];

test(
  'from the dashboard, a task goes from a clone to a pull request and asks twice',
  async () => {
    const tenant = await stack.tenant({ policy: 'cautious' });
    await environmentFor(tenant, await scriptTask());
    const page = await browser.signedIn(tenant, 'developer', { path: '/sessions' });
    await button(page, 'New session').first().click();
    const form = page.getByRole('dialog');
    await field(form, 'Task').fill('Fix the failing test, and open a pull request.');
    await field(form, 'Environment').selectOption('Sites');
    await form.getByRole('button', { name: /^Repositories/ }).click();
    await button(form, 'Add repository').click();
    await field(form, 'Repository URL').fill(url);
    await field(form, 'Token').fill(TOKEN);
    await button(form, 'Start').click();

    const push = page.getByRole('article', { name: /wants to push to a repository/ });
    await push.waitFor({ timeout: 90_000 });
    expect(await push.innerText()).toMatch(
      /Pushes 1 commit to the new branch fix-total[^]*Count the first price[^]*sum\(prices\)/,
    );
    await expectAccessible(page, 'push-card');
    await button(push, 'Allow once').click();

    const pull = page.getByRole('article', { name: /wants to open a pull request/ });
    await pull.waitFor({ timeout: 60_000 });
    expect(await pull.innerText()).toMatch(
      /From fix-total into main[^]*The total left it out.\n\nThe test passes now./,
    );
    expect(forge.pulls).toEqual([]);
    await picture(page, 'pull-request-card');
    await button(pull, 'Allow once').click();

    expect(await page.getByRole('link', { name: 'Pull request #1', exact: true }).getAttribute('href')).toBe(
      `${url}/pull/1`,
    );
    await page.getByText('I opened the pull request.').waitFor();
    await picture(page, 'pull-request-opened');
    expect(forge.pulls).toMatchObject(OPENED);
    expect((await tenant.http.call('listApprovals')).data).toHaveLength(2);
  },
  SLOW_MS,
);

test(
  'so it does from paddock run',
  async () => {
    const { cli, tenant } = await newTenant({ policy: 'cautious' }, { SHOP_TOKEN: TOKEN });
    const environment = await environmentFor(tenant, await scriptTask());
    const args = ['run', '--repo', url, '--token-env', 'SHOP_TOKEN', '--environment', environment, 'Fix the test.'];
    const { code, out, err } = await cli.run(args, 'y\ny\n');
    expect(err).toMatch(
      /asks to push[^]*new branch fix-total[^]*\+module.exports[^]*asks to open a pull request[^]*left it out/,
    );
    expect(out).toContain(`Opened a pull request: ${url}/pull/1`);
    expect([code, err.split(' asks to ').length - 1]).toEqual([0, 2]);
    expect(forge.pulls).toMatchObject(OPENED);
  },
  SLOW_MS,
);

test(
  "the guide's commands run as they are written",
  async () => {
    const { http } = await stack.tenant({ policy: 'cautious' });
    stack.model.script(
      bash("git switch -qc fix-total && sed -i 's/.slice(1)//' total.js && git commit -qam 'Count the first price'"),
      bash('git push -u origin HEAD && gh pr create --fill'),
      says('Opened.'),
      bash("echo '// empty' >> test.js && git commit -qam 'Test an empty list' && git push"),
      says('Pushed.'),
    );
    const page = readFileSync(new URL('../../docs/guides/pull-request.md', import.meta.url), 'utf8');
    const [setUp, ...steps] = [...page.matchAll(/```sh\n([^]*?)```/g)].map(([, commands]) => commands);
    const bin = scratchDirectory();
    writeFileSync(join(bin, 'paddock'), `#!/bin/sh\nexec '${process.execPath}' '${mainOf('cli')}' "$@"`, {
      mode: 0o755,
    });
    const env = {
      PATH: `${bin}:/usr/bin:/bin`,
      PADDOCK_DATA_DIR: bin,
      PADDOCK_URL: http.url,
      PADDOCK_API_KEY: http.key,
    };
    let variables = setUp.replace(/REPOSITORY=.*/, `REPOSITORY=${url}`).replace('YOUR_TOKEN', TOKEN);
    let printed = '';
    for (const step of steps) {
      const commands = step.replace('YOUR_SESSION_ID', /sesn_\w+/.exec(printed)?.[0]);
      const shell = spawn('bash', ['-ec', `exec 2>&1\n${variables}\n${commands}`], { cwd: bin, env, timeout: 90_000 });
      shell.stdin.on('error', () => {}).end('y\ny\n');
      const [output, [code]] = await Promise.all([text(shell.stdout), once(shell, 'close')]);
      expect({ code, output }).toMatchObject({ code: 0 });
      printed += output;
      variables += commands.match(/^\w+=.*\n/m)?.[0] ?? '';
    }
    expect(printed).toMatch(
      /^.*\bask\b[^]*asks to push[^]*asks to open a pull request[^]*pull\/1[^]*diff --git[^]*asks to push/i,
    );
    expect(forge.pulls).toMatchObject(OPENED);
    expect(git.git('acme/shop', 'log', '-1', '--format=%s', 'fix-total')).toBe('Test an empty list');
  },
  SLOW_MS,
);

test(
  "the manual's program does too",
  async () => {
    const tenant = await stack.tenant({ policy: 'cautious' });
    stack.model.script(
      bash('git switch -qc fix-total; git commit -q --allow-empty -m "Count the first price"; git push -u origin HEAD'),
      bash('gh pr create --fill'),
      says('Opened.'),
    );
    const cwd = new URL('../../', import.meta.url);
    const example = exampleOf('repositories.md', 'Example: from a failing test to a pull request', 'js');
    const PADDOCK_API_KEY = (await tenant.withRole('developer')).key;
    const env = { PADDOCK_URL: tenant.http.url, PADDOCK_API_KEY, REPOSITORY: url, GITHUB_TOKEN: TOKEN };
    const script = spawn(process.execPath, ['--input-type=module', '-e', example], { cwd, env, timeout: 90_000 });
    let printed = '';
    script.stdout.on('data', (chunk) => (printed += chunk));
    const complaints = text(script.stderr);
    for (const count of [1, 2]) {
      await eventually(() => printed.split('Waiting').length > count || script.exitCode !== null, 60_000);
      const [{ id, url: link }] = (await tenant.http.call('listApprovals', { query: { status: 'pending' } })).data;
      expect(printed).toContain(link);
      await tenant.http.call('decideApproval', { params: { id }, body: { decision: 'allow' } });
    }
    expect(await complaints).toBe('');
    await eventually(() => script.stdout.readableEnded);
    expect(printed).toMatch(/completed: Opened.\n$/);
    expect(forge.pulls).toMatchObject(OPENED);
  },
  SLOW_MS,
);

test("gh can work on the repository's pull requests, but cannot merge them unasked or reach another repository", async () => {
  const tenant = await stack.tenant();
  const session = await tenant.session({ resources: [{ type: 'github_repository', url, authorization_token: TOKEN }] });
  await begin(
    stack,
    session,
    `set -e; git switch -qc fix; git commit -q --allow-empty -m Mend; git push -qu origin fix
     gh pr create --fill; gh pr view; gh pr list; gh pr comment --body Ready; gh issue list; gh api user; echo all-done`,
    'gh pr merge 1 --merge',
    'gh pr list -R acme/secrets; gh api repos/acme/secrets/pulls; env | grep -c all-of-acme',
  );
  await session.ended();
  const [routine, merge, other] = await outputsOf(session);
  expect(routine).toContain('all-done');
  expect(merge).toContain('an admin must add a policy rule');
  expect(other).toMatch(/\n0\n[^]*serves that repository only/);
  expect(forge.pulls).toMatchObject([{ comments: ['Ready'], merged: false }]);
  expect(host.seen.filter((seen) => `${seen.url} ${String(seen.body)}`.includes('secrets'))).toEqual([]);
});
