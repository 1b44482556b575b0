import { Readable } from 'node:stream';
import { StreamableFile } from '@nestjs/common';
import type { AuditEntry, Page } from '#protocol';
import { BYTE_ORDER_MARK, csvRow } from './csv.ts';

const textIn = (value: unknown, ...keys: string[]): string =>
  keys
    .map((key): unknown => (typeof value === 'object' && value !== null ? Reflect.get(value, key) : undefined))
    .find((field) => typeof field === 'string') ?? '';

/** Columns may be added at the end, and never moved. */
const COLUMNS: Record<string, (entry: AuditEntry) => string> = {
  id: ({ id }) => id,
  created_at: ({ created_at }) => created_at,
  action: ({ action }) => action,
  actor_type: ({ actor }) => actor.type,
  actor_id: ({ actor }) => actor.id,
  actor_name: ({ actor }) => actor.name,
  target_id: ({ target_id }) => target_id,
  session_id: ({ session_id }) => session_id ?? '',
  tool: ({ details }) => textIn(details, 'tool'),
  subject: ({ details }) => textIn(details.input, 'command', 'file_path', 'url') || textIn(details, 'name'),
  rule: ({ details }) => textIn(details, 'rule'),
  details: ({ details }) => JSON.stringify(details),
};

const FORMATS = {
  ndjson: { type: 'application/x-ndjson', header: '', line: (entry: AuditEntry) => `${JSON.stringify(entry)}\n` },
  csv: {
    type: 'text/csv; charset=utf-8',
    header: BYTE_ORDER_MARK + csvRow(Object.keys(COLUMNS)),
    line: (entry: AuditEntry) =>
      csvRow(
        Object.values(COLUMNS).map((column) => column(entry)),
        'the ndjson export has them',
      ),
  },
};

/**
 * Reads page after page, as fast as the client takes them. If the first fails, the client gets an error. If a later one
 * does, the connection breaks, so that a part is never taken for the whole.
 */
export async function exportAudit(
  format: keyof typeof FORMATS,
  readPage: (page?: string) => Promise<Page<AuditEntry>>,
): Promise<StreamableFile> {
  const { type, header, line } = FORMATS[format];
  async function* chunks(page: Page<AuditEntry>): AsyncGenerator<string> {
    yield header + page.data.map(line).join('');
    while (page.next_page !== null) {
      page = await readPage(page.next_page);
      yield page.data.map(line).join('');
    }
  }
  const body = Readable.from(chunks(await readPage()), { objectMode: false });
  return new StreamableFile(body, { type, disposition: `attachment; filename="audit.${format}"` });
}
