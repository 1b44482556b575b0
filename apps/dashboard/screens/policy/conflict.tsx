import { Button, Card, Group, Stack, Text, Title } from '@mantine/core';
import { useMemo } from 'react';
import type { CurrentPolicy } from '#protocol';
import { Hint } from '../../components/controls.tsx';
import { Changes } from '../../editing/changes.tsx';
import type { EditDraft } from '../../editing/draft.tsx';
import { merge } from '../../editing/merge-text.ts';
import { VisibleText } from '../../text/visible-text.tsx';

export function Conflict({ saved, draft }: { saved: CurrentPolicy; draft: EditDraft<CurrentPolicy, string> }) {
  const { base, value } = draft;
  const merged = useMemo(() => merge(base.source, saved.source, value), [base, saved, value]);
  return (
    <Card role="alert" bd="1px solid var(--attention)">
      <Stack gap="sm">
        <div>
          <Title order={2}>
            <VisibleText text={saved.author?.name ?? 'Someone'} /> saved version {saved.version} while you were editing
          </Title>
          <Hint>Your draft is kept below, unsaved. This is what changed since version {base.version}:</Hint>
        </div>
        <Changes before={base.source} after={saved.source} />
        {merged === null && (
          <Text size="sm">
            You both changed the same lines. Copy what you want of theirs into your draft, then go on with it.
          </Text>
        )}
        <Group gap="xs">
          {merged !== null && <Button onClick={() => draft.rebase(merged)}>Merge into my draft</Button>}
          <Button variant="default" onClick={() => draft.rebase(value)}>
            Go on with my draft as it is
          </Button>
        </Group>
      </Stack>
    </Card>
  );
}
