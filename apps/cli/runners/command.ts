import type { Command } from 'commander';
import { examples, lazily, subcommand, subcommandsOf } from '../client/declare.ts';

const loadRunners = () => import('./runners.ts');

const OPERATOR_ACCESS = `
The server and the key are PADDOCK_URL and PADDOCK_OPERATOR_KEY, or else those
of the \`paddock start\` on this machine.`;

export function addRunners(program: Command): void {
  const runners = program
    .command('runners')
    .description('list runners and delete lost ones, as the operator')
    .addHelpText('after', `${OPERATOR_ACCESS}\n${examples('paddock runners list')}`);
  subcommandsOf(runners, loadRunners)('list', 'list runners, with their state and load');
  subcommand(runners, 'delete <runner>', 'give up a lost runner and the workspaces on it', 'build-7')
    .option('--yes', 'do not ask first')
    .action(lazily(loadRunners, 'remove'));

  const token = program
    .command('runner-token')
    .description('manage the tokens that admit runners, as the operator')
    .addHelpText('after', `${OPERATOR_ACCESS}\n${examples('paddock runner-token create rack-1 --pool acme')}`);
  const declare = subcommandsOf(token, () => import('./tokens.ts'));
  declare('create <name>', 'create a token, and print the command that starts a runner', 'rack-1 --pool acme').option(
    '--pool <name>',
    'the pool that its runners serve (default: default)',
  );
  declare('list', 'list tokens');
  declare('revoke <token>', 'revoke a token, given by its id or name, and disconnect its runners', 'rack-1');
}
