import { InvalidArgumentError, Option, type Command } from 'commander';
import { collect, examples, lazily, parseCount, subcommand, subcommandsOf } from '../client/declare.ts';

const load = () => import('./actions.ts');

const COUNTS = ['max_concurrent_turns', 'requests_per_minute', 'max_connections'];

const OPERATOR_ACCESS = `
A tenant is given by its id or its name. The server and the key are PADDOCK_URL
and PADDOCK_OPERATOR_KEY, or else those of the \`paddock start\` on this machine.`;

/** Parses name=number pairs. The server checks the names and the ranges. */
function numbers(text: string): Record<string, number> {
  const pairs = text.split(',').map((pair) => /^(\w+)=(\d+(?:\.\d+)?)$/.exec(pair.trim()));
  if (pairs.includes(null)) throw new InvalidArgumentError('Give name=number pairs, such as memory_mb=4096,cpus=2.');
  if (new Set(pairs.map((pair) => pair?.[1])).size < pairs.length)
    throw new InvalidArgumentError('Name each limit once.');
  return Object.fromEntries(pairs.map((pair) => [pair?.[1] ?? '', Number(pair?.[2])]));
}

function withQuotas(command: Command): Command {
  return command
    .option('--max-concurrent-turns <n>', 'how many of its turns may run at once', parseCount)
    .option('--requests-per-minute <n>', 'how many requests it may make', parseCount)
    .option('--max-connections <n>', 'how many sockets and streams it may have open', parseCount)
    .option('--storage-mb <n>', 'how many megabytes it may store', parseCount)
    .option('--workspaces-mb <n>', 'how many megabytes its sessions may take on runners', parseCount)
    .addOption(
      new Option('--unlimited <quota...>', 'lift quotas, so that not even their defaults hold').choices(COUNTS),
    )
    .option('--pool <name>', 'the pool of workers and runners that serves it')
    .option('--private-host <host>', 'a private host, host:port or CIDR that it may reach; repeatable', collect)
    .option(
      '--sandbox <limits>',
      'for each session, such as memory_mb=4096,processes=512,cpus=1.5,disk_mb=20000',
      numbers,
    );
}

export function addTenant(program: Command): void {
  const tenant = program
    .command('tenant')
    .description('create and manage tenants, as the operator')
    .addHelpText('after', `${OPERATOR_ACCESS}\n${examples('paddock tenant create acme')}`);
  const declare = subcommandsOf(tenant, load);

  withQuotas(
    declare(
      'create <name>',
      'create a tenant and print its first admin key',
      'acme --preset cautious --admin-email admin@example.com',
    ),
  )
    .addOption(new Option('--policy <file>', 'its first policy').conflicts('preset'))
    .addOption(new Option('--preset <name>', 'a ready-made first policy').choices(['open', 'cautious', 'strict']))
    .option('--admin-email <address>', 'also print an invitation for this person, as an admin')
    .option('--demo', 'give it the scripted model named demo');

  declare('invite <tenant>', 'print a one-time link for a new admin', 'default').option(
    '--email <address>',
    "only for this person; for a member's, the link resets their password",
  );

  declare('list', 'list tenants');

  withQuotas(
    declare('update <tenant>', "change a tenant's name or quotas", 'acme --max-concurrent-turns 4 --unset pool'),
  )
    .option('--name <name>', 'its new name')
    .addOption(
      new Option('--unset <quota...>', 'put quotas back to their defaults').choices([
        ...COUNTS,
        'storage_mb',
        'workspaces_mb',
        'pool',
        'private_hosts',
        'sandbox',
      ]),
    );

  declare('suspend <tenant>', 'refuse its requests and pause its turns', 'acme');

  declare('resume <tenant>', 'lift a suspension', 'acme');

  subcommand(tenant, 'delete <tenant>', 'delete a tenant and all its data', 'acme')
    .option('--yes', 'do not ask first')
    .action(lazily(load, 'remove'));
}
