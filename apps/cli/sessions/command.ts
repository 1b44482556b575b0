import { Option, type Command } from 'commander';
import { parseCount, examples, lazily, subcommand, TENANT_ACCESS } from '../client/declare.ts';

const load = () => import('./actions.ts');
const loadJobs = () => import('./jobs.ts');
const VERBOSE = "show the model's reasoning and all of each tool's output";

export function addSessions(program: Command): void {
  const sessions = program
    .command('sessions')
    .description('list, read, steer and delete sessions')
    .addHelpText('after', `${TENANT_ACCESS}\n${examples('paddock sessions list')}`);

  subcommand(sessions, 'list', 'list sessions, newest first', 'paddock sessions list --status running')
    .addOption(new Option('--status <status>', 'only these').choices(['idle', 'running', 'rescheduling', 'terminated']))
    .option('--archived', 'include archived sessions')
    .option('--limit <n>', 'the most to list', parseCount, 20)
    .action(lazily(load, 'list'));

  subcommand(sessions, 'show <id>', 'print a session and all that happened in it', 'paddock sessions show sesn_…')
    .option('--verbose', VERBOSE)
    .action(lazily(load, 'show'));

  subcommand(sessions, 'follow <id>', 'print a session and go on as it happens', 'paddock sessions follow sesn_…')
    .option('--verbose', VERBOSE)
    .action(lazily(load, 'follow'));

  subcommand(
    sessions,
    'send <id> <message...>',
    'send a message, or - for stdin, without waiting for the answer',
    'paddock sessions send sesn_… --steer "Leave the tests alone"',
  )
    .option('--steer', 'join the running turn at its next step, instead of waiting for its end')
    .action(lazily(load, 'send'));

  subcommand(sessions, 'interrupt <id>', 'stop the running turn', 'paddock sessions interrupt sesn_…').action(
    lazily(load, 'interrupt'),
  );

  subcommand(
    sessions,
    'files <id> [path]',
    'list a folder of the workspace, or print a file as it is',
    'paddock sessions files sesn_…',
    'paddock sessions files sesn_… out/report.pdf > report.pdf',
  ).action(lazily(load, 'files'));

  subcommand(
    sessions,
    'jobs <id> [job]',
    "list a session's jobs and monitors, or print one's output",
    'paddock sessions jobs sesn_…',
    'paddock sessions jobs sesn_… job_…',
  ).action(lazily(loadJobs, 'jobs'));

  subcommand(
    sessions,
    'stop-job <id> <job>',
    'stop a job or a monitor',
    'paddock sessions stop-job sesn_… job_…',
  ).action(lazily(loadJobs, 'stop'));

  subcommand(
    sessions,
    'delete <id>',
    'stop a session and delete its log and workspace',
    'paddock sessions delete sesn_…',
  )
    .option('--delete-outputs', 'also delete its outputs, which otherwise stay as files')
    .option('--yes', 'do not ask first')
    .action(lazily(load, 'remove'));
}
