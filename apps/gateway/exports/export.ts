import { Readable } from 'node:stream';
import { StreamableFile } from '@nestjs/common';
import type { Page } from '#protocol';
import { BYTE_ORDER_MARK, csvRow } from './csv.ts';

export interface ExportFormat<Item> {
  extension: string;
  type: string;
  opening?: string;
  write(item: Item, index: number): string;
  closing?: string;
}

export const NDJSON: ExportFormat<unknown> = {
  extension: 'ndjson',
  type: 'application/x-ndjson',
  write: (item) => `${JSON.stringify(item)}\n`,
};

export const JSON_ARRAY: ExportFormat<unknown> = {
  extension: 'json',
  type: 'application/json; charset=utf-8',
  opening: '[',
  write: (item, index) => `${index > 0 ? ',' : ''}\n${JSON.stringify(item)}`,
  closing: '\n]\n',
};

/** @param advice Where to find the whole of a value that is too long for a cell. */
export function csvOf<Item>(
  columns: Record<string, (item: Item) => string | number>,
  advice: string,
): ExportFormat<Item> {
  return {
    extension: 'csv',
    type: 'text/csv; charset=utf-8',
    opening: BYTE_ORDER_MARK + csvRow(Object.keys(columns)),
    write: (item) =>
      csvRow(
        Object.values(columns).map((column) => column(item)),
        advice,
      ),
  };
}

/**
 * Streams page after page, as fast as the client reads. If the first page fails, the client gets an error reply. If a
 * later one fails, the connection breaks, so that a partial export never looks complete.
 */
export async function exportPages<Item>(
  name: string,
  format: ExportFormat<Item>,
  readPage: (page?: string) => Promise<Page<Item>>,
): Promise<StreamableFile> {
  const { extension, type, opening = '', closing = '' } = format;
  let written = 0;
  const text = ({ data }: Page<Item>): string => data.map((item) => format.write(item, written++)).join('');
  async function* chunks(page: Page<Item>): AsyncGenerator<string> {
    yield opening + text(page);
    while (page.next_page !== null) {
      page = await readPage(page.next_page);
      yield text(page);
    }
    yield closing;
  }
  const body = Readable.from(chunks(await readPage()), { objectMode: false });
  return new StreamableFile(body, { type, disposition: `attachment; filename="${name}.${extension}"` });
}
