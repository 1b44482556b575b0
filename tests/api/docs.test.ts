import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { exampleOf, outlineOf } from '../fixtures/manual.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const root = new URL('../../', import.meta.url);

test("the manual's example for the official client runs as it is written", async () => {
  const { http } = await stack.tenant({ provider: null, demo: true, policy: 'cautious' });
  const example = exampleOf('api.md', 'With the official Anthropic client', 'js');
  const env = { PADDOCK_URL: http.url, PADDOCK_API_KEY: http.key };
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', example], {
    cwd: root,
    env,
  });
  expect(stdout).toContain('paddock provider add');
  expect((await http.call('listApprovals')).data).toMatchObject([{ status: 'allowed' }]);
});

/** The anchors that GitHub gives a page's headings. A repeated heading gets a number. */
function anchorsOf(page) {
  const slugs = outlineOf(readFileSync(page, 'utf8'))
    .filter(({ heading }) => heading)
    .map(({ heading }) =>
      heading
        .toLowerCase()
        .replaceAll(/\]\(.*?\)|[^\p{L}\d_ -]/gu, '')
        .replaceAll(' ', '-'),
    );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier ? `${slug}-${earlier}` : slug;
  });
}

test('every link between pages leads to a page, and to a heading that it has', () => {
  const pages = [
    'README.md',
    'CHANGELOG.md',
    ...readdirSync(new URL('docs', root), { recursive: true, encoding: 'utf8' })
      .filter((name) => name.endsWith('.md'))
      .map((name) => `docs/${name}`),
  ];
  const leadsSomewhere = (url) => existsSync(url) && (!url.hash || anchorsOf(url).includes(url.hash.slice(1)));
  const broken = pages.flatMap((page) => {
    const url = new URL(page, root);
    const targets = [...readFileSync(url, 'utf8').matchAll(/]\((?!https?:)([^)]+)\)/g)].map(([, target]) => target);
    return targets.filter((target) => !leadsSomewhere(new URL(target, url))).map((target) => `${page}: ${target}`);
  });
  expect(broken).toEqual([]);
});

test('the OpenAPI document and its page need no key', async () => {
  const document = await (await fetch(`${stack.gateway.url}/openapi.json`)).json();
  expect(document.paths['/v1/runs'].post.requestBody.content['application/json'].schema.required).toEqual(['goal']);
  const page = await (await fetch(`${stack.gateway.url}/docs`)).text();
  const assets = [...page.matchAll(/"(docs\/[^"]+)"/g)].map(
    async ([, path]) => (await (await fetch(`${stack.gateway.url}/${path}`)).text()).length > 50,
  );
  expect(await Promise.all(assets)).toEqual([true, true, true]);
});
