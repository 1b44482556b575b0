// Checks the Dockerfile, the compose file and the manifests, using conda-forge's builds of the programs that run them.
import { spawnSync } from 'node:child_process';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fail, root, runAndExit } from './toolchain/project.js';

// Node and Postgres have the same major versions as in the images.
const PACKAGES = [
  'docker-compose=5',
  'kubernetes-server=1.34',
  'kubernetes-client=1.34',
  'etcd',
  'tini',
  'nodejs=24',
  'postgresql=17',
];

const folder = process.env.PADDOCK_TEST_TOOLS ?? join(tmpdir(), `paddock-shipping-${process.getuid()}`);
const stamp = join(folder, `installed-${PACKAGES.join()}`);
if (!process.env.PADDOCK_TEST_TOOLS && !existsSync(stamp)) {
  console.error(`Installing ${PACKAGES.join(', ')} in ${folder}…`);
  rmSync(folder, { recursive: true, force: true });
  const args = ['create', '--yes', '--quiet', '--prefix', folder, '--override-channels', '--channel', 'conda-forge'];
  const { error, status } = spawnSync('micromamba', [...args, ...PACKAGES], { stdio: ['ignore', 2, 2] });
  if (error)
    fail('These checks need micromamba. Or set PADDOCK_TEST_TOOLS to a folder that has those programs in bin/.');
  if (status !== 0) fail('The programs could not be installed.');
  writeFileSync(stamp, '');
}

const args = ['--testMatch=**/tests/shipping/*.slow.js', ...process.argv.slice(2)];
const env = { ...process.env, PADDOCK_TEST_TOOLS: folder };
runAndExit('scripts/test.js', args, { cwd: root, env });
