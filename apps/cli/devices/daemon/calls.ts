import { messageOf, shorten, type DeviceAnswer, type DeviceCall } from '#protocol';
import { styled } from '../../terminal/output.ts';
import { oneLine } from '../../terminal/visible.ts';
import type { LocalPolicy } from './local-policy.ts';
import { prepareCall, type DeviceWorkspace } from './prepare-call.ts';
import { errorAnswer, LocalApprovals } from './approvals.ts';
import { callerOf, type OwnerTerminal } from './owner-terminal.ts';

const MAX_RUNNING = 16;
const REMEMBERED_IDS = 10_000;

interface OpenDeviceCall {
  stop: AbortController;
  started: boolean;
  reply(answer: DeviceAnswer): void;
}

const titleOf = ({ tool, input }: DeviceCall): string => {
  const subject = tool === 'bash' ? input.command : input.file_path;
  return oneLine(shorten(typeof subject === 'string' ? `${tool} ${subject}` : tool, 200));
};

/** Runs the calls that the gateway sends. Each must pass the local policy, and runs at most once. */
export class CallRunner {
  private readonly open = new Map<string, OpenDeviceCall>();
  private readonly seen = new Set<string>();
  private readonly approvals: LocalApprovals;
  private running = 0;

  constructor(
    private readonly workspace: DeviceWorkspace,
    private readonly policy: LocalPolicy,
    private readonly terminal: OwnerTerminal,
  ) {
    this.approvals = new LocalApprovals(terminal, policy.approvals);
  }

  /** Never rejects. */
  async run(call: DeviceCall, reply: OpenDeviceCall['reply']): Promise<void> {
    if (this.seen.has(call.id)) return;
    this.seen.add(call.id);
    for (const id of this.seen) if (this.seen.size <= REMEMBERED_IDS || !this.seen.delete(id)) break;

    const open: OpenDeviceCall = { stop: new AbortController(), started: false, reply };
    this.open.set(call.id, open);
    const answer = await this.perform(call, open).catch((error: unknown) =>
      open.started
        ? errorAnswer('unknown', `Interrupted, outcome unknown: the call failed on the device (${messageOf(error)}).`)
        : errorAnswer('not_started', `The call did not start: it failed on the device (${messageOf(error)}).`),
    );
    if (this.open.delete(call.id)) reply(answer);
    const ending = open.started ? (answer.text.split('\n').at(-1) ?? '') : answer.text;
    const mark = answer.is_error ? styled('red', '✗ ') : styled('green', '✓ ');
    this.terminal.log(mark, titleOf(call), styled('dim', answer.is_error ? ` · ${oneLine(shorten(ending, 200))}` : ''));
  }

  cancel(id: string): void {
    this.open.get(id)?.stop.abort();
    this.open.delete(id);
  }

  /** Stops every call. Each is answered before this returns, since the process may be about to end. */
  abandon(why: string): void {
    for (const [id, open] of this.open) {
      open.reply(
        open.started
          ? errorAnswer('unknown', `Interrupted, outcome unknown: ${why} while the call ran, so it was killed.`)
          : errorAnswer('not_started', `The call did not run: ${why}.`),
      );
      this.cancel(id);
    }
  }

  private async perform(call: DeviceCall, open: OpenDeviceCall): Promise<DeviceAnswer> {
    const { signal } = open.stop;
    const plan = await prepareCall(call, this.workspace);
    if ('outcome' in plan) return plan;
    const refused = await this.approvals.decide(
      { ...call, input: plan.shown },
      (grants) => this.policy.judge(call.tool, plan.inputs, call.caller.agent.id, grants),
      signal,
    );
    if (refused) return refused;
    if (signal.aborted) return errorAnswer('not_started', 'The call was withdrawn before it ran.');
    if (this.running >= MAX_RUNNING)
      return errorAnswer(
        'not_started',
        `The call did not start: a device runs ${MAX_RUNNING} at once. Try again later.`,
      );

    this.terminal.log('▸ ', titleOf(call), styled('dim', ` · ${callerOf(call)}`));
    open.started = true;
    this.running++;
    return plan.run(signal).finally(() => this.running--);
  }
}
