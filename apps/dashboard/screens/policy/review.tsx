import { Anchor, Group, Loader, Stack, Text, Title } from '@mantine/core';
import { notifications } from '@mantine/notifications';
import { useQueryClient } from '@tanstack/react-query';
import { ArrowRight } from 'lucide-react';
import { useState } from 'react';
import { PaddockError } from '#client';
import type { ChangedCall, CurrentPolicy, PolicyReplay } from '#protocol';
import { ErrorNotice } from '../../components/error-notice.tsx';
import { Row, Rows } from '../../components/rows.tsx';
import { useAction, useRead } from '../../data/queries.ts';
import { tenantLink, useTenant } from '../../data/tenant.ts';
import { Changes } from '../../editing/changes.tsx';
import { Form } from '../../forms/form.tsx';
import { formatCount } from '../../text/format.ts';
import { RelativeTime } from '../../text/time.tsx';
import { VisibleText } from '../../text/visible-text.tsx';
import { DecisionBadge } from './decision.tsx';
import { Diagnostics } from './diagnostics.tsx';
import { asDiagnostics } from './use-check.ts';

const FIRST_SHOWN = 5;

interface ReviewProps {
  base: CurrentPolicy;
  text: string;
  onClose: () => void;
}

/** Shows what saving would change, both in the text and in the decisions on past calls. */
export function Review({ onClose, ...draft }: ReviewProps) {
  // Freeze the draft, so that the text that is saved is the text that was shown.
  const [{ base, text }] = useState(draft);
  const cache = useQueryClient();
  const replay = useRead(['replayPolicy', text], (api, signal) => api.replayPolicy({ policy: text }, { signal }), {
    gcTime: 0,
    refetchOnWindowFocus: false,
  });
  const save = useAction(
    async (api) => {
      try {
        const saved = await api.putPolicy(text, { headers: { 'if-match': `"${base.version}"` } });
        notifications.show({ message: `Version ${saved.version} is saved, and applies from the next call.` });
        await cache.cancelQueries({ queryKey: ['getPolicy'] });
        cache.setQueryData(['getPolicy'], saved);
      } catch (error) {
        if (!(error instanceof PaddockError) || error.code !== 'precondition_failed') throw error;
        // With the newer version at hand, the editor shows the conflict.
        await cache.refetchQueries({ queryKey: ['getPolicy'] }, { throwOnError: true });
      }
    },
    { refresh: ['listPolicyVersions'], inline: true, onSuccess: onClose },
  );
  return (
    <Form action={save} submit="Save policy" cancel="Keep editing" onCancel={onClose}>
      <Stack gap="xs">
        <Title order={3}>Changes to version {base.version}</Title>
        <Changes before={base.source} after={text} />
        <Diagnostics diagnostics={asDiagnostics(replay.data?.warnings ?? [], 'warning')} />
      </Stack>
      <Stack gap="xs">
        <Title order={3}>Replayed against past calls</Title>
        {replay.isPending && (
          <Group role="status" gap="xs" c="dimmed" fz="sm">
            <Loader size={14} color="gray" /> Replaying. You can save without waiting.
          </Group>
        )}
        <ErrorNotice error={replay.error} onRetry={replay.refetch} />
        {replay.data && <Replay {...replay.data} />}
      </Stack>
    </Form>
  );
}

function Replay({ calls, changed, changed_count, truncated }: PolicyReplay) {
  const [all, setAll] = useState(false);
  const shown = all ? changed : changed.slice(0, FIRST_SHOWN);
  return (
    <>
      <Text size="sm">
        {calls === 0
          ? 'No agent has made a call yet, so there is nothing to compare.'
          : `${changed_count.toLocaleString('en-US')} of ${formatCount(calls, 'past call')} would have been decided otherwise.`}{' '}
        {truncated}
      </Text>
      {shown.length > 0 && (
        <Rows>
          {shown.map((call) => (
            <Changed key={call.tool_use_id} call={call} />
          ))}
        </Rows>
      )}
      {shown.length < changed.length && (
        <Anchor component="button" type="button" size="sm" w="fit-content" onClick={() => setAll(true)}>
          Show {formatCount(changed.length - shown.length, 'more call')}
        </Anchor>
      )}
    </>
  );
}

function Changed({ call }: { call: ChangedCall }) {
  const { tenant } = useTenant();
  return (
    <Row
      title={<VisibleText code text={call.text} />}
      detail={
        <>
          {call.part !== call.text && (
            <>
              <VisibleText code text={call.part} /> ·{' '}
            </>
          )}
          <VisibleText text={call.rule === null ? 'No rule' : `Rule ${call.rule}`} /> ·{' '}
          <RelativeTime at={call.created_at} /> ·{' '}
          <Anchor
            inherit
            underline="always"
            target="_blank"
            href={tenantLink(`/sessions/${call.session_id}`, tenant.id)}
          >
            Session
          </Anchor>
        </>
      }
      actions={
        <>
          <DecisionBadge decision={call.before} />
          <ArrowRight size={14} role="img" aria-label="becomes" />
          <DecisionBadge decision={call.after} />
        </>
      }
    />
  );
}
