import type { Finding } from '#protocol';
import { csvOf, JSON_ARRAY } from '../exports/export.ts';

/** Columns may be added at the end, and never moved. */
const COLUMNS: Record<string, (finding: Finding) => string | number> = {
  id: ({ id }) => id,
  severity: ({ severity }) => severity,
  status: ({ status }) => status,
  title: ({ title }) => title,
  target: ({ target }) => target ?? '',
  category: ({ category }) => category ?? '',
  confidence: ({ confidence }) => confidence ?? '',
  description: ({ description }) => description,
  remediation: ({ remediation }) => remediation ?? '',
  evidence: ({ evidence }) => evidence.join('\n\n'),
  tags: ({ tags }) => tags.join(', '),
  occurrences: ({ occurrences }) => occurrences,
  created_at: ({ created_at }) => created_at,
  last_seen_at: ({ last_seen_at }) => last_seen_at,
  agent_id: ({ agent_id }) => agent_id,
  session_id: ({ session_id }) => session_id,
  note: ({ note }) => note ?? '',
  triaged_by: ({ triaged_by }) => triaged_by?.name ?? '',
  triaged_at: ({ triaged_at }) => triaged_at ?? '',
};

export const FINDING_FORMATS = { json: JSON_ARRAY, csv: csvOf(COLUMNS, 'the JSON export has them') };
