import { Argument, type Command } from 'commander';
import { collect, examples, lazily, subcommand, subcommandsOf, TENANT_ACCESS } from '../client/declare.ts';

const load = () => import('./actions.ts');

function stopping(command: Command): Command {
  return command
    .option('--keep <id>', 'let this key, webhook or other thing of theirs go on working; repeatable', collect)
    .option('--dry-run', 'only show what would stop')
    .option('--yes', 'do not ask first');
}

export function addMember(program: Command): void {
  const member = program
    .command('member')
    .description("list and remove a tenant's members")
    .addHelpText('after', `${TENANT_ACCESS} A member is given by id or email.\n${examples('paddock member list')}`);
  const declare = subcommandsOf(member, load);

  declare('list', 'list members, and former ones for whom something still acts');

  stopping(
    subcommand(
      member,
      'role <member>',
      "change a member's role, and stop what needs the old one",
      'ada@example.com viewer',
    ),
  )
    .addArgument(new Argument('<role>').choices(['viewer', 'approver', 'developer', 'admin']))
    .action(lazily(load, 'changeRole'));

  stopping(declare('remove <member>', 'remove a member, and stop what acts for them', 'ada@example.com --dry-run'));
}
