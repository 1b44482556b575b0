import { Badge, Loader, UnstyledButton } from '@mantine/core';
import { Ban, Check, ChevronRight, CircleDashed, CircleHelp, X } from 'lucide-react';
import { shorten, textOf, type CallOutcome } from '#protocol';
import { ApprovalCard } from '../../../approvals/approval-card.tsx';
import { useApproval } from '../../../approvals/use-approval.ts';
import { STATUSES } from '../../../approvals/wording.ts';
import { Command } from '../../../components/command.tsx';
import { formatDuration } from '../../../components/format.ts';
import { Loaded } from '../../../components/loading.tsx';
import { VisibleText } from '../../../components/visible-text.tsx';
import { Images, Output, type Folding } from './content.tsx';
import type { Call } from './items.ts';
import classes from './timeline.module.css';

const GIST_CHARACTERS = 200;
/** Their results are whole files and listings, which would bury the story. */
const QUIET_TOOLS = ['read', 'write', 'edit', 'glob', 'grep'];

const REFUSALS: Partial<Record<CallOutcome, string>> = {
  denied: 'Denied',
  expired: 'Approval expired',
  inbox_full: 'Inbox full',
  invalid: 'Invalid',
  not_started: 'Not started',
};

function stateOf({ result, startedAt }: Call) {
  if (!result) return startedAt ? { label: 'Running' } : { label: 'Not yet run', Icon: CircleDashed, tone: 'gray' };
  const { outcome } = result.paddock;
  if (outcome === 'unknown') return { label: 'Outcome unknown', Icon: CircleHelp, tone: 'yellow' };
  if (outcome !== 'ran') return { label: REFUSALS[outcome] ?? outcome, Icon: Ban, tone: 'red' };
  return result.is_error ? { label: 'Failed', Icon: X, tone: 'red' } : { label: 'Done', Icon: Check, tone: 'green' };
}

function gistOf(input: Record<string, unknown>): string {
  const named = [input.command, input.file_path, input.pattern, input.url, input.description];
  const gist = named.find((value) => typeof value === 'string') ?? JSON.stringify(input);
  return shorten(gist, GIST_CHARACTERS).replaceAll('\n', ' ↵ ');
}

export function CallRow({ call, unfolded, onToggle }: { call: Call } & Folding) {
  const { use, asking, answer, startedAt, output, result } = call;
  if (asking) return <Question id={asking} />;
  const { label, Icon, tone } = stateOf(call);
  const seconds = result && startedAt ? (Date.parse(result.processed_at) - Date.parse(startedAt)) / 1000 : 0;
  const quiet = QUIET_TOOLS.includes(use.name) && !result?.is_error && !unfolded;
  return (
    <div className={classes.box}>
      <UnstyledButton className={classes.summary} aria-expanded={unfolded} onClick={onToggle}>
        {Icon ? (
          <Icon size={15} color={`var(--ink-${tone})`} role="img" aria-label={label} />
        ) : (
          <Loader size={15} color="gray" role="img" aria-label={label} />
        )}
        <strong>
          <VisibleText text={shorten(use.name, 24)} />
        </strong>
        <span className={classes.gist}>
          <VisibleText code text={gistOf(use.input)} />
        </span>
        {result?.is_error && (
          <Badge color={tone} flex="none" aria-hidden>
            {label}
          </Badge>
        )}
        {seconds >= 1 && <span className={classes.aside}>{formatDuration(seconds)}</span>}
        <ChevronRight size={14} className={classes.chevron} />
      </UnstyledButton>
      {unfolded && <Input use={use} />}
      {!quiet && (
        <Output text={result ? textOf(result.content) : (output?.text ?? '')} unfolded={unfolded} onToggle={onToggle} />
      )}
      {unfolded && result && <Images content={result.content} />}
      {answer?.decided_by && (
        <div className={classes.answer}>
          {STATUSES[answer.status].label} by <VisibleText text={answer.decided_by.name} />
          {answer.grant_id && ', with a grant'}
        </div>
      )}
    </div>
  );
}

function Input({ use: { input, paddock } }: Pick<Call, 'use'>) {
  const fields = Object.entries(input);
  return (
    <dl className={classes.input}>
      {fields.map(([name, value]) => (
        <div key={name}>
          <dt>
            <VisibleText text={name} />
          </dt>
          <dd>
            <Command text={typeof value === 'string' ? value : JSON.stringify(value, null, 2)} />
          </dd>
        </div>
      ))}
      {paddock.rule && (
        <div>
          <dt>Judged by the rule</dt>
          <dd>
            <VisibleText text={paddock.rule} />
          </dd>
        </div>
      )}
    </dl>
  );
}

function Question({ id }: { id: string }) {
  return <Loaded query={useApproval(id)}>{(approval) => <ApprovalCard approval={approval} inline />}</Loaded>;
}
