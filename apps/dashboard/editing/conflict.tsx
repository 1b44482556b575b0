import { Button, Card, Group, Stack, Text } from '@mantine/core';
import { useEffect, useRef } from 'react';
import { Hint } from '../components/controls.tsx';
import { Changes } from './changes.tsx';

export interface EditConflict {
  title: string;
  /** The resource as text, when the edits began and as it is now. */
  before: string;
  after: string;
  /** Whether both people changed the same field. */
  clashes: boolean;
  onMerge: () => void;
  onDiscard: () => void;
}

export function ConflictCard({ title, before, after, clashes, onMerge, onDiscard }: EditConflict) {
  const card = useRef<HTMLDivElement>(null);
  // In a long form, the card would otherwise appear out of sight.
  useEffect(() => {
    card.current?.scrollIntoView({ block: 'nearest' });
  }, []);
  return (
    <Card ref={card} role="alert" bd="1px solid var(--attention)">
      <Stack gap="sm">
        <div>
          <Text fw={600}>{title}</Text>
          <Hint>
            Your edits are kept above, unsaved.{' '}
            {before === after ? 'Nothing shown here differs, so a secret may have been replaced.' : 'This changed:'}
          </Hint>
        </div>
        {before !== after && <Changes before={before} after={after} context={0} />}
        {clashes && (
          <Text size="sm">
            You both changed the same thing. A merge keeps yours there, so copy what you need first.
          </Text>
        )}
        <Group gap="xs">
          <Button onClick={onMerge}>Merge into my edits</Button>
          <Button variant="subtle" color="red" onClick={onDiscard}>
            Discard my edits
          </Button>
        </Group>
      </Stack>
    </Card>
  );
}
