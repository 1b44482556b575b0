import { join } from 'node:path';
import { bashScript } from '../base/collect.ts';
import { WRITABLE, type SessionFolders } from './folders.ts';
import type { Host } from './host.ts';
import { withinWritable } from './paths.ts';
import { requireProgram } from './programs.ts';
import { CAPTURES, SANDBOX_VARIABLES, WORKSPACE, type Command, type Mount } from '../base/sandbox.ts';

/** The descriptor on which bubblewrap reports, and the one from which it reads a command's variables. */
export const STATUS_FD = 3;
export const VARIABLES_FD = 4;
export const SECCOMP_FD = 5;
/** A starter has the entrances of its cgroups from this descriptor on. */
export const FIRST_CGROUP_FD = 6;
/** A holder reads its generated files from this descriptor on, one each. */
export const FIRST_FILE_FD = 4;

const words = (text: string): string[] => text.split(' ');

/** Enters a holder's namespaces, when nsenter starts in the holder's folder under /proc. The pid one holds only for children. */
export const ENTER = words('--user=ns/user --mount=ns/mnt --net=ns/net --pid=ns/pid --no-fork --preserve-credentials');

/**
 * The holder owns a session's network and the pid namespace around all its commands, and sees no files but the
 * system's and the session's. Its uid is 0 inside because bubblewrap would nest a second user namespace for any other,
 * from which the network could not be joined.
 */
function holderOptions(
  host: Host,
  folders: SessionFolders,
  files: string[],
  reach: (source: string) => string,
): string[] {
  const { owner, lender } = folders;
  const of = (sessionId: string, name: string): string => join(reach(folders.tenant), sessionId, name);
  return [
    ...words('--unshare-user --unshare-pid --unshare-net --uid 0 --gid 0 --cap-drop ALL --die-with-parent'),
    ...words(`--json-status-fd ${STATUS_FD} --proc /proc --dev /dev --dir /tmp --dir /etc/paddock --chdir /`),
    ...host.holderSystem,
    ...files.flatMap((path, index) => ['--perms', '0644', '--file', String(FIRST_FILE_FD + index), path]),
    ...host.imports.flatMap(({ source, path }) => ['--ro-bind', reach(source), path]),
    ...['--ro-bind', host.bwrap, '/bwrap'],
    ...Object.keys(WRITABLE).flatMap((name) => {
      const { sessionId } = name === 'workspace' && lender ? lender.owner : owner;
      return ['--bind', of(sessionId, name), `/session/${name}`];
    }),
    ...['captures', 'placed'].flatMap((name) => ['--ro-bind', of(owner.sessionId, name), `/session/${name}`]),
    ...(lender ? ['--ro-bind', of(lender.owner.sessionId, 'placed'), '/session/lent'] : []),
    ...['--remount-ro', '/', '/bin/sh', '-c', 'echo ready; exec cat'],
  ];
}

// bubblewrap walks the whole path as the tenant, even to a descriptor. So root first mounts what lies behind a barrier
// within the tenant's reach, in a mount namespace that nobody else sees, and under /sys, where no source can be.
const BRING_WITHIN_REACH = `set -e
"$0" -n -t tmpfs -o mode=755 tmpfs /sys
while [ "$1" != -- ]; do
  if [ -d "$1" ]; then mkdir "$2"; else : >"$2"; fi
  "$0" -n --rbind "$1" "$2"
  shift 2
done
shift
exec "$@"`;

/** How to start a holder, and as whom. */
export function holderLaunch(host: Host, folders: SessionFolders, files: string[]): { argv: string[]; uid?: number } {
  const { uid } = folders;
  const hidden = [folders.tenant, ...host.imports.map(({ source }) => source)].filter((source) =>
    host.isBarred(source),
  );
  const reach = (source: string): string => (hidden.includes(source) ? `/sys/${hidden.indexOf(source)}` : source);
  const argv = [host.bwrap, ...holderOptions(host, folders, files, reach)];
  if (hidden.length === 0) return { argv, uid };
  return {
    argv: [
      ...[requireProgram('unshare'), '--mount', '/bin/sh', '-c', BRING_WITHIN_REACH, requireProgram('mount')],
      ...[...new Set(hidden)].flatMap((source) => [source, reach(source)]),
      ...['--', requireProgram('setpriv'), `--reuid=${uid}`, `--regid=${uid}`, '--clear-groups', ...argv],
    ],
  };
}

// The session can put anything at or above a mount point in its own folders. bubblewrap would follow a link there, and
// refuse to start over a file in a folder's place. This makes the mount points, and leaves out those that are spoilt.
const PLACE = `
mountable() {
  local above=$2
  while [[ $above == /session/*/* ]]; do [[ -L $above ]] && return 1; above=\${above%/*}; done
  if [[ -d $1 ]]; then [[ -d $2 ]] || mkdir -p -- "$2"
  else [[ -f $2 ]] || { [[ -f $1 && ! -e $2 ]] && mkdir -p -- "\${2%/*}" && : >>"$2"; }
  fi
} 2>/dev/null
options=()
while [[ $1 != -- ]]; do
  if [[ $1 != --place ]]; then options+=("$1"); shift; continue; fi
  mountable "$2" "$3" && options+=(--ro-bind-try "$2" "$4")
  shift 4
done
exec "\${options[@]}" "$@"`;

function placementOptions({ source, path }: Mount): string[] {
  const within = withinWritable(path);
  return within ? ['--place', source, `/session/${within.name}${within.rest}`, path] : ['--ro-bind-try', source, path];
}

/**
 * What runs a command, once it is in the holder's namespaces.
 *
 * `setsid` stands in for --new-session, which would take the namespace's init out of our process group before
 * --die-with-parent protects it. This way one signal to the group ends a command at any moment of its start.
 */
export function commandArguments(host: Host, command: Command, placed: Mount[]): string[] {
  const argv = [
    ...words('/bwrap --unshare-user --unshare-pid --unshare-ipc --unshare-uts --unshare-cgroup --disable-userns'),
    ...(command.offline ? ['--unshare-net'] : []),
    ...words('--die-with-parent --cap-drop ALL --uid 1000 --gid 1000 --hostname sandbox --clearenv'),
    ...words(`--json-status-fd ${STATUS_FD} --args ${VARIABLES_FD} --seccomp ${SECCOMP_FD}`),
    ...host.commandSystem,
    ...words('--proc /proc --dev /dev'),
    ...Object.entries(WRITABLE).flatMap(([name, place]) => [
      command.readOnly && place === WORKSPACE ? '--ro-bind' : '--bind',
      `/session/${name}`,
      place,
    ]),
    ...['--ro-bind', '/session/captures', CAPTURES],
    ...placed.flatMap(placementOptions),
    ...['--remount-ro', '/', '--chdir', command.cwd ?? '/', '--', 'setsid', '--', ...command.argv],
  ];
  return placed.some(({ path }) => withinWritable(path)) ? bashScript(PLACE, ...argv) : argv;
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
