import { randomBytes } from 'node:crypto';
import type { CallerCredential } from '../access/callers.cross-tenant.ts';
import { hashToken } from '../secrets/sealer.ts';
import { Scoped } from '../tenancy/scope.ts';

interface NewPreview {
  sessionId: string;
  port: number;
  credential: CallerCredential;
  expiresAt: Date;
}

export class Previews extends Scoped {
  /** Resolves to the link's secret, which is a DNS label with 160 random bits. */
  async create(preview: NewPreview): Promise<string> {
    const label = `${preview.port}-${randomBytes(20).toString('hex')}`;
    await this.orm.preview.create({ data: { ...preview, hash: hashToken(label), tenantId: this.tenantId } });
    return label;
  }
}
