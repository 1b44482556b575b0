// A machine's /etc and /var hold what its programs need, beside its secrets. Being readable by all proves nothing: an
// npmrc with a token usually is. So a file is shared only if it is as its package shipped it, or is known to be harmless.
import { createHash } from 'node:crypto';
import { existsSync, lstatSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onHost } from '../base/host-command.ts';
import { HOME } from '../base/sandbox.ts';
import { SYSTEM_ID } from '../files/ids.ts';

const HARMLESS = `etc/alternatives etc/apt/trusted.gpg.d etc/ca-certificates.conf etc/crypto-policies etc/debian_version etc/fonts
  etc/java-* etc/ld.so.cache etc/ld.so.conf etc/locale.gen etc/nsswitch.conf etc/os-release etc/pam.d/common-* etc/protocols
  etc/python3/debian_config etc/services etc/shells etc/ssl/certs/java etc/ssl/openssl.cnf
  var/cache/debconf/templates.dat var/lib/apt/extended_states var/lib/dpkg var/lib/pam`;

// Prints the harmless files, and the folders that packages have made, which their scripts expect.
const LIST = String.raw`
cd "$1"
find ${HARMLESS.replaceAll('\n', ' ')} ! -perm -o=r -prune -o ! -name '*-old' -print0 2>/dev/null || :
grep -hs '^/\(etc\|var\)/' var/lib/dpkg/info/*.list | sort -u | while IFS= read -r path; do
  if [ -d ".$path" ] || [ -L ".$path" ]; then printf '.%s\0' "$path"; fi
done`;

const COPY = 'tar -C "$1" --null --no-recursion -T - -c | tar -C "$2" --no-same-owner -x';
const FIRST_PERSON_ID = 1000;

const textAt = (root: string, path: string): string =>
  existsSync(join(root, path)) ? readFileSync(join(root, path), 'utf8') : '';

function isAsShipped(path: string, md5: string | undefined): boolean {
  try {
    const stats = lstatSync(path);
    return (
      stats.isFile() && (stats.mode & 0o004) !== 0 && createHash('md5').update(readFileSync(path)).digest('hex') === md5
    );
  } catch {
    // It was deleted, or is in a private folder.
    return false;
  }
}

const unchangedConfiguration = (root: string): string[] =>
  [...textAt(root, 'var/lib/dpkg/status').matchAll(/^ \/(etc\/\S+) ([0-9a-f]{32})/gm)].flatMap(([, path = '', md5]) =>
    isAsShipped(join(root, path), md5) ? [path] : [],
  );

export const SHARED_FILES_RECIPE = LIST;

export async function copySharedFiles(root: string, to: string): Promise<void> {
  const listed = await onHost(LIST, [root]);
  await onHost(
    COPY,
    [root, to],
    listed +
      unchangedConfiguration(root)
        .map((path) => `${path}\0`)
        .join(''),
  );
}

/** The machine's accounts for services, which its packages refer to, and none of its people. */
export function accountFiles(root: string): Record<string, string> {
  const services = (file: string): string[][] =>
    textAt(root, file)
      .split('\n')
      .map((line) => line.split(':'))
      .filter(([, , id]) => Number(id) > 0 && Number(id) < FIRST_PERSON_ID);
  const own = { root: 0, agent: FIRST_PERSON_ID, system: SYSTEM_ID };
  const users = [
    ...Object.entries(own).map(([name, id]) => `${name}:x:${id}:${id}::${HOME}:/bin/bash`),
    ...services('etc/passwd').map(([name, , uid, gid, , home, shell]) => `${name}:x:${uid}:${gid}::${home}:${shell}`),
    'nobody:x:65534:65534::/nonexistent:/usr/sbin/nologin',
  ];
  const groups = [
    ...Object.entries({ ...own, nogroup: 65_534 }).map(([name, id]) => `${name}:x:${id}:`),
    ...services('etc/group').map(([name, , id]) => `${name}:x:${id}:`),
  ];
  return {
    'etc/passwd': users.join('\n'),
    'etc/shadow': users.map((line) => line.replace(/:.*/, ':*:19000:0:99999:7:::')).join('\n'),
    'etc/group': groups.join('\n'),
  };
}

/** The distribution's own archive. The machine's sources may have tokens in their addresses. */
export function aptSources(root: string): Record<string, string> {
  const field = (name: string) => new RegExp(`^${name}="?(\\w+)`, 'm').exec(textAt(root, 'usr/lib/os-release'))?.[1];
  const [id, release] = [field('ID'), field('VERSION_CODENAME')];
  const ubuntu = process.arch === 'x64' ? 'archive.ubuntu.com/ubuntu' : 'ports.ubuntu.com/ubuntu-ports';
  if (!release || (id !== 'debian' && id !== 'ubuntu')) return {};
  const lines = ['', '-updates', '-security'].map((suffix) =>
    id === 'ubuntu'
      ? `deb http://${ubuntu} ${release}${suffix} main universe`
      : `deb http://deb.debian.org/debian${suffix === '-security' ? suffix : ''} ${release}${suffix} main`,
  );
  return { 'etc/apt/sources.list': lines.join('\n') };
}
