import { execFileSync, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chownSync, closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { SetupError } from '#settings';
import { freePort, lock, renameDurably, writeSecret } from './host.ts';
import { findPostgres } from './programs.ts';
import { ManagedProcess } from './managed-process.ts';

// Postgres reaches its folder through a descriptor, because its user may not be able to enter the folders above it.
const INHERITED = '/proc/self/fd/3';
const PORT_ATTEMPTS = 3;

export interface ClusterOptions {
  maxConnections: number;
  /** False is for tests only: a power cut would then corrupt the data. */
  fsync?: boolean;
  onLine?: (line: string) => void;
}

/** A private Postgres in its own folder. It listens on loopback, needs a password, and stops when this process ends. */
export class Cluster {
  #port: number | undefined;
  #running: ManagedProcess | undefined;

  constructor(
    private readonly directory: string,
    private readonly options: ClusterOptions,
  ) {}

  /** The superuser's address. It is known after the first start, and stays the same across restarts. */
  get url(): string {
    return this.#urlAt(this.#port);
  }

  /** The address, if some process is running this cluster now. The fourth line of Postgres's pid file is its port. */
  get runningUrl(): string | undefined {
    const path = this.#path('data/postmaster.pid');
    return namesLivePostgres(path) ? this.#urlAt(Number(readFileSync(path, 'utf8').split('\n')[3])) : undefined;
  }

  /**
   * Whether the cluster's files were unpacked or copied, and it has not run since. Postgres rewrites its control file in
   * place at each start and stop. Only an archiver, which puts old times on new files, leaves the file's modification
   * time before its creation time.
   */
  get unpacked(): boolean {
    const control = statSync(this.#path('data/global/pg_control'), { throwIfNoEntry: false });
    return control !== undefined && control.birthtimeMs > control.mtimeMs;
  }

  #urlAt(port: number | undefined): string {
    return `postgres://paddock:${readFileSync(this.#path('password'), 'utf8')}@127.0.0.1:${port}/postgres`;
  }

  /** Creates the cluster if there is none, and resolves when it accepts connections. */
  async start(): Promise<ManagedProcess> {
    mkdirSync(this.directory, { recursive: true, mode: 0o700 });
    const programs = choosePostgres(this.directory);
    const folder = openSync(this.directory, 'r');
    try {
      // Every Postgres process inherits this descriptor, so getting the lock proves that the last of them has exited.
      if (!(await lock(folder, 60))) {
        throw new SetupError(`Another Postgres is still using ${this.directory}. Stop it, and try again.`);
      }
      const owner = this.#owner();
      const run: RunProgram = (program, args) =>
        (this.#running = new ManagedProcess(join(programs, program), args, {
          ...owner,
          env: { PATH: process.env.PATH },
          orphanSignal: 'INT',
          extra: folder,
          onLine: this.options.onLine,
        }));
      if (!existsSync(this.#path('data'))) await this.#create(run, owner);
      removeStalePidFile(this.#path('data/postmaster.pid'));
      return await this.#serve(run);
    } finally {
      closeSync(folder);
    }
  }

  /** A fast shutdown: open transactions roll back, and the next start needs no recovery. */
  async stop(): Promise<void> {
    await this.#running?.stop('SIGINT');
  }

  async #create(run: RunProgram, owner: UnixUser | undefined): Promise<void> {
    writeSecret(this.#path('password'), randomBytes(24).toString('hex'));
    if (owner) for (const path of [this.directory, this.#path('password')]) chownSync(path, owner.uid, owner.gid);
    // The cluster is created under another name, so that a crash never leaves a partial one that looks complete.
    rmSync(this.#path('unfinished'), { recursive: true, force: true });
    const initdb = run('initdb', [
      `--pgdata=${INHERITED}/unfinished`,
      `--pwfile=${INHERITED}/password`,
      '--username=paddock',
      '--auth=scram-sha-256',
      '--encoding=UTF8',
      '--locale=C.UTF-8',
      '--no-instructions',
      ...(this.options.fsync === false ? ['--no-sync'] : []),
    ]);
    const end = await initdb.ended;
    if (initdb.child.exitCode !== 0) {
      throw new SetupError(`Could not create a database in ${this.directory}: initdb ${end}.\n${initdb.output}`);
    }
    renameDurably(this.#path('unfinished'), this.#path('data'));
  }

  async #serve(run: RunProgram): Promise<ManagedProcess> {
    for (let attempt = 1; ; attempt++) {
      const port = this.#port ?? (await freePort());
      const settings = {
        port,
        listen_addresses: '127.0.0.1',
        unix_socket_directories: '',
        fsync: this.options.fsync === false ? 'off' : 'on',
        max_connections: this.options.maxConnections,
        lc_messages: 'C',
        // A failed statement can hold a tenant's text.
        log_min_error_statement: 'panic',
        log_error_verbosity: 'terse',
      };
      const flags = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
      const server = run('postgres', ['-D', `${INHERITED}/data`, ...flags]);
      if (await server.prints('database system is ready to accept connections')) {
        this.#port = port;
        return server;
      }
      // Another process can take the port between `freePort` and Postgres binding it.
      if (attempt === PORT_ATTEMPTS || !server.output.includes('could not bind')) {
        throw new SetupError(`Postgres in ${this.directory} ${await server.ended}.\n${server.output}`);
      }
    }
  }

  /**
   * Postgres refuses to run as root. Root therefore runs it as the cluster's owner, or for a new cluster as `postgres` or
   * `nobody`.
   */
  #owner(): UnixUser | undefined {
    if (process.getuid?.() !== 0) return undefined;
    const { uid, gid } = statSync(this.directory);
    if (uid !== 0) return { uid, gid };
    if (existsSync(this.#path('data'))) {
      throw new SetupError(
        `Postgres cannot run as root, who owns its files. Run: chown -R postgres: ${this.directory}`,
      );
    }
    const entry = spawnSync('getent', ['passwd', 'postgres'], { encoding: 'utf8' }).stdout;
    const [, , user = 65_534, group = 65_534] = entry.split(':');
    return { uid: Number(user), gid: Number(group) };
  }

  #path(name: string): string {
    return join(this.directory, name);
  }
}

type RunProgram = (program: string, args: string[]) => ManagedProcess;
type UnixUser = { uid: number; gid: number };

/** The folder of the Postgres programs for this cluster. Only the major version that created a cluster can open it. */
export function choosePostgres(directory: string): string {
  const data = join(directory, 'data');
  const installed = findPostgres();
  const [newest] = installed;
  if (!newest) throw new SetupError('Postgres is not installed. Run: apt-get install postgresql');
  if (!existsSync(data)) return newest;

  const needed = readFileSync(join(data, 'PG_VERSION'), 'utf8').trim();
  const match = installed.find((folder) => majorVersion(folder) === needed);
  if (match) return match;
  throw new SetupError(
    `The database in ${data} was made by Postgres ${needed}, and this machine has ${majorVersion(newest)}. ` +
      `Install the package postgresql-${needed}, or convert the database with pg_upgrade. Nothing was changed.`,
  );
}

function majorVersion(folder: string): string | undefined {
  return /\d+/.exec(execFileSync(join(folder, 'postgres'), ['--version'], { encoding: 'utf8' }))?.[0];
}

/**
 * Postgres trusts its pid file if any process of its user has that id, even a zombie, or an unrelated process after a
 * reboot.
 */
function removeStalePidFile(path: string): void {
  if (!namesLivePostgres(path)) rmSync(path, { force: true });
}

function namesLivePostgres(path: string): boolean {
  if (!existsSync(path)) return false;
  const status = `/proc/${Number.parseInt(readFileSync(path, 'utf8'))}/stat`;
  return existsSync(status) && /^\d+ \(postgres\) [^Z]/.test(readFileSync(status, 'utf8'));
}
