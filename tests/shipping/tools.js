import { execFileSync } from 'node:child_process';
import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseAllDocuments } from 'yaml';
import { scratchDirectory } from '#testing';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const TOOLS = process.env.PADDOCK_TEST_TOOLS;
export const PATH = `${TOOLS}/bin:/usr/local/bin:/usr/bin:/bin`;

/** Runs a program with an empty home, so that it finds no kubeconfig and no Docker context. */
export function run(program, args, { env, ...options } = {}) {
  const built = { PATH, HOME: scratchDirectory(), ...env };
  return execFileSync(program, args, { cwd: ROOT, encoding: 'utf8', stdio: 'pipe', env: built, ...options });
}

/** Reads a copy of the compose file, so that a developer's own .env and paddock.env are not picked up. */
export function composeConfig(env = {}, files = {}) {
  const cwd = scratchDirectory();
  copyFileSync(join(ROOT, 'docker-compose.yml'), join(cwd, 'docker-compose.yml'));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const nowhere = { DOCKER_HOST: `unix://${cwd}/no-engine` };
  return JSON.parse(run('docker-compose', ['config', '--format', 'json'], { cwd, env: { ...nowhere, ...env } }));
}

export const kustomize = (folder) =>
  parseAllDocuments(run('kubectl', ['kustomize', folder])).map((document) => document.toJS());
