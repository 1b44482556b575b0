import type { Command } from 'commander';
import { collect, examples, lazily, subcommand, subcommandsOf, TENANT_ACCESS } from '../client/declare.ts';

const HOME = "where this device's credential and policy are kept (default: ~/.config/paddock/device)";

const CONNECT_HELP = `
It needs no API key. The first time, give the token from \`device add\` and a
folder; both are remembered, as are --url and --policy. File tools stay in the
folder. Commands start there, but run as you with no sandbox, so the policy
asks you here before each call until you change it.`;

export function addDevice(program: Command): void {
  const device = program
    .command('device')
    .description('let agents ask to work on your own machine')
    .addHelpText('after', `${TENANT_ACCESS}\n${examples('paddock device add laptop')}`);
  const declare = subcommandsOf(device, () => import('./actions.ts'));

  declare('add <name>', 'add a device, and print the command that enrols it', 'laptop').option(
    '--shared',
    "serve everyone's sessions, and not only yours",
  );

  device
    .command('connect')
    .description('serve calls on this machine until stopped')
    .option('--token <token>', 'enrol with this one-time token')
    .option('--folder <path>', 'the folder that agents work in')
    .option('--url <url>', 'a gateway; repeat it to name others to try (default: PADDOCK_URL)', collect)
    .option('--policy <file>', 'the local policy (default: policy.yaml in --home)')
    .option('--env <name>', 'a variable of yours that commands get too; may be repeated', collect)
    .option('--home <path>', HOME)
    .addHelpText(
      'after',
      `${CONNECT_HELP}\n${examples(
        'paddock device connect --url https://paddock.example.com --token TOKEN --folder ~/project',
        'paddock device connect --env SSH_AUTH_SOCK',
      )}`,
    )
    .action(lazily(() => import('./connect.ts'), 'connect'));

  subcommand(device, 'policy [file]', "check this machine's local policy, and summarise it")
    .option('--home <path>', HOME)
    .action(lazily(() => import('./connect.ts'), 'showPolicy'));

  declare('list', 'list devices').option('--all', 'revoked ones too');

  declare('share <name>', "let your device serve everyone's sessions", 'laptop').option(
    '--stop',
    'serve only its owner again',
  );

  declare('revoke <name>', 'disconnect a device for good', 'laptop');
}
