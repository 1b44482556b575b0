import { WRITABLE, type SessionFolders } from './folders.ts';
import type { Host } from './host.ts';
import { requireProgram } from './programs.ts';
import { CAPTURES, HOME, SANDBOX_VARIABLES, WORKSPACE, type Command } from './sandbox.ts';

/** The descriptor on which bubblewrap reports, and the one from which it reads a command's variables. */
export const STATUS_FD = 3;
export const VARIABLES_FD = 4;

const words = (text: string): string[] => text.split(' ');

const HOLD = `set -e
echo 'agent:x:1000:1000:Agent:${HOME}:/bin/bash
nobody:x:65534:65534:Nobody:/:/bin/false' >/etc/passwd
echo 'agent:x:1000:
nogroup:x:65534:' >/etc/group
echo '127.0.0.1 localhost sandbox
::1 localhost' >/etc/hosts
echo 'hosts: files' >/etc/nsswitch.conf
echo ready
exec cat`;

/**
 * The holder owns a session's network and the pid namespace around all its commands, and sees no files but the
 * system's and the session's. Its uid is 0 inside because bubblewrap would nest a second user namespace for any other,
 * from which the network could not be joined.
 */
function holderOptions(host: Host, session: string): string[] {
  return [
    ...words('--unshare-user --unshare-pid --unshare-net --uid 0 --gid 0 --cap-drop ALL --die-with-parent'),
    ...words(`--json-status-fd ${STATUS_FD} --proc /proc --dev /dev --dir /tmp --dir /etc --chdir /`),
    ...host.system,
    ...host.configuration,
    ...['--ro-bind', host.bwrap, '/bwrap'],
    ...['--bind', session, '/session'],
    ...['/bin/sh', '-c', HOLD],
  ];
}

/** How to start a holder, and as whom. */
export function holderLaunch(host: Host, { path, uid }: SessionFolders): { argv: string[]; uid?: number } {
  if (host.barrier === undefined) return { argv: [host.bwrap, ...holderOptions(host, path)], uid };
  // bubblewrap walks the whole path as the tenant, even to a descriptor. So root first mounts the folder within the
  // tenant's reach, in a mount namespace that nobody else sees.
  return {
    argv: [
      ...[requireProgram('unshare'), '--mount', '/bin/sh', '-c', '"$0" -n --bind "$1" /mnt && shift && exec "$@"'],
      ...[requireProgram('mount'), path],
      ...[requireProgram('setpriv'), `--reuid=${uid}`, `--regid=${uid}`, '--clear-groups'],
      ...[host.bwrap, ...holderOptions(host, '/mnt')],
    ],
  };
}

/**
 * The arguments of nsenter, which must start in the holder's folder under /proc.
 *
 * `setsid` stands in for --new-session, which would take the namespace's init out of our process group before
 * --die-with-parent protects it. This way one signal to the group ends a command at any moment of its start.
 */
export function commandArguments(host: Host, command: Command): string[] {
  return [
    ...words('--user=ns/user --mount=ns/mnt --net=ns/net --pid=ns/pid --preserve-credentials /bwrap'),
    ...words('--unshare-user --unshare-pid --unshare-ipc --unshare-uts --unshare-cgroup --disable-userns'),
    ...words('--die-with-parent --cap-drop ALL --uid 1000 --gid 1000 --hostname sandbox --clearenv'),
    ...words(`--json-status-fd ${STATUS_FD} --args ${VARIABLES_FD}`),
    ...host.system,
    ...words('--ro-bind /etc /etc --proc /proc --dev /dev'),
    ...Object.entries(WRITABLE).flatMap(([name, place]) => [
      command.readOnly && place === WORKSPACE ? '--ro-bind' : '--bind',
      `/session/${name}`,
      place,
    ]),
    ...['--ro-bind', '/session/captures', CAPTURES],
    ...['--remount-ro', '/', '--chdir', command.cwd ?? '/', '--', 'setsid', '--', ...command.argv],
  ];
}

/** What bubblewrap reads from VARIABLES_FD. A NUL would end a value and begin an option. */
export function variableOptions(command: Command): string {
  return Object.entries({ ...SANDBOX_VARIABLES, ...command.env })
    .map(([name, value]) => {
      if (!/^[^=\0]+$/.test(name) || value.includes('\0')) {
        throw new Error(`The variable ${JSON.stringify(name)} has an invalid name or a NUL in its value`);
      }
      return `--setenv\0${name}\0${value}\0`;
    })
    .join('');
}
