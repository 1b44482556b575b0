import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { fail, root } from './project.js';

/** Builds the Go module in one of the project's folders. Go keeps a cache of its own, so only the first build is slow. */
export function buildGo(folder, program) {
  const { status } = spawnSync('go', ['build', '-buildvcs=false', '-o', program], {
    cwd: join(root, folder),
    env: { ...process.env, CGO_ENABLED: '0' },
    stdio: ['ignore', 2, 2],
  });
  if (status !== 0)
    fail(`\`go build\` failed. These tests need Go on PATH, in the version that ${folder}/go.mod names.`);
}
