// Needs the npm registry, so it runs with `npm run test:package` and not with `npm test`.
import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { scratchDirectory } from '#testing';
import { followManual } from './backup.fixture.ts';
import { Launch } from './launcher.fixture.ts';

const INSTALL_MS = 900_000;

// npm gets this environment, which says how to reach the registry. Paddock does not.
const npm = (cwd, ...args) =>
  execFileSync('npm', args, {
    cwd,
    env: { ...process.env, SCARF_ANALYTICS: 'false' },
    stdio: 'pipe',
    timeout: INSTALL_MS,
  });

function tarball() {
  const folder = scratchDirectory();
  npm('.', 'pack', '--pack-destination', folder);
  return join(folder, readdirSync(folder)[0]);
}

async function expectDashboard(url) {
  const page = await (await fetch(`${url}/approvals`, { headers: { accept: 'text/html' } })).text();
  const assets = page.match(/\/assets\/[^"]+/g);
  expect(assets).toEqual(expect.arrayContaining([expect.stringMatching(/\.js$/), expect.stringMatching(/\.css$/)]));
  for (const path of assets) {
    const reply = await fetch(url + path);
    await reply.arrayBuffer();
    expect([path, reply.status]).toEqual([path, 200]);
    expect(reply.headers.get('content-type')).not.toContain('html');
  }
}

// If the types were missing, or `any`, the expected errors would be the ones reported.
const programFor = ({ url, admin_key }) => `
import { createClient, type Session } from 'paddock/client';
const paddock = createClient({ url: '${url}', apiKey: '${admin_key}' });
const run = await paddock.createRun({ goal: 'Show me around', wait: true });
const session: Session = await paddock.getSession(run.session_id);
// @ts-expect-error
void session.no_such_field;
// @ts-expect-error
void (() => paddock.createRun({ goal: 7 }));
console.log(JSON.stringify(run));
`;

/** Compiles a user's program strictly, the package's declarations included, and runs it. */
function useClient(project, local) {
  writeFileSync(join(project, 'use.mts'), programFor(local));
  const options = { cwd: project, encoding: 'utf8', env: { PATH: process.env.PATH } };
  const flags = ['--strict', '--module', 'nodenext', '--target', 'es2023', 'use.mts'];
  const { stdout, status } = spawnSync(resolve('node_modules/.bin/tsc'), flags, options);
  expect([stdout, status]).toEqual(['', 0]);
  return execFileSync(process.execPath, ['use.mjs'], options);
}

afterEach(() => Launch.endAll());

test.each([
  ['npm pack', tarball],
  [
    'git',
    () => `git+${pathToFileURL(process.cwd()).href}#${String(execFileSync('git', ['rev-parse', 'HEAD'])).trim()}`,
  ],
])(
  'the package from %s, installed elsewhere, serves the dashboard and its client, and finishes a turn from a backup',
  async (_, source) => {
    const project = scratchDirectory();
    writeFileSync(join(project, 'package.json'), '{ "private": true }');
    npm(project, 'install', '--no-audit', '--no-fund', source());
    const files = readdirSync(join(project, 'node_modules/paddock/dist'), { recursive: true });
    expect(files.filter((path) => /\.(test|fixture)\.|testing|tests\/|\.build/.test(path))).toEqual([]);

    const command = [join(project, 'node_modules/.bin/paddock'), 'start'];
    const start = await new Launch(command, scratchDirectory()).running();
    await expectDashboard(start.local.url);
    const run = JSON.parse(useClient(project, start.local));
    expect(run.status).toBe('waiting');
    expect(JSON.parse(start.paste('doctor --json')).ok).toBe(true);
    expect(await start.interrupt()).toBe(0);

    const [archive, PADDOCK_DATA_DIR] = [scratchDirectory(), join(scratchDirectory(), 'restored')];
    await followManual('archive', archive, { PADDOCK_DATA_DIR: start.dataDirectory });
    rmSync(start.dataDirectory, { recursive: true });
    await followManual('unpack', archive, { PADDOCK_DATA_DIR });
    const restored = new Launch(command, PADDOCK_DATA_DIR);
    await restored.prints('restore resume');
    expect(restored.output).toContain(`an approval in ${run.session_id}`);
    restored.pasteLine('restore resume');
    await restored.running();
    expect(await restored.finishTour(run)).toMatchObject({ status: 'completed' });
    expect(JSON.parse(restored.paste('secret-key status --json')).secrets.unreadable).toBe(0);
    expect(await restored.interrupt()).toBe(0);
  },
  INSTALL_MS,
);
