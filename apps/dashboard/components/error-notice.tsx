import { Alert, Button, Group, Text } from '@mantine/core';
import { CircleAlert } from 'lucide-react';
import { messageOf } from '#protocol';
import { VisibleText } from '../text/visible-text.tsx';

/** Renders nothing if there is no error. The gateway's messages already name the cause and the remedy. */
export function ErrorNotice({ error, onRetry }: { error: unknown; onRetry?: () => unknown }) {
  if (!error) return null;
  return (
    <Alert color="red" icon={<CircleAlert size={18} />} p="sm">
      <Group justify="space-between" gap="xs">
        <Text size="sm" flex="1 1 12rem" miw={0}>
          <VisibleText text={messageOf(error)} />
        </Text>
        {onRetry && (
          <Button size="compact-sm" variant="default" onClick={() => void onRetry()}>
            Try again
          </Button>
        )}
      </Group>
    </Alert>
  );
}
