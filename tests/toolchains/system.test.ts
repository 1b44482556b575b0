import { debs, tarballs, wheels } from './downloads.fixture.ts';
import { files, npmIndex, pipIndex, useRegistries } from './registries.fixture.ts';

const { serve, sessions, run } = useRegistries();

test('pip installs for the system and in a virtual environment, for that session alone', async () => {
  const url = await serve(pipIndex(wheels('tabulate==0.9.0')));
  const [session, other] = await sessions();
  await run(session, `pip install --index-url ${url} tabulate`);
  const use = `python -c 'import tabulate; print(tabulate.__file__)'`;
  expect(await run(session, `${use}; echo a b | tabulate -f tsv`)).toMatch(/^\/usr\/local\/lib\/.*\na\tb\n/);
  const inVenv = `python -m venv .venv; . .venv/bin/activate; pip install --index-url ${url} tabulate; ${use}`;
  expect(await run(other, `if ${use}; then false; fi; ${inVenv}`)).toMatch(/No module named.*^\/workspace\/\.venv/ms);
});

test('npm installs a global program, for that session alone', async () => {
  const url = await serve(npmIndex(tarballs('semver@7.6.3')));
  const [session, other] = await sessions();
  await run(session, `npm install -g --registry ${url} semver`);
  expect(await run(session, 'semver -i minor 1.2.3')).toMatch(/^1\.3\.0\n/);
  expect(await run(other, 'semver || true')).toContain('command not found');
});

test('Yarn 4 adds a package', async () => {
  const url = await serve(npmIndex(tarballs('@yarnpkg/cli-dist@4.9.2', 'semver@7.6.3')));
  const [session] = await sessions();
  const script = `npm install -g --registry ${url} @yarnpkg/cli-dist
    echo {} >package.json; yarn config set npmRegistryServer ${url}; yarn add semver
    yarn --version; yarn semver -i major 1.2.3`;
  expect(await run(session, script)).toContain('\n4.9.2\n2.0.0\n');
});

test("apt installs packages with their scripts, and upgrades one of the runner's, for that session alone", async () => {
  const url = await serve(files(debs('figlet memcached', 'hostname')));
  const [session, other] = await sessions();
  await run(
    session,
    `echo 'deb [trusted=yes] ${url} ./' | sudo tee /etc/apt/sources.list
    sudo apt-get install -y figlet memcached hostname`,
  );
  // The scripts make figlet's link and memcached's account.
  const look = `figlet -f term drawn || true; id -un memcache || true; dpkg-query -W hostname; hostname; dpkg --audit`;
  expect(await run(session, look)).toMatch(/^drawn\nmemcache\nhostname\t\S+\+newer\nsandbox\nsucceeded/);
  expect(await run(other, look)).toMatch(/command not found\n.*no such user\nhostname\t\S+(?<!newer)\nsandbox\n/);
});

test("dpkg installs a package that takes over a file of the runner's", async () => {
  const [session] = await sessions();
  const script = String.raw`mkdir -p no/DEBIAN no/usr/bin; echo 'echo no' >no/usr/bin/yes; chmod -R 755 no
    printf '%s\n' 'Package: no' 'Version: 1' 'Architecture: all' 'Replaces: absent (<< 2), coreutils' >no/DEBIAN/control
    dpkg-deb -b no; sudo dpkg -i no.deb; yes | head -1`;
  expect(await run(session, script)).toContain('\nno\n');
});
