import type { Verdict } from '#policy';
import { shorten, type DeviceCall } from '#protocol';
import { CARD_EDGE, describeGrant, showCauses, showChoice, showInput } from '../../approvals/card.ts';
import { parseSeconds } from '../../client/declare.ts';
import { relative } from '../../terminal/format.ts';
import { atTerminal, discardTypeAhead, LATE_ANSWER_MS, prompt, readLine } from '../../terminal/input.ts';
import { stderr, styled, type StyledText } from '../../terminal/output.ts';
import { oneLine } from '../../terminal/visible.ts';
import type { OwnerPrompter, OwnerQuestion, OwnerReply } from './approvals.ts';

const USUAL_GRANT_SECONDS = 600;
const MAX_HELD_LINES = 200;

const nameOf = (text: string): string => oneLine(shorten(text, 80));

export function callerOf({ caller }: DeviceCall): string {
  const people = caller.requested_by.map(({ type, name }) => nameOf(name) + (type === 'api_key' ? ' (API key)' : ''));
  return `${nameOf(caller.agent.name)}, for ${people.slice(0, 5).join(' and ') || 'nobody'}`;
}

/** Returns the reply, or a message that says what is wrong with the line. */
function parseReply(line: string, maxSeconds: number): OwnerReply | string {
  const [, word = '', rest = ''] = /^\s*([a-z]*)[\s,:]*(.*?)\s*$/is.exec(line) ?? [];
  if (/^(y|yes)$/i.test(word) && !rest) return { kind: 'allow' };
  if (/^(n|no)$/i.test(word)) return { kind: 'deny', reason: shorten(rest, 1000) };
  if (!/^t$/i.test(word) || maxSeconds === 0) return `Answer y${maxSeconds > 0 ? ', t' : ''} or n.`;
  try {
    const asked = rest ? parseSeconds(rest) : Math.min(USUAL_GRANT_SECONDS, maxSeconds);
    if (asked <= maxSeconds) return { kind: 'allow', seconds: asked };
    return `The longest is ${maxSeconds}s (the local policy's approvals.max_grant_seconds).`;
  } catch {
    return 'Give a length of time, as in t 90s, t 10m or t 2h.';
  }
}

function show({ call, expiresAt }: OwnerQuestion, { parts, suggestedGrant }: Verdict, maxSeconds: number): void {
  stderr.gap();
  stderr.line(CARD_EDGE, styled('bold', `${callerOf(call)}, asks to use ${nameOf(call.tool)} on this machine`));
  stderr.line(CARD_EDGE);
  showInput(stderr, { input: call.input, diff: null });
  stderr.line(CARD_EDGE);
  showCauses(stderr, parts);
  stderr.line(
    CARD_EDGE,
    styled('dim', `${nameOf(call.caller.session_id)} · expires ${relative(expiresAt.toISOString())}`),
  );
  stderr.gap();
  showChoice(stderr, 'y', 'allow once');
  if (suggestedGrant && maxSeconds > 0) {
    const usual = Math.min(USUAL_GRANT_SECONDS, maxSeconds);
    const time = usual % 60 === 0 ? `${usual / 60}m` : `${usual}s`;
    showChoice(stderr, 't', `allow this caller for ${time}, or as in "t 30s": ${describeGrant(suggestedGrant)}`);
  }
  showChoice(stderr, 'n', 'deny; a reason may follow');
}

/** Asks the device's owner at the terminal or, if there is none, by reading lines from stdin. */
export class OwnerTerminal implements OwnerPrompter {
  /** Log lines that are held back so as not to interrupt a question. Undefined while none is being asked. */
  private held: StyledText[][] | undefined;
  private lastWentUnanswered = false;

  log(...spans: StyledText[]): void {
    const line = [styled('dim', `${new Date().toTimeString().slice(0, 8)} `), ...spans];
    if (!this.held) stderr.line(...line);
    else if (this.held.length < MAX_HELD_LINES) this.held.push(line);
    else this.held[MAX_HELD_LINES] = [styled('dim', 'More happened during the question than is shown.')];
  }

  async ask(question: OwnerQuestion, verdict: Verdict, maxGrantSeconds: number): Promise<OwnerReply | null> {
    const held: StyledText[][] = (this.held = []);
    try {
      const reply = await this.promptForReply(question, verdict, verdict.suggestedGrant ? maxGrantSeconds : 0);
      this.lastWentUnanswered = reply === null;
      return reply;
    } finally {
      this.held = undefined;
      for (const line of held) stderr.line(...line);
    }
  }

  private async promptForReply(
    question: OwnerQuestion,
    verdict: Verdict,
    maxSeconds: number,
  ): Promise<OwnerReply | null> {
    const { signal } = question;
    show(question, verdict, maxSeconds);
    await this.discardEarlierInput();
    for (;;) {
      const asking = `Allow? [y/${maxSeconds > 0 ? 't/' : ''}n] `;
      if (!atTerminal()) stderr.line(asking);
      const line = await (atTerminal() ? prompt(asking, { signal }) : readLine(signal));
      if (line === null) return null;
      const reply = parseReply(line, maxSeconds);
      if (typeof reply !== 'string') return reply;
      stderr.line(styled('red', reply));
      // Do not ask again: the next lines in a pipe were written for later questions.
      if (!atTerminal()) return { kind: 'deny', reason: 'The answer was not understood.' };
    }
  }

  /** The server may replace a question just as the owner answers. That answer must not count for the new one. */
  private async discardEarlierInput(): Promise<void> {
    if (atTerminal()) return discardTypeAhead();
    const patience = this.lastWentUnanswered ? AbortSignal.timeout(LATE_ANSWER_MS) : AbortSignal.abort();
    while ((await readLine(patience)) !== null);
  }
}
