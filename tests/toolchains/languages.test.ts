import { execFileSync } from 'node:child_process';
import { crates, debs, goModules, maven } from './downloads.fixture.ts';
import { cargoIndex, files, useRegistries } from './registries.fixture.ts';

const POM = `<project><modelVersion>4.0.0</modelVersion>
  <groupId>test</groupId><artifactId>app</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>org.apache.commons</groupId><artifactId>commons-lang3</artifactId><version>3.14.0</version>
  </dependency></dependencies></project>`;
const COMPILE = 'org.apache.maven.plugins:maven-compiler-plugin:3.13.0:compile';
const mavenFolder = maven('3.9.9', POM, COMPILE);
const rust = execFileSync('rustc', ['--print', 'sysroot'], { encoding: 'utf8' }).trim();

const { serve, sessions, run } = useRegistries({
  PADDOCK_SANDBOX_MOUNTS: `${rust}:/opt/tools,${mavenFolder}/home:/opt/maven`,
});
const page = (_request, response) =>
  response.writeHead(200, { 'content-type': 'text/html' }).end('<body><script>document.write(6 * 7)</script>');

test('Go gets a module and builds with it', async () => {
  const module = 'github.com/mitchellh/go-wordwrap';
  const url = await serve(files(goModules(`${module}@v1.0.1`)));
  const [session] = await sessions();
  const script = `go mod init app; GOPROXY=${url} GOSUMDB=off go get ${module}@v1.0.1
    echo 'package main; import "${module}"; func main() { println(wordwrap.WrapString("one two", 3)) }' >main.go
    go install; app`;
  expect(await run(session, script)).toContain('\none\ntwo\n');
});

test('cargo gets a crate and builds with it', async () => {
  const url = await serve(cargoIndex(crates('itoa', '1.0.11')));
  const [session] = await sessions();
  const script = `export CARGO_REGISTRIES_TEST_INDEX=sparse+${url}/
    cargo new app; cd app; cargo add --registry test itoa
    echo 'fn main() { println!("{}", itoa::Buffer::new().format(6 * 7)); }' >src/main.rs
    cargo install --debug --path .; app`;
  expect(await run(session, script)).toContain('\n42\n');
});

test.each([
  ['Maven 3.9', '/opt/maven/bin/mvn'],
  ["the system's Maven", 'mvn'],
])('%s gets a plugin and a library, and compiles with them', async (_name, mvn) => {
  const url = await serve(files(`${mavenFolder}/repository`));
  const [session] = await sessions();
  const mirror = `<mirror><id>test</id><mirrorOf>*</mirrorOf><url>${url}</url></mirror>`;
  const main = 'System.out.println(org.apache.commons.lang3.StringUtils.reverse("desserts"));';
  const script = `mkdir -p ~/.m2 src/main/java; echo '${POM}' >pom.xml
    echo '<settings><mirrors>${mirror}</mirrors></settings>' >~/.m2/settings.xml
    echo 'class App { public static void main(String[] args) { ${main} } }' >src/main/java/App.java
    ${mvn} -q ${COMPILE}
    java -cp target/classes:$(find ~/.m2 -name commons-lang3-3.14.0.jar) App`;
  expect(await run(session, script)).toContain('\nstressed\n');
});

test('wget and Java fetch over HTTPS', async () => {
  const url = await serve((_request, response) => response.end('fetched\n'));
  const [session] = await sessions();
  const main = `new java.net.URL("${url}").openStream().transferTo(System.out);`;
  const script = `wget -nv -O page ${url}; cat page
    echo 'class Get { public static void main(String[] args) throws Exception { ${main} } }' >Get.java; java Get.java`;
  expect((await run(session, script)).match(/^fetched$/gm)).toHaveLength(2);
});

test('Chromium, installed with apt, loads a page over HTTPS', async () => {
  const [archive, url] = [await serve(files(debs('chromium'))), await serve(page)];
  const [session] = await sessions();
  await run(session, `echo 'deb [trusted=yes] ${archive} ./' >/etc/apt/sources.list; apt-get install -y chromium`);
  expect(await run(session, `chromium --headless --dump-dom ${url}`)).toContain('</script>42');
});
