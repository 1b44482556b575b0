import type { Stack, TestSession, TestTenant } from '#testing';
import { percentile, timed, type Figure } from './figures.ts';

const EVENTS_EACH = 1000;

const FILL = `
  WITH filled AS (UPDATE sessions SET last_seq = ${EVENTS_EACH} WHERE last_seq = 0 RETURNING tenant_id, id)
  INSERT INTO events (tenant_id, session_id, seq, id, type, created_at, processed_at, body, size)
  SELECT tenant_id, filled.id, seq, event_id, 'agent.message', now(), now(), body, length(body::text)
  FROM filled, generate_series(1, ${EVENTS_EACH}) seq, concat('sevt_', md5(filled.id || seq)) event_id, json_build_object(
    'id', event_id, 'type', 'agent.message', 'processed_at', now(), 'paddock', json_build_object('seq', seq, 'turn_id', null),
    'content', json_build_array(json_build_object('type', 'text', 'text', repeat('word ', 40)))) body`;

async function timesAt(stack: Stack, tenant: TestTenant, sessions: TestSession[], events: number) {
  while (sessions.length * EVENTS_EACH < events) sessions.push(await tenant.session());
  await stack.sql(FILL);
  await stack.sql('VACUUM ANALYZE');
  await stack.sql('CHECKPOINT');
  const { http } = tenant;
  const params = (index: number) => ({ id: sessions[(index * 37) % sessions.length]?.id ?? '' });
  const medianMs = async (work: (index: number) => Promise<unknown>) => percentile(await timed(work), 0.5);
  return {
    'A page of 100 events': await medianMs((index) =>
      http.call('listEvents', { params: params(index), query: { limit: 100 } }),
    ),
    'A page of 20 sessions': await medianMs(() => http.call('listSessions', { query: { limit: 20 } })),
    'An append': await medianMs((index) =>
      http.call('updateSession', { params: params(index), body: { title: `${events} ${index}` } }),
    ),
  };
}

export async function volumeFigures(stack: Stack): Promise<Figure[]> {
  const [tenant, sessions] = [await stack.tenant(), []];
  const small = Object.values(await timesAt(stack, tenant, sessions, 100_000));
  const large = Object.entries(await timesAt(stack, tenant, sessions, 1_000_000));
  return large.map(([label, value], index) => ({
    label: `${label} among a million, p50`,
    value,
    unit: 'ms',
    baseline: { name: 'with 100,000', value: small[index] ?? NaN },
  }));
}
