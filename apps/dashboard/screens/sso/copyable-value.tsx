import { Box, Group, Text } from '@mantine/core';
import { CopyIcon } from '../../components/copy.tsx';
import { VisibleText } from '../../text/visible-text.tsx';

/** A value to copy between Paddock and the identity provider's console. */
export function CopyableValue({ label, value }: { label: string; value: string }) {
  return (
    <Box>
      <Text size="sm" fw={550}>
        {label}
      </Text>
      <Group gap={4} wrap="nowrap">
        <Text size="sm" ff="monospace" miw={0}>
          <VisibleText text={value} />
        </Text>
        <CopyIcon value={value} label={`Copy: ${label}`} />
      </Group>
    </Box>
  );
}
