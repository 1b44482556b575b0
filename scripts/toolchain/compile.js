import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fail, filesUnder, root, runTool } from './project.js';

const STATE = 'dist/.build';
const STAGING = `${STATE}/staging`;
const RECENT_MS = 15 * 60_000;
const TOOLCHAIN = ['package.json', 'package-lock.json', 'scripts/toolchain/compile.js'];
const LIMITS = { script: 'scripts/toolchain/model-limits.js', output: 'libs/models/generated/limits.ts' };
const BUNDLE_CONFIG = 'scripts/bundle.rolldown.js';
const LAUNCHER = 'scripts/launcher.js';

export const PROGRAMS = ['cli', 'gateway', 'worker', 'runner'];
export const CHUNKS = 'dist/chunks';
/** Where the compiled main.ts of a program goes. */
export const entryOf = (program) => `dist/apps/${program}/entry.js`;
const mainOf = (program) => `dist/apps/${program}/main.js`;

const at = (path) => join(root, path);

/** Brings the generated code and the servers in dist/ up to date. Types are not checked: `npm run check` does that. */
export function build() {
  withLock('lock', () => {
    const schema = ['prisma.config.ts', ...filesUnder('prisma/schema')];
    if (schema.length > 1) whenChanged('prisma', schema, 'libs/store/generated/client.ts', generateClient);
    whenChanged('model-limits', [LIMITS.script], LIMITS.output, generateLimits);
    const sources = ['apps', 'libs', 'tests']
      .flatMap(filesUnder)
      .filter((path) => /(?<!\.test)\.ts$/.test(path) && !path.startsWith('apps/dashboard/'));
    whenChanged('tsc', ['tsconfig.json', ...sources], entryOf('cli'), emit);
    whenChanged('programs', [`${STATE}/tsc`, BUNDLE_CONFIG, LAUNCHER], mainOf('cli'), bundlePrograms);
  });
}

/** Brings dist/dashboard up to date. This build and the servers' build are independent. */
export function buildDashboard() {
  withLock('dashboard-lock', () => {
    const files = ['apps/dashboard', 'libs/client', 'libs/protocol'].flatMap(filesUnder);
    const sources = files.filter((path) => !/\.(test\.ts|md)$/.test(path));
    whenChanged('dashboard', sources, 'dist/dashboard/index.html', bundleDashboard);
  });
}

function withLock(name, work) {
  mkdirSync(at(STATE), { recursive: true });
  const lock = openSync(at(`${STATE}/${name}`), 'w');
  // The lock belongs to this process's descriptor, so it is released if the process dies. Without flock, there is no lock.
  spawnSync('flock', ['3'], { stdio: ['ignore', 'ignore', 'inherit', lock] });
  try {
    work();
  } finally {
    closeSync(lock);
  }
}

function whenChanged(name, inputs, output, make) {
  const hash = createHash('sha256');
  for (const path of [...TOOLCHAIN, ...inputs]) hash.update(`\0${path}\0`).update(readFileSync(at(path)));
  const digest = hash.digest('hex');
  const stamp = at(`${STATE}/${name}`);
  if (existsSync(at(output)) && existsSync(stamp) && readFileSync(stamp, 'utf8') === digest) return;
  rmSync(stamp, { force: true });
  make();
  writeFileSync(stamp, digest);
}

function generateClient() {
  // The CLI downloads its schema engine unless one is named, though `generate` never runs it.
  const offline = { PRISMA_SCHEMA_ENGINE_BINARY: process.execPath, CHECKPOINT_DISABLE: '1' };
  const { status, stdout, stderr } = runTool('prisma', ['generate', '--no-hints'], {
    env: { ...process.env, ...offline },
  });
  if (status !== 0) fail(`prisma generate failed:\n${stdout}${stderr}`);
}

function generateLimits() {
  const { status, stderr } = spawnSync(process.execPath, [LIMITS.script, LIMITS.output], {
    cwd: root,
    encoding: 'utf8',
  });
  if (status !== 0) fail(`The models' limits could not be written:\n${stderr}`);
}

/** Compiles into a staging folder and then renames, so that a process starting from dist/ never reads half a file. */
function emit() {
  rmSync(at(STAGING), { recursive: true, force: true });
  const { status, stdout, stderr } = runTool('tsc', ['--noCheck', '--outDir', STAGING]);
  const emitted = filesUnder(STAGING);
  // 2 means that tsc wrote its output in spite of errors; 1 that it held some back, such as a declaration file.
  if (emitted.length === 0 || (status !== 0 && status !== 1 && status !== 2)) fail(`tsc failed:\n${stdout}${stderr}`);
  process.stderr.write(stdout);

  const kept = new Set(PROGRAMS.map(mainOf));
  for (const staged of emitted) {
    const path = join('dist', relative(STAGING, staged));
    const program = PROGRAMS.find((name) => path === mainOf(name));
    const place = program ? entryOf(program) : path;
    move(staged, place);
    kept.add(place);
  }
  for (const path of ['dist/apps', 'dist/libs', 'dist/tests'].flatMap(filesUnder)) {
    if (!kept.has(path)) rmSync(at(path));
  }
  rmSync(at(STAGING), { recursive: true });
}

function bundlePrograms() {
  const staging = `${STATE}/chunks`;
  const { status, stderr } = runTool('rolldown', ['--config', BUNDLE_CONFIG, '--dir', staging, '--cleanDir']);
  if (status !== 0) fail(`The programs could not be bundled:\n${stderr}`);
  const entries = PROGRAMS.map((name) => `${staging}/${name}.cjs`);
  publish(staging, CHUNKS, entries);
  for (const name of PROGRAMS) {
    writeFileSync(at(`${staging}/main.js`), `#!/usr/bin/env node\n${readFileSync(at(LAUNCHER), 'utf8')}`, {
      mode: 0o755,
    });
    renameSync(at(`${staging}/main.js`), at(mainOf(name)));
  }
}

function bundleDashboard() {
  const staging = `${STATE}/bundle`;
  const args = ['build', 'apps/dashboard', '--outDir', at(staging), '--emptyOutDir', '--logLevel', 'error'];
  const { status, stdout, stderr } = runTool('vite', args, { env: { ...process.env, NODE_ENV: 'production' } });
  if (status !== 0) fail(`The dashboard did not build:\n${stdout}${stderr}`);
  publish(staging, 'dist/dashboard', [`${staging}/index.html`]);
}

/**
 * Moves a bundle into place. Its entries go last, so they never refer to a missing file. The files of recent builds are
 * kept, because an open tab or a running server may still load them.
 */
function publish(staging, folder, entries) {
  const stale = Date.now() - RECENT_MS;
  for (const path of [...filesUnder(staging).filter((each) => !entries.includes(each)), ...entries]) {
    move(path, join(folder, relative(staging, path)));
  }
  for (const path of filesUnder(folder)) {
    if (statSync(at(path)).mtimeMs < stale) rmSync(at(path));
  }
}

function move(from, to) {
  mkdirSync(dirname(at(to)), { recursive: true });
  renameSync(at(from), at(to));
}
