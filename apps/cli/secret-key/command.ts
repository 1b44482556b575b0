import type { Command } from 'commander';
import { examples, lazily, subcommand, subcommandsOf } from '../client/declare.ts';

export function addSecretKey(program: Command): void {
  const key = program
    .command('secret-key')
    .description('change the key that encrypts stored secrets, as the operator')
    .addHelpText('after', examples('paddock secret-key rotate'));

  const declare = subcommandsOf(key, () => import('./actions.ts'));

  declare('status', 'count the stored secrets by the key that encrypts them');
  declare('rotate', 'give the running `paddock start` a new key, and move every secret to it');
  declare('reseal', 'move every secret from the spare key to the current one');
  subcommand(
    key,
    'adopt',
    "when the database's key is lost, let servers start with the present one (needs a server's settings)",
  ).action(lazily(() => import('./adopt.ts'), 'adopt'));
}
