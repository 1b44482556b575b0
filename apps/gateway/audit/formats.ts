import { at, type AuditEntry } from '#protocol';
import { csvOf, NDJSON } from '../exports/export.ts';

const textIn = (value: unknown, ...keys: string[]): string =>
  keys.map((key) => at(value, key)).find((field) => typeof field === 'string') ?? '';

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

export const AUDIT_FORMATS = { ndjson: NDJSON, csv: csvOf(COLUMNS, 'the ndjson export has them') };
