import { Option, type Command } from 'commander';
import { parseCount, examples, lazily, collect, parseSeconds, subcommand, TENANT_ACCESS } from '../client/declare.ts';

const load = () => import('./actions.ts');

export function addApprovals(program: Command): void {
  const approvals = program
    .command('approvals')
    .description('see and answer the calls that wait for a person')
    .addHelpText('after', `${TENANT_ACCESS}\n${examples('paddock approvals watch --ask')}`);

  subcommand(approvals, 'list', 'list approvals in full, newest first', 'paddock approvals list --status denied')
    .addOption(
      new Option('--status <status>', 'which ones')
        .choices(['pending', 'allowed', 'denied', 'expired', 'cancelled', 'all'])
        .default('pending'),
    )
    .option('--session <id>', "only this session's")
    .option('--limit <n>', 'the most to list', parseCount, 20)
    .action(lazily(load, 'list'));

  subcommand(approvals, 'watch', 'show approvals as they come and go', 'paddock approvals watch --ask')
    .option('--ask', 'answer each one here')
    .action(lazily(load, 'watch'));

  subcommand(
    approvals,
    'allow <id>',
    'let a call run, and optionally similar ones',
    'paddock approvals allow appr_…',
    'paddock approvals allow appr_… --scope session --command "npm test"',
    'paddock approvals allow appr_… --ttl 2h',
  )
    .addOption(
      new Option('--scope <scope>', 'for how long similar calls are allowed too (default: once)').choices([
        'once',
        'turn',
        'session',
        'ttl',
      ]),
    )
    .option('--ttl <time>', 'allow similar calls in any session of this agent for this long', parseSeconds)
    .option('--command <words>', 'what counts as similar, instead of the suggestion; repeatable', collect)
    .option('--reason <text>', 'a note for the record')
    .action(lazily(load, 'allow'));

  subcommand(approvals, 'deny <id>', 'refuse a call', 'paddock approvals deny appr_… --reason "Use a branch"')
    .option('--reason <text>', 'what the agent is told')
    .option('--interrupt', 'also end the turn')
    .action(lazily(load, 'deny'));
}
