import type { Command } from 'commander';
import { examples, subcommandsOf, TENANT_ACCESS } from '../client/declare.ts';

export function addEnvironment(program: Command): void {
  const environment = program
    .command('environment')
    .description('list environments and edit their images and variables')
    .addHelpText(
      'after',
      `${TENANT_ACCESS} An environment is given by id or name.\n${examples('paddock environment list')}`,
    );
  const declare = subcommandsOf(environment, () => import('./actions.ts'));
  declare('list', 'list environments, with the names of their variables');
  declare('image <environment> [image]', 'print or set the image that new sessions run on', 'Builds node:22').option(
    '--none',
    "have them run on their runner's own system",
  );
  declare('variables <environment>', "print an environment's variables", 'Builds');
  declare('set <environment> <NAME=value...>', 'set variables, and keep the others', 'Builds CI=1 TZ=UTC');
  declare('unset <environment> <names...>', 'remove variables', 'Builds TZ');
}
