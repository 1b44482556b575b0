import { ActionIcon, Badge, Group, Stack, Text } from '@mantine/core';
import { ChevronRight, ListFilter } from 'lucide-react';
import { useState } from 'react';
import { GrantCoverage, shorten, type AuditEntry } from '#protocol';
import { NameLink } from '../../components/controls.tsx';
import { Command } from '../../text/command.tsx';
import { formatTime } from '../../text/format.ts';
import { VisibleText } from '../../text/visible-text.tsx';
import { coveredBy } from '../policy/decision.tsx';
import classes from './audit.module.css';
import type { Filters } from './filters.tsx';

const ALARMING = /\.(refused|denied|deleted|removed|revoked|sign_in_failed)$/;

function subjectOf({ details, target_id }: AuditEntry): string {
  const covers = GrantCoverage.safeParse(details.covers).data;
  if (covers) return coveredBy(covers);
  const fields: Record<string, unknown> = { ...details, ...(typeof details.input === 'object' && details.input) };
  const named = ['command', 'file_path', 'url', 'name', 'email', 'tool', 'reason']
    .map((key) => fields[key])
    .find((value) => typeof value === 'string');
  return named ?? (typeof details.version === 'number' ? `Version ${details.version}` : target_id);
}

export function Entry({ entry, onFilter }: { entry: AuditEntry; onFilter: (filters: Partial<Filters>) => void }) {
  const { action, actor, target_id, session_id, details, created_at } = entry;
  const [opened, setOpened] = useState(false);
  const ids = [
    { filter: 'actor_id', label: 'Actor', id: actor.id },
    { filter: 'target_id', label: 'Target', id: target_id },
    ...(session_id ? [{ filter: 'session_id', label: 'Session', id: session_id }] : []),
  ];
  return (
    <details className={classes.entry} onToggle={(event) => setOpened(event.currentTarget.open)}>
      <summary>
        <ChevronRight size={14} />
        <Badge color={ALARMING.test(action) ? 'red' : 'gray'}>{action}</Badge>
        <VisibleText code text={shorten(subjectOf(entry).replaceAll('\n', ' ↵ '), 100)} />
        <span className={classes.who}>
          <VisibleText text={shorten(actor.name, 32)} />
          <time dateTime={created_at}>{formatTime(created_at)}</time>
        </span>
      </summary>
      {opened && (
        <Stack gap={2} px="md" pb="md" pt={4} fz="sm">
          {ids.map(({ filter, label, id }) => (
            <Group key={filter} gap={6} wrap="nowrap">
              <Text size="sm" c="dimmed" w={60} flex="none">
                {label}
              </Text>
              {filter === 'session_id' ? (
                <NameLink to={`/sessions/${id}`} code text={id} />
              ) : (
                <VisibleText code text={id} />
              )}
              <ActionIcon
                aria-label={`Show only this ${label.toLowerCase()}`}
                title={`Show only this ${label.toLowerCase()}`}
                onClick={() => onFilter({ [filter]: id })}
              >
                <ListFilter size={14} />
              </ActionIcon>
            </Group>
          ))}
          <Command text={JSON.stringify(details, null, 2)} />
        </Stack>
      )}
    </details>
  );
}
