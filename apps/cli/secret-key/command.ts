import type { Command } from 'commander';
import { examples, lazily, subcommand } from '../client/declare.ts';

const load = () => import('./actions.ts');

export function addSecretKey(program: Command): void {
  const key = program
    .command('secret-key')
    .description('change the key that encrypts stored secrets, as the operator')
    .addHelpText('after', examples('paddock secret-key rotate'));

  const actions = {
    status: 'count the stored secrets by the key that encrypts them',
    rotate: 'give the running `paddock start` a new key, and move every secret to it',
    reseal: 'move every secret from the spare key to the current one',
  };
  for (const name of ['status', 'rotate', 'reseal'] as const)
    subcommand(key, name, actions[name], `paddock secret-key ${name}`).action(lazily(load, name));
  subcommand(
    key,
    'adopt',
    "when the database's key is lost, let servers start with the present one (needs a server's settings)",
    'paddock secret-key adopt',
  ).action(lazily(() => import('./adopt.ts'), 'adopt'));
}
