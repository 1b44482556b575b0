import { CrossTenant } from '../tenancy/cross-tenant.ts';

const ID = 'proxy authority';

/** Both are in PEM. */
interface Authority {
  certificate: string;
  key: string;
}

/** The installation's certificate authority. It is stored, since a sandbox outlives the worker that is its proxy. */
export class ProxyAuthority extends CrossTenant<'sealer'> {
  /** @param create Called if there is none yet, or if its key was sealed under a secret key that is lost. */
  async get(create: () => Promise<Authority>): Promise<Authority> {
    const { sealer } = this.services;
    for (;;) {
      const row = await this.first<{ certificate: string; sealed_key: string }>('SELECT * FROM proxy_authority');
      const key = row && sealer.tryOpen(row.sealed_key, ID);
      if (key) return { certificate: row.certificate, key };
      const made = await create();
      // Of several servers that get here together, the first one wins.
      await this.query(
        `INSERT INTO proxy_authority (id, certificate, sealed_key) VALUES ($1, $2, $3)
         ON CONFLICT (id) DO UPDATE SET certificate = $2, sealed_key = $3 WHERE proxy_authority.sealed_key = $4`,
        [ID, made.certificate, sealer.seal(made.key, ID), row?.sealed_key],
      );
    }
  }
}
