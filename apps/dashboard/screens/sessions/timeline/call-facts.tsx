import { Flag, GitFork, Globe, Laptop, Plug, ShieldBan, ShieldOff, UserRound, type LucideIcon } from 'lucide-react';
import type { ReactNode } from 'react';
import { escalationOf, STATUSES } from '../../../approvals/wording.ts';
import { TextLink } from '../../../components/controls.tsx';
import { usePending } from '../../../data/pending.ts';
import { VisibleText } from '../../../text/visible-text.tsx';
import type { CallItem } from './items.ts';
import { addressOf } from './notes.ts';
import classes from './timeline.module.css';

function Fact({ icon: Icon, warning, children }: { icon: LucideIcon; warning?: boolean; children: ReactNode }) {
  return (
    <li data-warning={warning || undefined}>
      <Icon size={13} />
      <div>{children}</div>
    </li>
  );
}

/** Notes on a call, such as who allowed it, where it was sent and which hosts were blocked. */
export function CallFacts({ call }: { call: CallItem }) {
  const { answer, handoff, blocks = [], finding, withClient, unasked, result } = call;
  const escalation = escalationOf(call);
  return (
    <ul className={classes.facts}>
      {unasked && <Fact icon={ShieldOff}>The harness did this without asking, so no rule had a say</Fact>}
      {escalation && (
        <Fact icon={Globe}>
          Asked to reach <VisibleText code text={escalation.hosts.join(', ')} />:{' '}
          <VisibleText text={escalation.justification} />
        </Fact>
      )}
      {answer?.decided_by && (
        <Fact icon={UserRound}>
          {STATUSES[answer.status].label} by <VisibleText text={answer.decided_by.name} />
          {answer.grant_id && ', with a grant'}
        </Fact>
      )}
      {handoff?.device && (
        <Fact icon={Laptop}>
          {result ? 'Sent to' : 'Waiting for'} the device <VisibleText text={handoff.device.name} />
        </Fact>
      )}
      {handoff?.child_session_id && <Child id={handoff.child_session_id} />}
      {withClient && !result && <Fact icon={Plug}>Waiting for your program to run it and send the result</Fact>}
      {blocks.map((block) => (
        <Fact key={block.id} icon={ShieldBan} warning>
          Blocked <VisibleText code text={addressOf(block)} />. <VisibleText text={block.reason} />
        </Fact>
      ))}
      {finding && (
        <Fact icon={Flag}>
          {finding.merged ? 'Repeats the' : 'New'} {finding.severity} finding{' '}
          <TextLink to={`/findings/${finding.finding_id}`}>
            <VisibleText text={finding.title} />
          </TextLink>
        </Fact>
      )}
    </ul>
  );
}

function Child({ id }: { id: string }) {
  const asking = usePending().approvals?.some(({ session_id }) => session_id === id);
  return (
    <Fact icon={GitFork} warning={asking}>
      {asking && 'The child waits for an approval. '}
      <TextLink to={`/sessions/${id}`}>Open the child session</TextLink>
    </Fact>
  );
}
