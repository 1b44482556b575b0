import { calls, says, type Stack } from '#testing';
import { follow, median, percentile, type Figure } from './figures.ts';

const MEMORIES = 100_000;
const WORDS_EACH = 20;
const VOCABULARY = 50_000;
const [WARM_UP, SAMPLES] = [20, 200];

/** As in prose, a word's frequency is inversely proportional to its rank: the commonest is in three memories of four. */
const FILL = `
  INSERT INTO memories (tenant_id, id, store_id, version_id, path, content, sha256, bytes, created_at, updated_at)
  SELECT $1, 'mem_' || n, $2, 'memver_' || n, '/' || n, content, encode(sha256(content::bytea), 'hex'), length(content), now(), now()
  FROM setseed(0.5), generate_series(1, ${MEMORIES}) n, LATERAL (
    SELECT string_agg('w' || floor(${VOCABULARY} ^ random()), ' ') AS content FROM generate_series(1, ${WORDS_EACH}) WHERE n > 0
  ) words`;

export async function memoryFigures(stack: Stack): Promise<Figure[]> {
  const tenant = await stack.tenant();
  const { id } = await tenant.http.call('createMemoryStore', { body: { name: 'Large' } });
  await stack.sql(FILL, [tenant.id, id]);
  // Autovacuum would otherwise do this during the measurement.
  await stack.sql('VACUUM ANALYZE memories, memory_terms');
  const targets = await stack.sql<{ content: string }>(
    'SELECT content FROM memories WHERE store_id = $1 ORDER BY sha256 LIMIT $2',
    [id, WARM_UP + SAMPLES],
  );

  /** Times each call from its tool.started event to its result, using the timestamps in the log. */
  async function timeRecalls(queries: string[]): Promise<number[]> {
    const session = await tenant.session({ resources: [{ type: 'memory_store', memory_store_id: id }] });
    const stream = await follow(session);
    // Each call has a turn of its own, since the calls of one reply would run together and wait for each other.
    for (const query of queries) {
      stack.model.script(calls('recall', { query }), says('Done.'));
      await session.send('Go.');
      await stream.idle();
      stack.model.requests.length = 0;
    }
    await stream.close();
    if ((await session.results()).some(({ text }) => !text.includes('<memory ')))
      throw new Error('A recall found nothing');
    const times = async (type: 'tool.started' | 'agent.tool_result') =>
      (await session.events(type)).map(({ processed_at }) => Date.parse(processed_at ?? ''));
    const started = await times('tool.started');
    return (await times('agent.tool_result')).map((ended, index) => ended - (started[index] ?? NaN)).slice(WARM_UP);
  }

  const usual = await timeRecalls(targets.map(({ content }) => content.split(' ', 4).join(' ')));
  const rare = await timeRecalls(targets.slice(0, 5 * WARM_UP).map((_memory, index) => String(index + 1)));
  // Each word is in about a tenth of the memories, so few memories have them all and the search cannot stop early.
  const hardest = await timeRecalls(targets.slice(0, 2 * WARM_UP).map(() => 'w15 w16 w17 w18 w19 w20'));
  return [
    median('recall over 100,000 memories, four words of one', usual),
    { label: 'The same, p95', value: percentile(usual, 0.95), unit: 'ms' },
    median('The same, one word that only one memory has', rare),
    median('The same, six common words that seldom meet', hardest),
  ];
}
