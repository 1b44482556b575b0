import type { Approval, ApprovalStatus, Scope } from '#protocol';
import { endingOf, showApproval } from './card.ts';
import { Asker, showHowToAnswer } from './prompter.ts';
import type { Json } from '../client/declare.ts';
import { connect, whileLive } from '../client/connect.ts';
import { PAGE_SIZE, take } from '../client/listing.ts';
import { report, stderr, stdout, styled } from '../terminal/screen.ts';

interface ListOptions extends Json {
  status: ApprovalStatus | 'all';
  session?: string;
  limit: number;
}

export async function list(options: ListOptions): Promise<void> {
  const status = options.status === 'all' ? undefined : options.status;
  const query = { status, session_id: options.session, limit: PAGE_SIZE };
  const approvals = await take(connect().all.listApprovals(query), options.limit);
  report(options, approvals, () => {
    if (approvals.length === 0) stdout.line(status ? `No approvals are ${status}.` : 'No approvals.');
    for (const approval of approvals) show(approval);
  });
}

function show(approval: Approval): void {
  const { status, session_id } = approval;
  showApproval(stdout, approval);
  stdout.note(`In session ${session_id}`);
  if (status === 'pending') showHowToAnswer(stdout, approval);
}

function showEnding({ id, status, ...ending }: Approval): void {
  if (status !== 'pending') stdout.line(endingOf({ status, ...ending }), styled('dim', `  ${id}`));
}

export async function watch({ json, ask }: Json & { ask?: true }): Promise<void> {
  const client = connect();
  await client.identity();
  stderr.note('Watching for approvals. Ctrl-C stops.');
  const pending = new Set<string>();
  let asker: Asker | undefined;

  const see = (approval: Approval): void => {
    const { id, status } = approval;
    if (status === 'pending' && pending.has(id)) return;
    const print = (): void => {
      if (json) stdout.jsonLine(approval);
      else if (status !== 'pending') showEnding(approval);
      else if (!asker) show(approval);
    };
    if (asker) asker.between(print);
    else print();
    if (status === 'pending') {
      pending.add(id);
      asker?.add(id);
    } else {
      pending.delete(id);
      asker?.drop(id);
    }
  };
  /** It ended while the connection was down. If it cannot be read, it went with its session. */
  const missed = (id: string): void =>
    void client.getApproval(id).then(see, () => {
      pending.delete(id);
      asker?.drop(id);
    });

  await whileLive(
    client,
    (live) =>
      new Promise<never>((_resolve, reject) => {
        asker = ask && new Asker(client, reject);
        live.channel('approvals', {
          onError: reject,
          onChange: see,
          onSnapshot(items, truncated) {
            for (const id of pending) if (!items.some((item) => item.id === id)) missed(id);
            for (const item of items.toSorted((a, b) => (a.id < b.id ? -1 : 1))) see(item);
            if (truncated) stderr.note(`More than these ${items.length} are pending. The rest follow as these end.`);
          },
        });
      }),
  ).finally(() => asker?.close());
}

interface AllowOptions extends Json {
  scope?: Scope;
  ttl?: number;
  command?: string[];
  reason?: string;
}

export async function allow(id: string, options: AllowOptions): Promise<void> {
  const { ttl: ttl_seconds, scope = ttl_seconds ? 'ttl' : 'once', command: commands, reason } = options;
  const approval = await connect().decideApproval(id, { decision: 'allow', scope, ttl_seconds, commands, reason });
  report(options, approval, () => showEnding(approval));
}

export async function deny(id: string, options: Json & { reason?: string; interrupt?: true }): Promise<void> {
  const { reason, interrupt } = options;
  const approval = await connect().decideApproval(id, { decision: 'deny', reason, interrupt });
  report(options, approval, () => showEnding(approval));
}
