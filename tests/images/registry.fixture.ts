import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { eventually, scratchDirectory } from '#testing';

export const PASSWORD = 'open-sesame-7c1f';
export const LOGIN = `builder:${PASSWORD}`;
/** The registry takes only bcrypt. */
const HTPASSWD = 'builder:$2b$04$z7LJcmfR6MWOyEG0qbfJReXvz8NcRJzhJwOh7BfWh81Sj1VrozLiS';

const env = { PATH: '/usr/bin:/bin' };
const run = (program: string, ...args: string[]): Buffer => execFileSync(program, args, { env, stdio: 'pipe' });

export interface TestRegistry {
  host: string;
  stop(): void;
}

/** A real registry on loopback. Those with the same `storage` have the same images. */
export async function startRegistry(storage: string, { hasPassword = false } = {}): Promise<TestRegistry> {
  const probe = createServer();
  await once(probe.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${(probe.address() as AddressInfo).port}`;
  await once(probe.close(), 'close');
  const folder = scratchDirectory();
  const [path, config] = [join(folder, 'htpasswd'), join(folder, 'config.yml')];
  const auth = hasPassword ? { auth: { htpasswd: { realm: 'test', path } } } : {};
  fs.writeFileSync(path, HTPASSWD);
  const settings = {
    version: '0.1',
    storage: { filesystem: { rootdirectory: storage } },
    http: { addr: host },
    ...auth,
  };
  fs.writeFileSync(config, JSON.stringify(settings));
  const server = spawn('setpriv', ['--pdeathsig=KILL', 'docker-registry', 'serve', config], { env, stdio: 'ignore' });
  await eventually(() => fetch(`http://${host}/v2/`).then(Boolean, () => false));
  return { host, stop: () => void server.kill() };
}

/** Pushes an image of two layers that has BusyBox and no bash. `/etc/edition` holds `edition`. */
export function pushImage(
  name: string,
  edition: string,
  { architecture = '', paddingMb = 0, format = 'oci' } = {},
): void {
  const folder = scratchDirectory();
  const [root, image] = [join(folder, 'root'), `${join(folder, 'layout')}:image`];
  for (const path of ['bin', 'etc', 'app/bin']) fs.mkdirSync(join(root, path), { recursive: true });
  fs.copyFileSync('/bin/busybox', join(root, 'bin/busybox'));
  for (const applet of ['sh', 'cat', 'ls', 'grep']) fs.symlinkSync('busybox', join(root, 'bin', applet));
  fs.writeFileSync(join(root, 'etc/edition'), `${edition}\n`);
  fs.writeFileSync(join(root, 'etc/deleted'), Buffer.alloc(1));
  fs.writeFileSync(join(root, 'app/padding'), Buffer.alloc(paddingMb * 2 ** 20));
  fs.writeFileSync(join(root, 'app/bin/greet'), '#!/bin/sh\necho "$GREETING from $(cat /etc/edition)"\n', {
    mode: 0o755,
  });
  run('umoci', 'init', '--layout', join(folder, 'layout'));
  run('umoci', 'new', '--image', image);
  run('umoci', 'insert', '--rootless', '--image', image, root, '/');
  run('umoci', 'insert', '--rootless', '--image', image, '--whiteout', '/etc/deleted');
  const variables = ['PATH=/app/bin:/bin', 'GREETING=hello', 'HOME=/root', 'https_proxy=none'];
  const settings = [
    ...variables.map((each) => `--config.env=${each}`),
    ...(architecture ? [`--architecture=${architecture}`] : []),
  ];
  run('umoci', 'config', '--image', image, ...settings);
  run(
    'skopeo',
    '--insecure-policy',
    'copy',
    `--format=${format}`,
    '--dest-tls-verify=false',
    `oci:${image}`,
    `docker://${name}`,
  );
}
