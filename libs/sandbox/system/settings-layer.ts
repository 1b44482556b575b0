import { existsSync, readFileSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { CA_BUNDLE, JAVA_TRUST_STORE, NODE_PRELOAD, PROXY_CA, TOOLBOX } from '../base/sandbox.ts';
import { FETCH_PROXY_PRELOAD } from './fetch-proxy-preload.ts';
import { certificatesIn, javaKeyStore } from './key-store.ts';
import { shareLayer, writeFiles } from './layer.ts';
import { PRIVATE_USR } from './own-system.ts';

/** Where Debian and Alpine, and where Red Hat, keep the authorities that the system trusts. */
const BUNDLES = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/tls/certs/ca-bundle.crt'];

/** Writes the layer that lies over every system, and makes its programs work in a sandbox and behind the proxy. */
export async function writeSettingsLayer(layer: string, proxyCaPem: string, rootfs = '/'): Promise<void> {
  const own = BUNDLES.map((path) => join(rootfs, path)).find((path) => existsSync(path));
  const bundle = `${proxyCaPem}\n${own ? readFileSync(own, 'utf8') : rootCertificates.join('\n')}`;
  await writeFiles(layer, {
    '/etc/hostname': 'sandbox',
    '/etc/hosts': '127.0.0.1 localhost sandbox\n::1 localhost',
    '/etc/resolv.conf': '# The proxy resolves names.',
    '/etc/gitconfig': '[user]\nname = Paddock agent\nemail = agent@paddock.invalid\n[init]\ndefaultBranch = main',
    '/etc/apt/apt.conf.d/10paddock': `APT::Sandbox::User "root";\nDPkg::Pre-Install-Pkgs { "${TOOLBOX}/before-upgrade"; };`,
    // Chromium's own sandbox needs namespaces, which cannot be made here.
    '/etc/chromium.d/paddock': 'export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-sandbox"',
    '/etc/chromium/policies/managed/paddock.json': JSON.stringify({ CACertificates: certificatesIn(proxyCaPem) }),
    // This one keeps the proxy in the bundle when a package has that made again.
    '/usr/local/share/ca-certificates/paddock.crt': proxyCaPem,
    ...Object.fromEntries([...BUNDLES, CA_BUNDLE].map((path) => [path, bundle])),
    [PROXY_CA]: proxyCaPem,
    [JAVA_TRUST_STORE]: javaKeyStore(bundle),
    [NODE_PRELOAD]: FETCH_PROXY_PRELOAD,
  });
  for (const path of PRIVATE_USR) await mkdir(join(layer, path), { recursive: true });
  await shareLayer(layer);
}
