/** The hosts that `allow_package_managers` opens on ports 80 and 443. Code hosts such as GitHub are left out. */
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
