import { Card, Group, Stack, Text, ThemeIcon, Title } from '@mantine/core';
import type { LucideIcon } from 'lucide-react';
import type { ReactNode } from 'react';

interface EmptyStateProps {
  icon: LucideIcon;
  title: string;
  /** What to do next. */
  children: ReactNode;
  action?: ReactNode;
}

export function EmptyState({ icon: Icon, title, children, action }: EmptyStateProps) {
  return (
    <Card py={56} px="lg">
      <Stack align="center" gap={6} ta="center">
        <ThemeIcon variant="light" size={44} radius="lg" mb="xs">
          <Icon size={22} />
        </ThemeIcon>
        <Title order={2}>{title}</Title>
        <Text component="div" c="dimmed" maw={440}>
          {children}
        </Text>
        {action && (
          <Group mt="md" gap="xs" justify="center">
            {action}
          </Group>
        )}
      </Stack>
    </Card>
  );
}
