import { domainProblem, labelOf, previewOrigin } from './addresses.ts';

test("a link has the public URL's scheme and port, and only a host directly under the domain is a preview", () => {
  expect(previewOrigin('80-ab', 'apps.example', 'https://paddock.example:8443/x')).toBe(
    'https://80-ab.apps.example:8443',
  );
  const hosts = ['80-AB.Apps.example.:443', '80-ab.x.apps.example', 'paddock.apps.example', 'apps.example', undefined];
  expect(hosts.map((host) => labelOf(host, 'apps.example'))).toEqual([
    '80-ab',
    undefined,
    undefined,
    undefined,
    undefined,
  ]);
});

test.each([
  ['localhost', 'http://127.0.0.1:8080', undefined],
  ['localhost', 'http://localhost:8080', undefined],
  ['localhost', 'https://paddock.example.com', expect.stringContaining("reader's own machine")],
  ['previews.example.com', 'https://paddock.example.com', undefined],
  ['previews.example.com', 'http://paddock.example.com', expect.stringContaining('could set the cookies')],
  ['example-previews.com', 'http://paddock.example.com', undefined],
])('previews under %s beside %s', (domain, publicUrl, problem) => {
  expect(domainProblem(domain, publicUrl)).toEqual(problem);
});
