import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { choosePostgres, findProgram } from '#cluster';
import { describeHarness, harnessMounts, probeHarnesses } from '#harnesses';
import { messageOf } from '#protocol';
import { diagnose, Sandboxes, sandboxOptions, sandboxPrograms, type Check } from '#sandbox';
import { readSettings, required, SetupError, storageUrl, type Settings } from '#settings';
import { checkDatabase, checkRedis, checkStorage, maintain, openStorage, type Maintenance } from '#store';
import { paint } from './banner.ts';
import { checkDataDirectory, clusterDirectory, wasStartedIn, hasDatabase } from './data/directory.ts';
import { wasUnpacked, withDatabase, withKeysFile } from './data/database.ts';
import { manifest } from '../common/manifest.ts';
import { checkGateway, describePools } from './runner-checks.ts';
import { programsFor, requirePrograms } from './programs.ts';

/** `service` is a gateway or a worker, and `start` is a machine that runs everything. */
export type Role = 'start' | 'service' | 'runner';

/** Prints what it finds, and returns whether all is well. */
export async function doctor(role: Role | undefined, format: 'json' | 'text'): Promise<boolean> {
  const checks = [await attempt('node', checkNode), await attempt('settings', checkSettings)];
  if (checks[1]?.ok) {
    const settings = readSettings(process.env);
    checks.push(...(await examine(settings, role ?? roleOf(settings))));
  }
  const ok = checks.every((check) => check.ok);
  if (format === 'json') console.log(JSON.stringify({ ok, checks }));
  else console.log([...checks.map(describe), '', ok ? 'Paddock can run here.' : 'Mend what is marked ✗.'].join('\n'));
  return ok;
}

function roleOf({ DATABASE_URL, PADDOCK_URL, PADDOCK_RUNNER_TOKEN, PADDOCK_DATA_DIR }: Settings): Role {
  if (wasStartedIn(PADDOCK_DATA_DIR)) return 'start';
  if (DATABASE_URL) return 'service';
  return PADDOCK_URL && PADDOCK_RUNNER_TOKEN ? 'runner' : 'start';
}

async function examine(settings: Settings, role: Role): Promise<Check[]> {
  if (role === 'service') {
    const detail =
      "not checked: run `paddock doctor runner` on a runner's machine, or `paddock doctor start` before `paddock start`";
    const remedy = 'Install git where a worker runs, or the approval of a push cannot show its commits.';
    const git = findProgram('git') ? [] : [{ name: 'git', ok: true, detail: 'not installed', remedy }];
    return [...(await checkStores(settings, role, true)), ...git, { name: 'sandbox', ok: true, detail }];
  }
  const programs = await attempt('programs', () => {
    const needed = role === 'runner' ? sandboxPrograms(settings.PADDOCK_SANDBOX_RUNTIME) : programsFor(settings);
    requirePrograms(needed);
    return needed.flatMap((each) => ('optional' in each ? [] : each.program)).join(', ');
  });
  const data = await attempt('data directory', () => {
    checkDataDirectory(settings.PADDOCK_DATA_DIR);
    return settings.PADDOCK_DATA_DIR;
  });
  const service =
    role === 'runner'
      ? [await attempt('gateway', () => checkGateway(settings))]
      : await checkStores(settings, role, data.ok);
  const sandbox = programs.ok && data.ok ? await diagnose(sandboxOptions(settings)) : [];
  const harnesses = sandbox.length > 0 && sandbox.every(({ ok }) => ok) ? await checkHarnesses(settings) : [];
  // Of the sandbox's checks, those that found a program are left out: the `programs` line covers them.
  return [
    programs,
    data,
    ...service,
    ...sandbox.filter(({ name, ok }) => ['sandbox', 'enforcement'].includes(name) || !ok),
    ...harnesses,
  ];
}

async function checkStores(settings: Settings, role: Role, mayOpen: boolean): Promise<Check[]> {
  const { REDIS_URL, PADDOCK_DATA_DIR } = settings;
  const database = await attempt('database', () =>
    role === 'service' || settings.DATABASE_URL
      ? checkDatabase(required(settings, 'DATABASE_URL'))
      : `private, run by \`paddock start\` from ${choosePostgres(clusterDirectory(PADDOCK_DATA_DIR))}`,
  );
  const contents = database.ok && mayOpen ? await checkContents(settings, role) : [];
  const redis = await attempt('redis', () => (REDIS_URL ? checkRedis(REDIS_URL) : 'not set: the queue is in Postgres'));
  return [database, ...contents, redis];
}

/** Checks a database that has been used before for what would make a server refuse to start, or wait. */
async function checkContents(given: Settings, role: Role): Promise<Check[]> {
  if (!hasDatabase(given)) return [await checkStore(given, role)];
  const settings = withKeysFile(given);
  const examineContents = async (database: Maintenance): Promise<Check[]> => {
    const store = await checkStore(settings, role, database);
    if (!database.used) return [store];
    return [
      store,
      await attempt('secret key', async () => {
        await database.sealedSecrets().check();
        const { key_id, secrets } = await database.sealedSecrets().status();
        return `${key_id}: ${secrets.current + secrets.spare} stored secrets open, and ${secrets.unreadable} do not`;
      }),
      await attempt('restore', async () => {
        const { restore } = database;
        if (!(await (wasUnpacked(settings) ? restore.hasMark() : restore.holds('worker')))) return 'none is waiting';
        throw new SetupError(
          'The database was restored from a backup, so servers wait. Run `paddock restore show`, and then `paddock restore resume`.',
        );
      }),
      ...describePools(await database.pools(), role === 'start'),
    ];
  };
  return withDatabase(settings, (url) => maintain(url, settings, examineContents)).catch((error: unknown) => [
    failure('stored data', error),
  ]);
}

async function checkStore(settings: Settings, role: Role, database?: Maintenance): Promise<Check> {
  const check = await attempt('storage', async () =>
    checkStorage(await openStorage(settings), await database?.storage.identity()),
  );
  const hasNone = !settings.PADDOCK_STORAGE_URL && !existsSync(fileURLToPath(storageUrl(settings)));
  const mayBeWorker = role === 'service' && (hasNone || settings.PADDOCK_WORKER_PORT !== undefined);
  if (check.ok || !mayBeWorker) return check;
  return { ...check, ok: true, remedy: `A worker needs no store, but a gateway would not start here. ${check.remedy}` };
}

/** A program that does not start is only a warning, since a runner runs without it. */
async function checkHarnesses(settings: Settings): Promise<Check[]> {
  const { PADDOCK_HARNESSES_DIR: folder } = settings;
  const name = 'harnesses';
  if (folder === undefined) return [{ name, ok: true, detail: 'none installed: set PADDOCK_HARNESSES_DIR' }];
  let sandboxes: Sandboxes | undefined;
  try {
    const options = sandboxOptions(settings);
    sandboxes = await Sandboxes.open({ ...options, mounts: [...options.mounts, ...harnessMounts(folder)] });
    const installed = await probeHarnesses(folder, sandboxes);
    if (installed.length === 0) return [{ name, ok: true, detail: `none found in ${folder}` }];
    return installed.map(describeHarness).map(({ name: program, version, protocol, problem }) => ({
      name,
      ok: true,
      ...(problem === null
        ? { detail: `${program}${version ? ` ${version}` : ''}, over ${protocol}` }
        : { detail: `${program} cannot be used.`, remedy: problem }),
    }));
  } catch (error) {
    return [{ name, ok: false, detail: messageOf(error), remedy: `Mend or unset PADDOCK_HARNESSES_DIR (${folder}).` }];
  } finally {
    await sandboxes?.close();
  }
}

function checkNode(): string {
  const least = manifest.engines.node.replace('>=', '');
  if (process.versions.node.localeCompare(least, 'en', { numeric: true }) >= 0) return process.version;
  throw new SetupError(`${process.version} is too old. Install Node ${least} or later.`);
}

function checkSettings(): string {
  readSettings(process.env);
  return 'valid';
}

async function attempt(name: string, check: () => string | Promise<string>): Promise<Check> {
  try {
    return { name, ok: true, detail: await check() };
  } catch (error) {
    return failure(name, error);
  }
}

/** A SetupError gives the cause in its first sentence, and the remedy in the rest. */
function failure(name: string, error: unknown): Check {
  const message = messageOf(error);
  const [, detail = message, remedy] = /^(.*?\.) ([A-Z].*)$/s.exec(message) ?? [];
  return { name, ok: false, detail, remedy };
}

// A remedy is not indented, because it may hold a here-document that must run as pasted.
function describe({ name, ok, detail, remedy }: Check): string {
  const passed = remedy ? paint('bold', '!') : paint('green', '✓');
  const line = `${ok ? passed : paint('red', '✗')} ${name.padEnd(16)}${detail}`;
  return remedy ? `${line}\n\n${remedy}\n` : line;
}
