// Under row-level security, Postgres uses an index only for leakproof operators. `@@` is not one, so a GIN index would go
// unused. The words of each memory are therefore rows of memory_terms, which `=` finds in a B-tree.
import { head, tail, type MemoryMatch } from '#protocol';
import { readByIndex } from '../tenancy/paging.ts';
import { Scoped } from '../tenancy/scope.ts';

const MAX_TERMS = 32;
/** A word is common if this many memories have it. Only this many, the newest, are read for each word. */
const COMMON = 1000;
const SHORTLIST = 60;

/** SQL for the memories of the store `store.number` that have a word. */
const having = (term: string, column = 'memory'): string =>
  `SELECT ${column} FROM memory_terms WHERE tenant_id = $1 AND store = store.number AND term = ${term}`;

/**
 * Batches of the memories that may have all of `terms`, which has the rarest word first. They come newest first, each with
 * the words that are left to look up. If the rarest word is not common, its memories are the only batch. Otherwise each
 * batch has the two rarest words, since reading on in an index costs a tenth of a look-up. Postgres makes a batch only
 * when the one before did not suffice.
 * `width_bucket` is a binary search. It needs a rising array, so `second` holds the memories' numbers negated.
 */
const BATCHES = `
  WITH RECURSIVE batches (memories, unchecked, below) AS (
    SELECT CASE WHEN in_pairs THEN '{}' ELSE newest END, terms[2:], CASE WHEN in_pairs THEN newest[1] + 1 END
    UNION ALL
    SELECT ARRAY(
      ${having('terms[1]')} AND memory BETWEEN -second[cardinality(second)] AND -second[1]
        AND second[width_bucket(-memory, second)] = -memory ORDER BY memory DESC
    ), terms[3:], -second[${COMMON}]
    FROM batches, LATERAL (
      SELECT ARRAY(${having('terms[2]', '-memory')} AND memory < below ORDER BY memory DESC LIMIT ${COMMON}) AS second OFFSET 0
    ) next
    WHERE below IS NOT NULL
  ) SELECT unnest(memories) AS memory, unchecked FROM batches`;

/**
 * Builds two shortlists, and ranks their memories by the rarity of the words that each has. `likely` holds the best of
 * the memories that were read for each word. If a word is common, `complete` adds the newest memories that have every
 * word, however old they are.
 */
const SEARCH = `
  WITH hits AS MATERIALIZED (
    SELECT store.number AS store, asked.term, newest.memories, cardinality(newest.memories) AS count
    FROM memory_stores store,
      (SELECT lexeme AS term FROM unnest(memory_words($3)) ORDER BY positions[1] LIMIT ${MAX_TERMS}) asked,
      LATERAL (
        SELECT ARRAY(${having('asked.term')} ORDER BY memory DESC LIMIT ${COMMON}) AS memories
        OFFSET 0
      ) newest
    WHERE store.tenant_id = $1 AND store.id = ANY($2) AND cardinality(newest.memories) > 0
  ), weights AS MATERIALIZED (
    SELECT term, ln(1 + ${COMMON}::float8 / sum(count)) AS weight, array_to_tsvector(ARRAY[term])::text::tsquery AS query
    FROM hits GROUP BY term
  ), likely AS (
    SELECT memory FROM (SELECT unnest(memories) AS memory, weight FROM hits JOIN weights USING (term)) weighed
    GROUP BY memory ORDER BY sum(weight) DESC, memory DESC LIMIT ${SHORTLIST}
  ), complete AS (
    SELECT found.memory FROM (
      SELECT store AS number, array_agg(term ORDER BY count, memories[count]) AS terms, min(count) = ${COMMON} AND count(*) > 1 AS in_pairs
      FROM hits GROUP BY store HAVING max(count) = ${COMMON}
    ) store, LATERAL (
      SELECT memories AS newest FROM hits WHERE hits.store = store.number AND term = terms[1] OFFSET 0
    ) rarest, LATERAL (
      SELECT memory FROM (${BATCHES}) candidate
      WHERE NOT EXISTS (SELECT FROM unnest(unchecked) other WHERE (${having('other')} AND memory = candidate.memory) IS NULL)
      LIMIT $4
    ) found
  )
  SELECT id, store_id, path, content, updated_at, matched.terms
  FROM (SELECT memory FROM likely UNION SELECT memory FROM complete) shortlist,
    LATERAL (SELECT * FROM memories WHERE tenant_id = $1 AND number = shortlist.memory OFFSET 0) memory,
    LATERAL (
      SELECT sum(weight) AS score, array_agg(term ORDER BY weight DESC) AS terms FROM weights WHERE words @@ query
    ) matched
  ORDER BY matched.score DESC, ts_rank(words, (SELECT string_agg(query::text, '&')::tsquery FROM weights), 1) DESC,
    updated_at DESC
  LIMIT $4`;

interface Row {
  id: string;
  store_id: string;
  path: string;
  content: string;
  updated_at: Date;
  /** The query's stems that the memory has, rarest first. */
  terms: string[];
}

function excerptOf({ content, terms }: Row, length: number): string {
  // A stem need not be the start of its word: "policy" becomes "polici".
  const places = terms.map((term) =>
    content.search(new RegExp(term.replace(/(?<=...)[ie]$/, '').replaceAll(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'i')),
  );
  const start = (places.find((place) => place >= 0) ?? 0) - Math.floor(length / 4);
  return head(tail(content, Math.max(length, content.length - start)), length);
}

export class MemoryIndex extends Scoped {
  /** The memories that have any word of the query, best first. */
  async search(
    storeIds: string[],
    query: string,
    limits: { matches: number; excerptChars: number },
  ): Promise<MemoryMatch[]> {
    // The plan must not depend on statistics, which lag behind a store that has just been filled.
    readByIndex(this.scope);
    const rows = await this.query<Row>(SEARCH, [storeIds, query, limits.matches]);
    return rows.map((row) => ({
      memory_id: row.id,
      memory_store_id: row.store_id,
      path: row.path,
      excerpt: excerptOf(row, limits.excerptChars),
      whole: row.content.length <= limits.excerptChars,
      updated_at: row.updated_at.toISOString(),
    }));
  }
}
