// Real packages, which this machine's own clients fetch from wherever they are set up to.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

const CACHE = join(homedir(), '.cache/paddock-test-packages');

/** The folder that the script has filled. It runs again only if it or `version` changes. */
export function downloaded(script: string, version = ''): string {
  const folder = join(CACHE, createHash('sha256').update(script).update(version).digest('hex').slice(0, 16));
  if (existsSync(folder)) return folder;
  mkdirSync(CACHE, { recursive: true });
  const cwd = mkdtempSync(`${folder}-`);
  try {
    execFileSync('bash', ['-ec', `umask 022; chmod 755 .; exec >&2; ${script}`], { cwd, stdio: 'pipe' });
    renameSync(cwd, folder);
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
  return folder;
}

export const wheels = (requirement: string): string => downloaded(`python3 -m pip download --no-deps ${requirement}`);

export const tarballs = (...specs: string[]): string => downloaded(`npm pack ${specs.join(' ')}`);

/**
 * A flat apt repository, with these packages and whatever they need that this machine lacks. `newer` is one that every
 * machine has, with its version raised so that it is always an upgrade.
 */
export const debs = (names: string, newer?: string): string =>
  downloaded(
    String.raw`
    apt-get download $(apt-get -s install --reinstall --no-install-recommends ${names} | awk '/^Inst/ { print $2 }')
    for name in ${newer ?? ''}; do
      apt-get download $name; dpkg-deb -R $name"_"*.deb unpacked; rm $name"_"*.deb
      sed -i 's/^Version: .*/&+newer/' unpacked/DEBIAN/control
      dpkg-deb --root-owner-group -b unpacked $name.deb; rm -r unpacked
    done
    for file in *.deb; do
      plain=$(sha256sum <"$file" | cut -c-64); mv "$file" $plain.deb; dpkg-deb -f $plain.deb
      printf 'Filename: %s.deb\nSize: %s\nSHA256: %s\n\n' $plain $(stat -c %s $plain.deb) $plain
    done >Packages
    printf 'Date: %s\nSHA256:\n %s %s Packages\n' "$(date -Ru)" $(sha256sum <Packages | cut -c-64) $(stat -c %s Packages) >Release`,
    String(statSync('/var/lib/dpkg/status').mtimeMs),
  );

export const goModules = (module: string): string =>
  join(downloaded(`GOMODCACHE=$PWD GOFLAGS=-modcacherw go mod download ${module}`), 'cache/download');

/** A sparse index with one crate, which has no dependencies and a name of four letters or more. */
export const crates = (name: string, version: string): string =>
  downloaded(String.raw`
    cargo init --vcs none --name fetcher project; echo '${name} = "=${version}"' >>project/Cargo.toml
    (cd project; cargo vendor --respect-source-config --versioned-dirs)
    tar -czf ${name}.crate -C project/vendor ${name}-${version}; rm -r project
    index=${name.slice(0, 2)}/${name.slice(2, 4)}; mkdir -p $index
    printf '{"name":"${name}","vers":"${version}","deps":[],"features":{},"cksum":"%s"}\n' \
      $(sha256sum <${name}.crate | cut -c-64) >$index/${name}`);

/** Has that release of Maven in `home`, and in `repository` all that it and this machine's Maven need for the goal. */
export const maven = (version: string, pom: string, goal: string): string =>
  downloaded(`
    mvn -B org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy -Dmaven.repo.local=scratch -DoutputDirectory=. \
      -Dartifact=org.apache.maven:apache-maven:${version}:tar.gz:bin
    mkdir home; tar -xzf apache-maven-*.tar.gz -C home --strip-components=1 --no-same-owner; rm -r scratch *.tar.gz
    echo '${pom}' >pom.xml
    for mvn in mvn home/bin/mvn; do $mvn -B -Dmaven.repo.local=repository ${goal}; done`);
