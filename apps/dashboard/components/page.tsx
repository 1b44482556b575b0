import { Anchor, Box, Group, Stack, Text, Title } from '@mantine/core';
import { ArrowLeft } from 'lucide-react';
import { useEffect, type ReactNode } from 'react';
import { Link } from 'react-router';
import { usePending } from '../data/pending.ts';
import { escapeHidden } from '../text/hidden-characters.ts';
import { VisibleText } from '../text/visible-text.tsx';

interface PageHeaderProps {
  title: string;
  description?: ReactNode;
  actions?: ReactNode;
  back?: { to: string; label: string };
}

/** Also names the tab, after the count of pending approvals. */
export function useTabTitle(title: string): void {
  const { approvals = [], truncated } = usePending();
  const count = approvals.length > 0 ? `(${approvals.length}${truncated ? '+' : ''}) ` : '';
  useEffect(() => {
    document.title = `${count}${escapeHidden(title)} · Paddock`;
  }, [count, title]);
}

export function PageHeader({ title, description, actions, back }: PageHeaderProps) {
  useTabTitle(title);
  return (
    <Group justify="space-between" align="flex-end" gap="sm">
      <Stack gap={4} miw={0} flex="1 1 16rem">
        {back && (
          <Anchor component={Link} to={back.to} c="dimmed" size="sm" w="fit-content">
            <Group component="span" gap={4}>
              <ArrowLeft size={14} /> {back.label}
            </Group>
          </Anchor>
        )}
        <Title order={1}>
          <VisibleText text={title} />
        </Title>
        {description && (
          <Text component="div" c="dimmed">
            {description}
          </Text>
        )}
      </Stack>
      {actions && <Group gap="xs">{actions}</Group>}
    </Group>
  );
}

const WIDTHS = { narrow: 880, wide: 1200, full: undefined };

export function Page({
  width = 'wide',
  children,
  ...header
}: PageHeaderProps & { width?: keyof typeof WIDTHS; children?: ReactNode }) {
  return (
    <Box maw={WIDTHS[width]} mx="auto" px={{ base: 'md', sm: 'xl' }} py={{ base: 'lg', sm: 'xl' }}>
      <Stack gap="lg">
        <PageHeader {...header} />
        {children}
      </Stack>
    </Box>
  );
}
