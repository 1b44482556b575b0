import { readFileSync } from 'node:fs';

/** The operator's extra root certificates, which sandboxes trust too. A private key in the same file is left out. */
export function extraRoots(): string[] {
  const path = process.env['NODE_EXTRA_CA_CERTS'];
  if (!path) return [];
  try {
    return readFileSync(path, 'utf8').match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  } catch {
    // Node has already warned about this, and trusts nothing from the file either.
    return [];
  }
}
