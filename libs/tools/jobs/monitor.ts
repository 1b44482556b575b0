import { z } from 'zod';
import type { JobRequirements } from '#agent';
import { defineTool } from '../base/define.ts';
import { milliseconds, optional, path, unlisted } from '../base/fields.ts';
import { commandLine, shellFor } from '../shell/bash.ts';
import { startJob, type JobContext } from './control.ts';

const DEFAULT_MS = 5 * 60_000;

const socketUrl = z
  .string()
  .max(2000)
  .superRefine((text, context) => {
    const url = URL.canParse(text) ? new URL(text) : null;
    if (url?.protocol !== 'ws:' && url?.protocol !== 'wss:') {
      context.addIssue('must be a URL that starts with ws:// or wss://; no setting allows another kind');
    } else if (url.username || url.password) {
      context.addIssue(
        'must not hold a user name or password, which approvers and the log would show; no setting allows them',
      );
    } else if (url.hash) {
      context.addIssue('must not have a # fragment');
    }
  });

const protocols = z
  .array(z.string().regex(/^[\w!#$%&'*+.^`|~-]{1,200}$/, 'must be a token, such as graphql-ws'))
  .max(20);

export const monitor = defineTool({
  name: 'monitor',
  effect: 'runs',
  sandbox: 'durable',
  description: [
    'Watch something in the background without polling. Each line that the command prints on stdout, or that the WebSocket ' +
      'sends, reaches you as an event, and wakes you if your turn has ended. You are also told when the monitor ends. ' +
      'Give exactly one of command and ws.',
    '- Filter at the source, to the few lines that you would act on. A monitor that floods is throttled and then stopped.',
    '- Flush every stage of a pipe line by line (grep --line-buffered, sed -u, stdbuf -oL, fflush() in awk), or lines arrive late or never.',
    '- Match failure as well as success, or a crash will look like waiting: grep -E --line-buffered "Deployed|ERROR|FAILED|Traceback".',
    '- For a single notice, such as that a build is done, use bash with run_in_background and then wait_for_job.',
    '- stderr makes no events; the job tool shows it.',
    '- A WebSocket is opened from outside the sandbox, and a person must approve it each time.',
  ].join('\n'),
  input: z
    .object({
      description: z.string().trim().min(1).describe('A few words on what is watched. They label each event.'),
      command: optional(commandLine).describe('A bash command line, run in the sandbox.'),
      workdir: unlisted(optional(path)),
      ws: optional(
        z.strictObject({
          url: socketUrl.describe('ws:// or wss://'),
          protocols: optional(protocols).describe('Subprotocols to offer.'),
        }),
      ),
      timeout_ms: milliseconds.describe('How long to watch; 5 minutes by default. The result says what was granted.'),
    })
    .refine(({ command, ws }) => (command === undefined) !== (ws === undefined), 'needs exactly one of command and ws'),
  shellFor,
  settingsOf: 'bash',
  requirements: ({ ws }): JobRequirements => ({ jobSlot: true, address: ws?.url }),

  run({ description, command = '', workdir, ws, timeout_ms }, context: JobContext) {
    const { readOnly } = context;
    const shell = shellFor({ workdir }, context.shell);
    const source = ws ? { url: ws.url, protocols: [...new Set(ws.protocols)] } : { command, shell, readOnly };
    const advice = 'Its lines and its end will reach you by themselves, so go on with other work or end your turn.';
    return startJob({ kind: 'monitor', description, source, timeoutMs: timeout_ms || DEFAULT_MS }, advice, context);
  },
});
