// Counts the work that a whole installation does: its processes' CPU time, and Postgres's own counters.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Cluster } from '#cluster';
import type { ServerName, Stack, TestServer } from '#testing';
import { cpuMs, parentOf, sandboxPids, sum } from './processes.ts';

/** Amounts by name. */
export type Counts = Map<string, number>;

export interface Work {
  seconds: number;
  totals: Counts;
  /** The pages that each SQL statement has read, from the cache or not. Unlike a time, this is free of noise. */
  pages: Counts;
}

// The benchmark's own statements are a superuser's, and are left out.
const STATEMENTS = `
  SELECT query, sum(calls)::float8 AS calls, sum(shared_blks_hit + shared_blks_read)::float8 AS pages
  FROM pg_stat_statements WHERE userid <> current_user::regrole GROUP BY query`;

// Only a transaction that writes gets an id.
const COUNTERS = `
  SELECT pg_snapshot_xmax(pg_current_snapshot())::text::float8 AS writes, (pg_current_wal_insert_lsn() - '0/0')::float8 AS wal,
    (SELECT sum(pg_relation_size(oid))::float8 FROM pg_class WHERE NOT relisshared) AS size`;

const TRANSACTION_CONTROL = /^\s*(BEGIN|SET|COMMIT|ROLLBACK)\b/i;

/** Restarts Postgres with pg_stat_statements, and the stack's servers around it. */
export async function countStatements(stack: Stack, postgres: Cluster): Promise<void> {
  await stack.sql("ALTER SYSTEM SET shared_preload_libraries = 'pg_stat_statements'");
  await Promise.all(stack.servers.map((server) => server.kill()));
  await postgres.stop();
  await postgres.start();
  await stack.sql('CREATE EXTENSION pg_stat_statements');
  await Promise.all(stack.servers.map((server) => server.start()));
}

export const serversOf = (stack: Stack, name: ServerName): TestServer[] =>
  stack.servers.filter((server) => server.name === name);

export async function postgresPid(stack: Stack): Promise<number> {
  const [found] = await stack.sql<{ pid: number }>(
    "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'",
  );
  if (!found) throw new Error('Postgres has no checkpointer');
  return parentOf(found.pid);
}

function storedFiles({ environment }: Stack): number[] {
  const store = join(environment.PADDOCK_DATA_DIR ?? '', 'storage');
  return readdirSync(store, { recursive: true, encoding: 'utf8' })
    .map((path) => statSync(join(store, path), { throwIfNoEntry: false }))
    .flatMap((stats) => (stats?.isFile() ? stats.size : []));
}

function cpuOf(stack: Stack, postgres: number): [string, number][] {
  const pidsOf = (name: ServerName) => serversOf(stack, name).flatMap(({ pid }) => pid ?? []);
  const sandboxes = serversOf(stack, 'runner').flatMap(({ environment }) =>
    sandboxPids(environment.PADDOCK_DATA_DIR ?? ''),
  );
  return Object.entries({
    gateways: pidsOf('gateway'),
    workers: pidsOf('worker'),
    'runners and sandboxes': [...pidsOf('runner'), ...sandboxes],
    Postgres: [postgres],
  }).map(([name, pids]) => [`CPU of ${name}, ms`, sum(pids.map(cpuMs))]);
}

async function countersOf(stack: Stack): Promise<Omit<Work, 'seconds'>> {
  const statements = await stack.sql<{ query: string; calls: number; pages: number }>(STATEMENTS);
  const [counters] = await stack.sql<{ writes: number; wal: number; size: number }>(COUNTERS);
  if (!counters) throw new Error('Postgres gave no counters');
  const calls = (rows: typeof statements) => sum(rows.map((row) => row.calls));
  const files = storedFiles(stack);
  const totals = {
    'SQL statements': calls(statements),
    'Those other than BEGIN, SET and COMMIT': calls(statements.filter(({ query }) => !TRANSACTION_CONTROL.test(query))),
    'Commits that write': counters.writes,
    'Pages that statements read': sum(statements.map(({ pages }) => pages)),
    'WAL, kB': counters.wal / 1000,
    'Growth of the database, kB': counters.size / 1000,
    'Growth of the store, kB': sum(files) / 1000,
    'New objects in the store': files.length,
  };
  return {
    totals: new Map(Object.entries(totals)),
    pages: new Map(statements.map(({ query, pages }) => [query, pages])),
  };
}

const minus = (counts: Counts, other: Counts, times = 1): Counts =>
  new Map([...counts].map(([name, count]) => [name, count - times * (other.get(name) ?? 0)]));

/** The work that is done while `during` runs. CPU time is read innermost, since reading the counters takes some. */
export async function workOf(stack: Stack, during: () => Promise<unknown>): Promise<Work> {
  const postgres = await postgresPid(stack);
  const before = await countersOf(stack);
  const [cpuBefore, start] = [new Map(cpuOf(stack, postgres)), performance.now()];
  await during();
  const [cpu, end] = [new Map(cpuOf(stack, postgres)), performance.now()];
  const after = await countersOf(stack);
  return {
    seconds: (end - start) / 1000,
    totals: new Map([...minus(cpu, cpuBefore), ...minus(after.totals, before.totals)]),
    pages: minus(after.pages, before.pages),
  };
}

/** `work` without what `other` would amount to, if it were done `times` times. */
export const without = (work: Work, other: Work, times: number): Work => ({
  ...work,
  totals: minus(work.totals, other.totals, times),
  pages: minus(work.pages, other.pages, times),
});

export function dividedBy(work: Work, divisor: number): Work {
  const divide = (counts: Counts): Counts => new Map([...counts].map(([name, count]) => [name, count / divisor]));
  return { ...work, totals: divide(work.totals), pages: divide(work.pages) };
}

export function lesserOf(one: Work, other: Work): Work {
  const lesser = (part: 'totals' | 'pages'): Counts =>
    new Map([...one[part]].map(([name, count]) => [name, Math.min(count, other[part].get(name) ?? 0)]));
  return { ...one, totals: lesser('totals'), pages: lesser('pages') };
}
