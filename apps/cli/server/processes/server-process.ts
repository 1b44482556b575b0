import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { ManagedProcess } from '#cluster';
import { AWAIT_SETTINGS, SetupError, Variables } from '#settings';
import type { ServerLog } from './server-log.ts';
import { mainOf, type ServerName } from '../../common/manifest.ts';
import type { Restartable } from './supervisor.ts';

const EXIT_SETUP_ERROR = 78;
const SECONDS_PAST_DRAIN = 10;
const INHERITED = ['PATH', 'LANG', 'TZ', 'TMPDIR', 'NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE', 'SSL_CERT_DIR'];

/** A runner is beside tenants' code, so it gets only these settings: no database, no key and no proxy's password. */
const RUNNER_SETTING = /^PADDOCK_(RUNNER_.*|SANDBOX_.*|CACHE_DIR|DISK_RESERVE_MB|HARNESSES_DIR|HOST|LOG_LEVEL)$/;

/** V8 sizes each heap as if its process had the machine to itself, and Node 24 would give new objects over 100 MB. */
const HEAP_FLAG = '--max-semi-space-size=8';

const Ready = z.object({ ready: z.literal(true), port: z.number().optional() });

/**
 * A gateway, a worker or a runner, as a child process. It inherits only its own settings and a few basics, so no stray
 * credential reaches it.
 */
export class ServerProcess implements Restartable {
  /** Where it first listened. A restart uses the same port, even if PORT was 0. */
  port: number | undefined;
  #service: ManagedProcess | undefined;

  constructor(
    private readonly name: ServerName,
    private readonly provided: Record<string, string>,
    private readonly log: ServerLog,
    private readonly drainSeconds: number,
    /** Settings that are not known yet. The server loads its code meanwhile, and then waits for them. */
    private readonly later: Promise<Record<string, string>> = Promise.resolve({}),
  ) {}

  async start(): Promise<ManagedProcess> {
    const settings = Object.keys(Variables.shape).filter((name) => this.name !== 'runner' || RUNNER_SETTING.test(name));
    const tracing = Object.keys(process.env).filter((name) => this.name === 'worker' && name.startsWith('OTEL_'));
    const known = [...INHERITED, ...settings, ...tracing].map((name) => [name, process.env[name]]);
    const service = new ManagedProcess(process.execPath, [HEAP_FLAG, fileURLToPath(mainOf(this.name))], {
      env: {
        ...Object.fromEntries(known),
        ...this.provided,
        ...(this.port && { PORT: String(this.port) }),
        [AWAIT_SETTINGS]: '1',
      },
      // If we die, the private Postgres stops too, so the server could not drain. Kill it, which frees its port.
      orphanSignal: 'KILL',
      extra: 'ipc',
      onLine: (line) => this.log.record(this.name, line),
    });
    this.#service = service;
    this.later.then(
      (more) => service.child.send(more, () => undefined),
      () => service.child.kill('SIGKILL'),
    );
    const ready = new Promise<z.infer<typeof Ready>>((resolve) => {
      service.child.on('message', (message) => {
        const { data } = Ready.safeParse(message);
        if (data) resolve(data);
      });
    });
    const outcome = await Promise.race([ready, service.ended]);
    if (typeof outcome === 'string') throw this.#failure(service, outcome);
    if (this.name === 'gateway') this.port = outcome.port;
    return service;
  }

  async stop(): Promise<void> {
    await this.#service?.stop('SIGTERM', this.drainSeconds + SECONDS_PAST_DRAIN);
  }

  #failure(service: ManagedProcess, end: string): SetupError {
    const said = service.output.replace(/^\{.*\n?/gm, '');
    if (service.child.exitCode === EXIT_SETUP_ERROR) return new SetupError(said);
    return new SetupError(`The ${this.name} ${end} while starting. Its log is in ${this.log.path}.\n${said}`);
  }
}
