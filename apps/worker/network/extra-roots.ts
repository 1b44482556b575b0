import { readFileSync } from 'node:fs';

/** The certificates that the operator has the worker trust, for sandboxes to trust too. A key in the same file stays out. */
export function extraRoots(): string[] {
  const path = process.env['NODE_EXTRA_CA_CERTS'];
  try {
    const pems = path
      ? readFileSync(path, 'utf8').match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g)
      : null;
    return pems ?? [];
  } catch {
    // Node has warned of this at its start, and trusts nothing from the file either.
    return [];
  }
}
