import { Argument, type Command } from 'commander';
import type { Role } from './doctor.ts';
import { followNpm } from './processes/follow-npm.ts';
import { mainOf, type ServerName } from '../common/manifest.ts';

const SETTINGS_HELP = `
Settings come from the environment. The usual ones:
  PORT, PADDOCK_HOST   where to listen (default: 8080 on 127.0.0.1)
  PADDOCK_DATA_DIR     where workspaces, keys and the private Postgres are kept
  DATABASE_URL         a Postgres of your own, instead of the private one
  REDIS_URL            a Redis for the queue, instead of Postgres`;

const RUNNER_HELP = `
Settings come from the environment:
  PADDOCK_URL            a gateway, or the load balancer in front of the gateways
  PADDOCK_RUNNER_TOKEN   the gateways' own, or a token that the operator made for a pool
  PADDOCK_DATA_DIR       where workspaces are kept. Each runner needs its own`;

export function addServerCommands(program: Command): void {
  program
    .command('start')
    .description('run everything on this machine: Postgres, a gateway, a worker and a runner')
    .addHelpText('after', SETTINGS_HELP)
    .action(async () => {
      followNpm();
      const { start } = await import('./start.ts');
      await start();
    });

  program
    .command('gateway')
    .description('run one gateway, which serves the API (needs DATABASE_URL)')
    .action(() => runServer('gateway'));

  program
    .command('worker')
    .description('run one worker, which drives agents (needs DATABASE_URL)')
    .action(() => runServer('worker'));

  program
    .command('runner')
    .description('run one runner, which has the sandboxes and workspaces (needs PADDOCK_URL)')
    .addHelpText('after', RUNNER_HELP)
    .action(() => runServer('runner'));

  program
    .command('migrate')
    .description('apply pending migrations to DATABASE_URL, as servers do when they start')
    .option('--json', 'print the names of those applied as JSON')
    .action(async ({ json }: { json?: true }) => {
      const [{ readSettings, required }, { migrate }] = await Promise.all([import('#settings'), import('#store')]);
      const applied = await migrate(required(readSettings(process.env), 'DATABASE_URL'));
      if (json) console.log(JSON.stringify({ applied }));
      else console.log([...applied.map((name) => `Applied ${name}`), 'The database is up to date.'].join('\n'));
    });

  program
    .command('doctor')
    .description('check that this machine can run Paddock, and say what to fix')
    .addArgument(
      new Argument('[role]', 'what the machine is for (default: judged from its settings)').choices([
        'start',
        'service',
        'runner',
      ]),
    )
    .option('--json', 'print the findings as JSON')
    .action(async (role: Role | undefined, { json }: { json?: true }) => {
      const { doctor } = await import('./doctor.ts');
      process.exitCode = (await doctor(role, json ? 'json' : 'text')) ? 0 : 1;
    });

  const backup = program.command('backup').description('keep the store whole while it is backed up with the database');
  backup
    .command('begin')
    .description('pause the deletion of objects: run it before the dump')
    .action(async () => (await import('./backup.ts')).begin());
  backup
    .command('end')
    .description('let objects be deleted again: run it after the store is copied')
    .action(async () => (await import('./backup.ts')).end());

  const restore = program
    .command('restore')
    .description('review a database that was restored from a backup, and let servers go on with it');
  restore
    .command('show')
    .description('list the keys, members and waiting work that came back')
    .option('--json', 'print them as JSON')
    .action(async (options: { json?: true }) => (await import('./restore.ts')).show(options));
  restore
    .command('resume')
    .description('let the servers go on')
    .option(
      '--revoke <id...>',
      'first remove these keys, members, invitations, devices, grants, webhooks or runner tokens',
    )
    .option('--gateways-only', 'keep workers waiting, so that sessions can be interrupted or deleted before they run')
    .action(async (options: { revoke?: string[]; gatewaysOnly?: true }) =>
      (await import('./restore.ts')).resume(options),
    );
  restore
    .command('hold')
    .description('make servers wait at their next start: run it after restoring a disk snapshot or a point in time')
    .action(async () => (await import('./restore.ts')).hold());
  restore.command('review', { hidden: true }).action(async () => (await import('./restore.ts')).review());

  const compose = program.command('compose', { hidden: true }).description('the one-off steps of docker-compose.yml');
  compose
    .command('secrets <passwords> <runner>')
    .action(async (passwords: string, runner: string) =>
      (await import('./compose.ts')).provideSecrets(passwords, runner),
    );
  compose.command('welcome <url>').action(async (url: string) => (await import('./compose.ts')).welcome(url));
}

/** The server runs in this very process, so whatever signal reaches the command's pid reaches the server. */
async function runServer(name: ServerName): Promise<void> {
  followNpm();
  await import(mainOf(name).href);
}
