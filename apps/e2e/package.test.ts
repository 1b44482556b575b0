// Needs the npm registry, so it runs with `npm run test:package` and not with `npm test`.
import { execFileSync } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { scratchDirectory } from '#testing';
import { Launch } from './launcher.fixture.ts';

const INSTALL_MS = 900_000;

// npm gets this environment, which says how to reach the registry. Paddock does not.
const npm = (cwd, ...args) =>
  execFileSync('npm', args, {
    cwd,
    env: { ...process.env, NODE_OPTIONS: '', SCARF_ANALYTICS: 'false' },
    stdio: 'pipe',
    timeout: INSTALL_MS,
  });

function tarball() {
  const folder = scratchDirectory();
  npm('.', 'pack', '--pack-destination', folder);
  return join(folder, readdirSync(folder)[0]);
}

afterEach(() => Launch.endAll());

test.each([
  ['npm pack', tarball],
  [
    'git',
    () => `git+${pathToFileURL(process.cwd()).href}#${String(execFileSync('git', ['rev-parse', 'HEAD'])).trim()}`,
  ],
])(
  'the package from %s, installed elsewhere, starts and completes a turn',
  async (_, source) => {
    const project = scratchDirectory();
    writeFileSync(join(project, 'package.json'), '{ "private": true }');
    npm(project, 'install', '--no-audit', '--no-fund', source());
    const files = readdirSync(join(project, 'node_modules/paddock/dist'), { recursive: true });
    expect(files.filter((path) => /\.(test|fixture)\.|testing|e2e|\.build/.test(path))).toEqual([]);

    const start = await new Launch([join(project, 'node_modules/.bin/paddock'), 'start'], scratchDirectory()).running();
    const run = await start.beginTour();
    expect(run.status).toBe('waiting');
    expect(await start.finishTour(run)).toMatchObject({ status: 'completed' });
    expect(JSON.parse(start.paste('doctor --json')).ok).toBe(true);
    expect(await start.interrupt()).toBe(0);
  },
  INSTALL_MS,
);
