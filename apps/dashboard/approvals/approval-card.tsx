import { Anchor, Badge, Button, Group, Text } from '@mantine/core';
import { Bot, Clock } from 'lucide-react';
import { memo, useId, useRef, useState, type KeyboardEvent } from 'react';
import { Link } from 'react-router';
import { authorityOf, meets, type Approval } from '#protocol';
import { ErrorNotice } from '../components/error-notice.tsx';
import { Markdown } from '../components/markdown.tsx';
import { RelativeTime, TimeLeft } from '../components/time.tsx';
import { VisibleText } from '../components/visible-text.tsx';
import { useAction, useRead } from '../data/queries.ts';
import { inTenant, useTenant, type InTenant } from '../data/tenant.ts';
import classes from './approval.module.css';
import { DenyForm, GrantForm, type Answer } from './forms.tsx';
import { Request } from './request.tsx';
import { deedOf, STATUSES } from './wording.ts';

const CHOICES = [
  { choice: 'once', key: 'A', label: 'Allow once' },
  { choice: 'session', key: 'S', label: 'For the session' },
  { choice: 'ttl', key: 'T', label: 'For a time' },
  { choice: 'deny', key: 'D', label: 'Deny' },
  { choice: 'stop', key: 'X', label: 'Deny and stop' },
] as const;
type Choice = (typeof CHOICES)[number]['choice'];

const denies = (choice: Choice) => choice === 'deny' || choice === 'stop';

/** Whether a key press is a plain letter meant for the page, and not typing or a key held down. */
export function isShortcut({ target, ctrlKey, metaKey, altKey, repeat }: globalThis.KeyboardEvent): boolean {
  const typing = target instanceof Element && target.closest('form, input, textarea, [role=dialog], [role=menu]');
  return !(typing || ctrlKey || metaKey || altKey || repeat);
}

function obstacleTo({ requested_by, approver }: Approval, { can, member }: InTenant): string | null {
  if (!can('approver')) return 'You are a viewer, so you cannot answer this. An admin can make you an approver.';
  const authority = authorityOf({ type: 'member', id: member.id, name: member.name }, requested_by);
  return meets(authority, approver) ? null : 'You started this turn, and the rule wants another member to answer.';
}

interface ApprovalCardProps {
  approval: Approval;
  /** In a session's timeline, which already shows the task and the agent's words. */
  inline?: boolean;
  /** Called as this person answers, before the gateway has replied. */
  onAnswer?: (id: string) => void;
}

/** A question and its answers, or how it ended. Its keys work while the focus is inside it. */
export const ApprovalCard = memo(function ApprovalCard({ approval: given, inline, onAnswer }: ApprovalCardProps) {
  const viewer = useTenant();
  const card = useRef<HTMLElement>(null);
  const titleId = useId();
  const [form, setForm] = useState<Exclude<Choice, 'once'> | null>(null);
  const decide = useAction((api, answer: Answer) => api.decideApproval(given.id, answer), { inline: true });
  const approval = decide.data ?? given;
  const { id, status, agent, suggested_grant: suggested } = approval;
  const obstacle = obstacleTo(approval, viewer);
  const choices = status !== 'pending' || obstacle ? [] : CHOICES;
  const offered = choices.filter(({ choice }) => suggested || choice === 'once' || denies(choice));

  function answer(chosen: Answer) {
    if (decide.isPending) return;
    onAnswer?.(id);
    decide.mutate(chosen);
  }
  function choose(choice: Choice) {
    if (choice === 'once') answer({ decision: 'allow' });
    else setForm(choice);
  }
  function onKeyDown(event: KeyboardEvent) {
    const pressed = offered.find(({ key }) => key === event.key.toUpperCase());
    if (!pressed || form || !isShortcut(event.nativeEvent)) return;
    event.preventDefault();
    choose(pressed.choice);
  }
  function onCancel() {
    setForm(null);
    decide.reset();
    card.current?.focus();
  }
  const formProps = { busy: decide.isPending, onAnswer: answer, onCancel };

  return (
    <article
      ref={card}
      className={classes.card}
      data-approval={id}
      data-status={status}
      aria-labelledby={titleId}
      tabIndex={-1}
      onKeyDown={onKeyDown}
    >
      <div className={classes.body}>
        <div className={classes.header}>
          <span className={classes.agent}>
            <Bot size={17} />
          </span>
          <div className={classes.title}>
            {status === 'pending' && (
              <span className={classes.left}>
                <Clock size={13} />
                <TimeLeft until={approval.expires_at} />
              </span>
            )}
            <h2 id={titleId}>
              <Link to={inTenant(`/approvals/${id}`, viewer.tenant.id)}>
                <VisibleText text={agent.name} />{' '}
                <span>
                  {status === 'pending' ? 'wants' : 'asked'} to <VisibleText text={deedOf(approval)} />
                </span>
              </Link>
            </h2>
            {!inline && <Origin approval={approval} />}
          </div>
        </div>
        {!inline && approval.agent_message && (
          <div className={classes.message}>
            <Markdown text={approval.agent_message} />
          </div>
        )}
        <Request approval={approval} />
      </div>

      <div className={classes.footer}>
        <ErrorNotice error={decide.error} />
        {status !== 'pending' ? (
          <Ending approval={approval} />
        ) : obstacle ? (
          <Text size="sm" c="dimmed">
            {obstacle}
          </Text>
        ) : form === 'deny' || form === 'stop' ? (
          <DenyForm {...formProps} interrupt={form === 'stop'} />
        ) : form && suggested ? (
          <GrantForm {...formProps} scope={form} suggested={suggested} />
        ) : (
          <div className={classes.choices}>
            {offered.map(({ choice, key, label }) => (
              <Button
                key={choice}
                data-choice={choice}
                variant={choice === 'once' ? 'filled' : 'default'}
                c={denies(choice) ? 'red' : undefined}
                px="sm"
                loading={choice === 'once' && decide.isPending}
                aria-keyshortcuts={key}
                onClick={() => choose(choice)}
              >
                {label}
                <kbd aria-hidden className={classes.key}>
                  {key}
                </kbd>
              </Button>
            ))}
          </div>
        )}
      </div>
    </article>
  );
});

function Origin({ approval: { session_id, requested_by, created_at } }: { approval: Approval }) {
  const { data } = useRead(['getSession', session_id], (api) => api.getSession(session_id), { staleTime: 60_000 });
  const names = requested_by.map(({ name, type }) => (type === 'api_key' ? `${name} (API key)` : name));
  return (
    <Text size="sm" c="dimmed">
      {names.length > 0 && (
        <>
          For <VisibleText text={names.join(', ')} /> ·{' '}
        </>
      )}
      <Anchor component={Link} to={`/sessions/${session_id}`} inherit c="inherit" underline="always">
        <VisibleText text={data?.title ?? 'Open the session'} />
      </Anchor>{' '}
      · <RelativeTime at={created_at} />
    </Text>
  );
}

function Ending({ approval: { status, decided_by, decided_at, reason, grant_id } }: { approval: Approval }) {
  return (
    <Group gap="xs" role="status">
      <Badge color={STATUSES[status].color}>{STATUSES[status].label}</Badge>
      <Text size="sm" c="dimmed" flex={1}>
        {decided_by && (
          <>
            by <VisibleText text={decided_by.name} />
            {grant_id && ', with a grant'} ·{' '}
          </>
        )}
        {decided_at && <RelativeTime at={decided_at} />}
        {reason && (
          <>
            {' '}
            · <VisibleText text={reason} />
          </>
        )}
      </Text>
    </Group>
  );
}
