/** The hosts that `allow_package_managers` opens on ports 80 and 443. Code hosts such as GitHub are not among them. */
export const REGISTRIES: readonly string[] = Object.values({
  javascript: ['registry.npmjs.org', 'registry.yarnpkg.com', 'repo.yarnpkg.com', 'jsr.io', 'npm.jsr.io', 'nodejs.org'],
  python: ['pypi.org', 'pypi.python.org', 'files.pythonhosted.org', 'conda.anaconda.org', 'repo.anaconda.com'],
  rust: ['crates.io', 'index.crates.io', 'static.crates.io', 'static.rust-lang.org'],
  go: ['proxy.golang.org', 'sum.golang.org'],
  ruby: ['rubygems.org', 'index.rubygems.org'],
  jvm: [
    'repo.maven.apache.org',
    'repo1.maven.org',
    'plugins.gradle.org',
    'plugins-artifacts.gradle.org',
    'services.gradle.org',
  ],
  dotnet: ['api.nuget.org', 'globalcdn.nuget.org'],
  php: ['packagist.org', 'repo.packagist.org'],
  others: ['repo.hex.pm', 'builds.hex.pm', 'pub.dev', 'hackage.haskell.org', 'cran.r-project.org', 'www.cpan.org'],
  linux: [
    'deb.debian.org',
    'security.debian.org',
    'archive.ubuntu.com',
    'security.ubuntu.com',
    'ports.ubuntu.com',
    'dl-cdn.alpinelinux.org',
  ],
}).flat();

/** Hosts that a registry redirects its downloads to, each with the only paths that belong to that registry. */
const DOWNLOADS = new Map([
  // proxy.golang.org keeps large modules in this bucket.
  ['https://storage.googleapis.com', /^\/proxy-golang-org-prod\/\w[\w.:+~!@=-]*\.zip$/],
  // services.gradle.org redirects to a release, and GitHub from there to an asset under the id of that repository.
  ['https://github.com', /^\/gradle\/gradle-distributions\/releases\/download\/\w[\w.+-]*\/\w[\w.+-]*$/],
  ['https://release-assets.githubusercontent.com', /^\/github-production-release-asset\/696192900\/[\w-]+$/],
]);

/** Whether `allow_package_managers` opens some paths of this host. */
export const servesDownloads = ({ origin }: URL): boolean => DOWNLOADS.has(origin);

/** @param target The path and query, as they were sent. */
export function isRegistryDownload({ origin }: URL, method: string, target: string): boolean {
  // Only these escapes are decoded, so that no server can find a slash or a dot segment where the pattern saw none.
  const path = target.replace(/\?.*/s, '').replaceAll(/%(21|2B|3A|3D|40|7E)/gi, decodeURIComponent);
  return (method === 'GET' || method === 'HEAD') && !!DOWNLOADS.get(origin)?.test(path);
}
