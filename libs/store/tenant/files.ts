import type { StoredFile } from '#protocol';
import type { File as Columns } from '../generated/client.ts';
import { Scoped } from '../scope.ts';

export class Files extends Scoped {
  async get(id: string): Promise<StoredFile | null> {
    const row = await this.orm.file.findFirst({ where: { ...this.visible, id } });
    return row && present(row);
  }

  private get visible() {
    return {
      tenantId: this.tenantId,
      sha256: { not: null },
      OR: [{ expiresAt: null }, { expiresAt: { gt: new Date() } }],
    };
  }
}

function present(row: Columns): StoredFile {
  return {
    id: row.id,
    type: 'file',
    filename: row.filename,
    mime_type: row.mimeType,
    size_bytes: row.size,
    downloadable: true,
    scope: row.sessionId === null ? null : { type: 'session', id: row.sessionId },
    created_at: row.createdAt.toISOString(),
    expires_at: row.expiresAt?.toISOString() ?? null,
    paddock: { sha256: row.sha256 ?? '' },
  };
}
