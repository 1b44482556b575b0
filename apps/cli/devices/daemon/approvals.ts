import type { Policies, StandingGrant, Verdict } from '#policy';
import type { GrantCoverage, DeviceAnswer, DeviceCall } from '#protocol';

const MAX_GRANTS = 200;

export type OwnerReply = { kind: 'allow'; seconds?: number } | { kind: 'deny'; reason: string };

export interface OwnerQuestion {
  call: DeviceCall;
  expiresAt: Date;
  /** Aborts when the question has expired or its call is withdrawn. */
  signal: AbortSignal;
}

export interface OwnerPrompter {
  /** Null if the question has ended, or there is nobody to ask. */
  ask(question: OwnerQuestion, verdict: Verdict, maxGrantSeconds: number): Promise<OwnerReply | null>;
}

type JudgeWithGrants = (grants: StandingGrant[]) => Verdict;

interface PendingQuestion extends OwnerQuestion {
  judge: JudgeWithGrants;
  settle(errorAnswer: DeviceAnswer | undefined): void;
}

export const errorAnswer = (outcome: DeviceAnswer['outcome'], text: string): DeviceAnswer => ({
  outcome,
  is_error: true,
  text,
});

const CLOSED = errorAnswer(
  'not_started',
  "The call did not run: it needs the owner's answer, and the device's terminal is closed.",
);

/** A timed grant applies to one agent working for the same people. */
const callerKey = ({ caller }: DeviceCall): string =>
  JSON.stringify([caller.agent.id, [...new Set(caller.requested_by.map(({ id }) => id))].toSorted()]);

function denial({ decisive: { rule, text, reason } }: Verdict): DeviceAnswer {
  const authority = rule === null ? 'the default' : `the rule "${rule}"`;
  return errorAnswer(
    'denied',
    `Denied by ${authority} of the device's own policy: \`${text}\`${reason ? `\n${reason}` : ''}`,
  );
}

/** Decides whether a call may run, asking the owner one question at a time. Timed grants are kept only in memory. */
export class LocalApprovals {
  private readonly waiting = new Set<PendingQuestion>();
  private grants: { caller: string; covers: GrantCoverage; until: number }[] = [];
  private asking = false;

  constructor(
    private readonly owner: OwnerPrompter,
    private readonly limits: Policies['approvals'],
  ) {}

  /** Resolves to undefined if the call may run, and else to the answer that refuses it. */
  decide(call: DeviceCall, judge: JudgeWithGrants, withdrawn: AbortSignal): Promise<DeviceAnswer | undefined> {
    const { expireAfterSeconds: seconds, maxPending } = this.limits;
    const verdict = judge(this.grantsFor(call));
    if (verdict.decision !== 'ask') return Promise.resolve(verdict.decision === 'deny' ? denial(verdict) : undefined);
    if (this.waiting.size >= maxPending) {
      const text = `The call did not run: it needs the owner's answer, and ${maxPending} questions wait at the device already.`;
      return Promise.resolve(errorAnswer('inbox_full', text));
    }

    return new Promise((resolve) => {
      const over = new AbortController();
      const question: PendingQuestion = {
        call,
        judge,
        expiresAt: new Date(Date.now() + seconds * 1000),
        signal: over.signal,
        settle: (answer) => {
          clearTimeout(timer);
          this.waiting.delete(question);
          resolve(answer);
          over.abort();
        },
      };
      const expired = errorAnswer(
        'expired',
        `The device's owner did not answer within ${seconds} s, so the call did not run.`,
      );
      const timer = setTimeout(() => question.settle(expired), seconds * 1000);
      const withdraw = (): void => question.settle(errorAnswer('not_started', 'The call was withdrawn before it ran.'));
      withdrawn.addEventListener('abort', withdraw, { signal: over.signal });
      this.waiting.add(question);
      if (withdrawn.aborted) withdraw();
      void this.askAll();
    });
  }

  private grantsFor(call: DeviceCall): StandingGrant[] {
    const caller = callerKey(call);
    this.grants = this.grants.filter(({ until }) => until > Date.now()).slice(-MAX_GRANTS);
    return this.grants
      .filter((grant) => grant.caller === caller)
      .map(({ covers }) => ({ id: 'owner', covers, authority: 'other_member' }));
  }

  private async askAll(): Promise<void> {
    if (this.asking) return;
    this.asking = true;
    // A set's iterator skips what is deleted and reaches what is added meanwhile.
    for (const question of this.waiting) question.settle(await this.ask(question).catch(() => CLOSED));
    this.asking = false;
  }

  private async ask(question: PendingQuestion): Promise<DeviceAnswer | undefined> {
    const { call } = question;
    const verdict = question.judge(this.grantsFor(call));
    if (verdict.decision === 'allow') return undefined;
    const reply = await this.owner.ask(question, verdict, this.limits.maxGrantSeconds);
    if (!reply || question.signal.aborted) return CLOSED;
    if (reply.kind === 'deny') {
      const reason = reply.reason ? `Their reason: ${reply.reason}` : 'They gave no reason.';
      return errorAnswer('denied', `Denied by the device's owner, so the call did not run. ${reason}`);
    }
    const covers = verdict.suggestedGrant;
    if (reply.seconds && covers)
      this.grants.push({ caller: callerKey(call), covers, until: Date.now() + reply.seconds * 1000 });
    return undefined;
  }
}
