import { Box, Card, Group, Text } from '@mantine/core';
import type { ReactNode } from 'react';

export const OperatorRows = ({ children }: { children: ReactNode }) => (
  <Card component="ul" p={0} m={0}>
    {children}
  </Card>
);

interface RowProps {
  title: ReactNode;
  subtitle: ReactNode;
  /** Goes below the title where the screen is narrow. */
  children: ReactNode;
  action?: ReactNode;
}

export function OperatorRow({ title, subtitle, children, action }: RowProps) {
  return (
    <Group component="li" px="md" py="sm" gap="xs" wrap="nowrap" style={{ boxShadow: '0 1px var(--line)' }}>
      <Group flex={1} miw={0} gap={6}>
        <Box flex="1 1 18rem" miw={0}>
          <Group gap="xs" fw={550}>
            {title}
          </Group>
          <Text size="xs" c="dimmed">
            {subtitle}
          </Text>
        </Box>
        <Text size="sm" flex="1 1 18rem" miw={0}>
          {children}
        </Text>
      </Group>
      {action}
    </Group>
  );
}
