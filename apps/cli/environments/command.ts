import type { Command } from 'commander';
import { examples, subcommandsOf, TENANT_ACCESS } from '../client/declare.ts';

export function addEnvironment(program: Command): void {
  const environment = program
    .command('environment')
    .description('list environments and edit their variables')
    .addHelpText(
      'after',
      `${TENANT_ACCESS} An environment is given by id or name.\n${examples('paddock environment list')}`,
    );
  const declare = subcommandsOf(environment, () => import('./actions.ts'));
  declare('list', 'list environments, with the names of their variables');
  declare('variables <environment>', "print an environment's variables", 'Builds');
  declare('set <environment> <NAME=value...>', 'set variables, and keep the others', 'Builds CI=1 TZ=UTC');
  declare('unset <environment> <names...>', 'remove variables', 'Builds TZ');
}
