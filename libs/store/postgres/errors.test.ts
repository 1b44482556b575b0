import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { createDatabase } from '#testing';
import { Database } from './database.ts';
import { CommitOutcomeUnknown, isOutage } from './errors.ts';
import { migrate } from './migrate.ts';

const logger = { warn() {} };
const sockets = new Set();
let created;
let proxy;
let database;
let refusing = false;

/** Closes every connection without a word from Postgres, so that pg's errors have no code. */
const cutConnections = () => sockets.forEach((socket) => socket.end());

const failureOf = (work) =>
  database.transact({ tenantId: 'tenant' }, work).then(
    () => Promise.reject(new Error('The transaction committed')),
    (error) => error,
  );

beforeAll(async () => {
  created = await createDatabase({ owner: 'plain' });
  await migrate(created.url);
  const url = new URL(created.url);
  const { port, hostname } = url;
  proxy = createServer((socket) => {
    if (refusing) return void socket.resume().end();
    const upstream = connect(Number(port), hostname);
    upstream.on('error', () => {}).on('close', () => socket.end());
    sockets.add(socket);
    socket.on('error', () => {}).on('close', () => upstream.destroy());
    socket.pipe(upstream).pipe(socket);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  url.host = `127.0.0.1:${proxy.address().port}`;
  database = await Database.open(url.href, 60_000, logger);
});
afterAll(async () => {
  await database.close();
  proxy.close();
  await created.drop();
});

describe.each([
  ['SQL', (tx, text) => tx.query(text)],
  ['Prisma', (tx, text) => tx.orm.$executeRawUnsafe(text)],
])('through %s', (_name, run) => {
  test('a connection that closes is an outage', async () => {
    const error = await failureOf(async (tx) => {
      await tx.query('SELECT');
      cutConnections();
      await run(tx, 'SELECT pg_sleep(1)');
    });
    expect(isOutage(error)).toBe(true);
    expect(error).not.toBeInstanceOf(CommitOutcomeUnknown);
  });

  test('a connection that Postgres ends is an outage', async () => {
    expect(isOutage(await failureOf((tx) => run(tx, 'SELECT pg_terminate_backend(pg_backend_pid())')))).toBe(true);
  });

  test('a lock timeout is an outage, also if a later statement is the one that throws', async () => {
    const error = await failureOf((tx) => {
      tx.send('DO $$ BEGIN RAISE lock_not_available; END $$');
      return run(tx, 'SELECT');
    });
    expect(isOutage(error)).toBe(true);
  });

  test('an error that only quotes the words of an outage is none', async () => {
    const error = await failureOf((tx) => run(tx, "SELECT 'connection terminated'::int"));
    expect(error.message).toContain('connection terminated');
    expect(isOutage(error)).toBe(false);
  });
});

test('the outcome of a commit whose connection closes is unknown', async () => {
  const error = await failureOf(async (tx) => {
    await tx.query('SELECT');
    cutConnections();
  });
  expect(error).toBeInstanceOf(CommitOutcomeUnknown);
});

test('a connection that closes while it is being made is an outage', async () => {
  refusing = true;
  expect(isOutage(await failureOf((tx) => tx.query('SELECT')).finally(() => (refusing = false)))).toBe(true);
});
