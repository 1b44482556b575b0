// bubblewrap stands in for a container: the same paths, user and pid 1, a read-only root, and no capability unless
// it is privileged. The network is this machine's, so each container is given a loopback address of its own.
import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findProgram } from '#cluster';
import { eventually, scratchDirectory } from '#testing';
import { TOOLS } from './tools.js';

const NOBODY = 65_534;
const OWNER = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
const SYSTEM = ['/usr', '/bin', '/sbin', '/lib', '/lib64', '/etc', '/sys'].filter((path) => existsSync(path));
const GVISOR = '/opt/gvisor';
const running = new Set();

export const newAddress = () => `127.${randomInt(1, 255)}.${randomInt(1, 255)}.${randomInt(1, 255)}`;

export function newVolume() {
  const folder = scratchDirectory();
  if (OWNER) chownSync(folder, OWNER.uid, OWNER.gid);
  return folder;
}

function fileWith(text) {
  const path = join(scratchDirectory(), 'file');
  writeFileSync(path, text);
  return path;
}

/** The machine's runsc takes the place of the image's. */
function privileges() {
  const runsc = findProgram('runsc');
  if (!OWNER || !runsc)
    throw new Error('A privileged container needs root, and a runsc of July 2024 or later on PATH.');
  return ['--cap-add', 'ALL', '--bind', '/sys/fs/cgroup', '/sys/fs/cgroup', '--ro-bind', runsc, `${GVISOR}/runsc`];
}

/** `volumes` are `{source, target, read_only}`, and `hosts` maps names to addresses. */
export function launch(spec, command) {
  const { image, user = image.user, privileged, env, volumes = [], tmpfs = [], address, hosts = {} } = spec;
  const [uid, gid] = user.split(':');
  const withOwnAddress = (text) => text.replace(/0\.0\.0\.0|127\.0\.0\.1/, address);
  const names = Object.entries(hosts).map(([name, at]) => `${at} ${name}\n`);
  const options = [
    ...['--unshare-pid', '--as-pid-1', '--die-with-parent'],
    ...['--proc', '/proc', '--dev', '/dev', ...tmpfs.flatMap((path) => ['--tmpfs', path])],
    ...[...SYSTEM, TOOLS].flatMap((path) => ['--ro-bind', path, path]),
    ...['--ro-bind', fileWith(names.join('')), '/etc/hosts'],
    ...['--ro-bind', fileWith(`user:x:${uid}:${gid}::/home/user:/bin/sh\n`), '/etc/passwd'],
    ...Object.entries(image.mounts).flatMap(([target, source]) => ['--ro-bind', source, target]),
    ...volumes.flatMap(({ source, target, read_only }) => [read_only ? '--ro-bind' : '--bind', source, target]),
    ...(privileged ? privileges() : ['--unshare-user', '--uid', uid, '--gid', gid]),
    ...['--remount-ro', '/'],
  ];
  const variables = { HOME: '/home/user', ...image.env, ...env };
  if (privileged) variables.PATH = `${GVISOR}:${variables.PATH}`;
  if (variables.PADDOCK_HOST) variables.PADDOCK_HOST = withOwnAddress(variables.PADDOCK_HOST);
  const child = spawn('bwrap', [...options, ...command.map(withOwnAddress)], {
    ...(!privileged && OWNER),
    cwd: '/',
    env: variables,
    stdio: ['ignore', 'pipe', 'pipe'],
  });

  const container = {
    output: '',
    exited: once(child, 'close').then(() => (running.delete(container), child.exitCode)),
    /** Signals the container's pid 1, as a container engine does. */
    stop(signal = 'SIGTERM') {
      const first =
        running.has(container) &&
        Number.parseInt(readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8'));
      if (first) process.kill(first, signal);
      return container.exited;
    },
    async succeeds() {
      if ((await container.exited) !== 0) throw new Error(`${command.join(' ')} failed:\n${container.output}`);
      return container.output;
    },
    until: (holds) =>
      eventually(() => {
        if (!running.has(container)) throw new Error(`${command.join(' ')} ended:\n${container.output}`);
        return holds();
      }, 120_000),
  };
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => (container.output += text));
  running.add(container);
  return container;
}

export const killAll = () => Promise.all([...running].map((container) => container.stop('SIGKILL')));
