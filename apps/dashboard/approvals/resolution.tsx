import { Badge, Group, Text } from '@mantine/core';
import type { Approval } from '#protocol';
import { RelativeTime } from '../text/time.tsx';
import { VisibleText } from '../text/visible-text.tsx';
import { STATUSES } from './wording.ts';

export function Resolution({ approval: { status, decided_by, decided_at, reason, grant_id } }: { approval: Approval }) {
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
