// A small machine cannot show that more servers are faster. It can show that a turn takes no more work with them.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '#cluster';
import { bash, says, TestSession, type Stack, type TestTenant } from '#testing';
import { columnsOf, range } from '../fixtures/faults.fixture.ts';
import { countOf, follow, memoryMb, type Figure } from './figures.ts';
import { proportionalMb, sum } from './processes.ts';
import { countStatements, dividedBy, lesserOf, postgresPid, serversOf, without, workOf, type Work } from './work.ts';

const TENANTS = 8;
const SESSIONS = 24;
const TURNS_EACH = 10;
/** For each gateway, worker and runner. V8 needs this many turns to optimise most of their code. */
const WARM_UP_TURNS = 240;
const IDLE_MS = 3000;
/** Long enough for what follows a turn's end, such as the runner's next report. */
const SETTLE_MS = 1500;
const BASE_VOLUME = { tenants: 100, sessions: 3000 };
const SERVERS = ['gateway', 'worker', 'runner'] as const;
/** A statement is named if it reads this many more pages than at first, in a turn or in an idle second. */
const NOTABLE_PAGES = 20;

interface Stage {
  name: string;
  turn: Work;
  newSession: Work;
  idleSecond: Work;
  held: Map<string, number>;
}

/** Opens sessions that are spread over the tenants and the gateways, and that a client follows. */
async function openSessions(stack: Stack, tenants: TestTenant[]) {
  const gateways = serversOf(stack, 'gateway');
  const open = async (index: number) => {
    const http = tenants[index % tenants.length]?.http.at(gateways[index % gateways.length]?.url ?? '');
    if (!http) throw new Error('There is no tenant');
    const session = new TestSession(http, (await http.call('createSession', { body: {} })).id);
    return { session, stream: await follow(session) };
  };
  const opened = await Promise.all(range(1, SESSIONS).map(open));
  return {
    converse: (turns: number) =>
      Promise.all(
        opened.map(async ({ session, stream }) => {
          for (let turn = 0; turn < turns; turn++) {
            await session.send('Go on.');
            await stream.idle();
          }
        }),
      ),
    close: () => Promise.all(opened.map(({ stream }) => stream.close())),
  };
}

async function heldBy(stack: Stack): Promise<Map<string, number>> {
  const meanMb = SERVERS.map((name): [string, number] => {
    const sizes = serversOf(stack, name).map((server) => memoryMb(server));
    return [`Resident memory of a ${name}, MB`, sum(sizes) / sizes.length];
  });
  const connections = 'pg_stat_activity WHERE datname = current_database() AND usename <> current_user';
  return new Map([
    ...meanMb,
    ['Memory of Postgres, MB', proportionalMb(await postgresPid(stack))],
    ['Connections to Postgres', await countOf(stack, connections)],
  ]);
}

/** The lesser of two samples, since a vacuum or a garbage collection that the load has caused may fall into one. */
async function idleSecondOf(stack: Stack): Promise<Work> {
  const sample = () => workOf(stack, () => sleep(IDLE_MS)).then((work) => dividedBy(work, work.seconds));
  return lesserOf(await sample(), await sample());
}

async function measure(stack: Stack, tenants: TestTenant[], name: string, warmUpTurns: number): Promise<Stage> {
  // A page goes to the WAL whole when it is first changed after a checkpoint. The warm-up takes most of that.
  await stack.sql('CHECKPOINT');
  const warming = await openSessions(stack, tenants);
  await warming.converse(Math.ceil(warmUpTurns / SESSIONS));
  await warming.close();
  await sleep(SETTLE_MS);

  const settled = (work: () => Promise<unknown>) => workOf(stack, () => work().then(() => sleep(SETTLE_MS)));
  let sessions = warming;
  const first = await settled(async () => (sessions = await openSessions(stack, tenants)).converse(1));
  const later = await settled(() => sessions.converse(TURNS_EACH));
  const held = await heldBy(stack);
  const idleSecond = await idleSecondOf(stack);
  await sessions.close();

  const each = (work: Work, count: number) => dividedBy(without(work, idleSecond, work.seconds), count);
  const turn = each(later, SESSIONS * TURNS_EACH);
  return { name, turn, newSession: without(each(first, SESSIONS), turn, 1), idleSecond, held };
}

/** Copies a table's rows that match `where`, once for each row `copy` of `copies`. `changes` has SQL for some columns. */
async function copyRows(stack: Stack, table: string, where: string, copies: string, changes: Record<string, string>) {
  const columns = (await columnsOf(stack, table)).split(', ');
  await stack.sql(
    `INSERT INTO ${table} (${columns.join()}) SELECT ${columns.map((name) => changes[name] ?? `original.${name}`).join()}
     FROM (${copies}) copy, (SELECT * FROM ${table} WHERE ${where}) original ON CONFLICT DO NOTHING`,
  );
}

/**
 * Adds the tenants and the sessions with these numbers. Each session is a copy of `model` and of what its turn stored.
 * Half of them go to the tenants under load, since some queries read all that a tenant has.
 */
async function fill(stack: Stack, tenants: TestTenant[], model: TestSession, from: number, to: number): Promise<void> {
  const numbers = (base: number) => `generate_series(${from * base + 1}, ${to * base}) n`;
  await stack.sql(`INSERT INTO tenants (id, name) SELECT 'quiet_' || n, n FROM ${numbers(BASE_VOLUME.tenants)}`);
  const owner = { tenant_id: 'copy.tenant' };
  const environment = `id = (SELECT environment_id FROM sessions WHERE id = '${model.id}')`;
  await copyRows(stack, 'environments', environment, "SELECT id AS tenant FROM tenants WHERE id <> 'operator'", owner);

  const copies = `SELECT 'sesn_' || lpad(n::text, 26, '0') AS id, CASE n % 2
      WHEN 0 THEN ('{${tenants.map(({ id }) => id).join()}}'::text[])[n / 2 % ${TENANTS} + 1]
      ELSE 'quiet_' || n / 2 % ${to * BASE_VOLUME.tenants} + 1 END AS tenant FROM ${numbers(BASE_VOLUME.sessions)}`;
  await copyRows(stack, 'sessions', `id = '${model.id}'`, copies, { ...owner, id: 'copy.id' });
  const ofCopy = { ...owner, session_id: 'copy.id', id: 'original.id || right(copy.id, 6)' };
  for (const table of ['events', 'turns', 'checkpoints', 'workspace_sizes', 'audit_entries'])
    await copyRows(stack, table, `session_id = '${model.id}'`, copies, ofCopy);
  await stack.sql('VACUUM ANALYZE');
}

async function growTo(stack: Stack, count: number): Promise<void> {
  const grow = async (): Promise<unknown> => {
    const [gateway] = await Promise.all([stack.add('gateway'), stack.add('worker')]);
    return stack.add('runner', { PADDOCK_URL: gateway.url });
  };
  await Promise.all(range(serversOf(stack, 'gateway').length + 1, count).map(grow));
}

function figuresOf(stage: Stage, first: Stage): Figure[] {
  const section = (title: string, counts: (of: Stage) => Map<string, number>, shown = /./): Figure[] =>
    [...counts(stage)]
      .filter(([name]) => shown.test(name))
      .map(([name, value]) => {
        const base = counts(first).get(name) ?? 0;
        const baseline = stage !== first && base > 0 ? { name: 'at first', value: base } : undefined;
        return { label: `  ${title}: ${name}`, value, unit: '', baseline };
      });
  const grown = (title: string, part: 'turn' | 'newSession' | 'idleSecond'): Figure[] =>
    [...without(stage[part], first[part], 1).pages]
      .filter(([, more]) => more >= NOTABLE_PAGES)
      .map(([query, value]) => ({
        label: `  ${title}: more pages for one statement`,
        value,
        unit: query.replaceAll(/\s+/g, ' ').trim().slice(0, 100),
      }));
  return [
    { label: stage.name, value: (SESSIONS * TURNS_EACH) / (stage.turn.seconds - SETTLE_MS / 1000), unit: 'turns/s' },
    ...section('A turn', ({ turn }) => turn.totals),
    ...grown('A turn', 'turn'),
    ...section('A new session adds', ({ newSession }) => newSession.totals, /CPU|SQL|Commits|WAL|Growth/),
    ...grown('A new session', 'newSession'),
    ...section('An idle second', ({ idleSecond }) => idleSecond.totals, /CPU|SQL|Commits|Pages|WAL/),
    ...grown('An idle second', 'idleSecond'),
    ...section('After the load', ({ held }) => held),
  ];
}

export async function scaleFigures(stack: Stack, postgres: Cluster): Promise<Figure[]> {
  await countStatements(stack, postgres);
  stack.model.respond(({ messages }) => {
    stack.model.requests.length = 0;
    return messages.at(-1)?.role === 'tool' ? says('Done.') : bash('date +%N > last-run');
  });
  const owner = await stack.tenant();
  const tenants = [owner, ...(await Promise.all(range(2, TENANTS).map(() => stack.tenant())))];
  const model = await owner.start('Go on.');
  await model.next('session.status_idle');
  await sleep(SETTLE_MS);

  const stage = async (warmUpTurns: number): Promise<Stage> => {
    const counted = async (table: string) => `${(await countOf(stack, table)).toLocaleString('en')} ${table}`;
    const volume = await Promise.all(['tenants', 'sessions', 'events'].map(counted));
    return measure(stack, tenants, `${serversOf(stack, 'gateway').length} of each; ${volume.join(', ')}`, warmUpTurns);
  };
  await fill(stack, tenants, model, 0, 1);
  // The next stage has the same processes, and must not gain by their being warmer.
  const first = await stage(2 * WARM_UP_TURNS);
  await fill(stack, tenants, model, 1, 10);
  const stages = [first, await stage(WARM_UP_TURNS / 2)];
  for (const count of [2, 4]) {
    await growTo(stack, count);
    stages.push(await stage(count * WARM_UP_TURNS));
  }
  const [error] = stack.servers.flatMap(({ errors }) => errors);
  if (error) throw new Error(`A server logged an error: ${error}`);
  return stages.flatMap((each) => figuresOf(each, first));
}
