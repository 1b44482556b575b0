import { ActionIcon, Group, Stack } from '@mantine/core';
import { X } from 'lucide-react';
import type { ReactNode } from 'react';
import classes from '../components/components.module.css';
import { AddFieldButton } from '../components/controls.tsx';

interface EntriesProps<Entry> {
  /** What an entry is called, such as "server". */
  noun: string;
  entries: Entry[];
  blank: Entry;
  onChange: (entries: Entry[]) => void;
  children: (entry: Entry, change: (patch: Partial<Entry>) => void, index: number) => ReactNode;
}

/** A list in a form, whose entries are added, edited and removed in place. */
export function Entries<Entry>({ noun, entries, blank, onChange, children }: EntriesProps<Entry>) {
  return (
    <Stack gap="xs">
      {entries.map((entry, index) => (
        <Group
          key={index}
          role="group"
          aria-label={`${noun} ${index + 1}`}
          className={classes.entry}
          gap={6}
          wrap="nowrap"
          align="flex-start"
        >
          <Stack gap="xs" flex={1} miw={0}>
            {children(entry, (patch) => onChange(entries.with(index, { ...entry, ...patch })), index)}
          </Stack>
          <ActionIcon
            size="sm"
            aria-label={`Remove ${noun} ${index + 1}`}
            onClick={() => onChange(entries.toSpliced(index, 1))}
          >
            <X size={14} />
          </ActionIcon>
        </Group>
      ))}
      <AddFieldButton data-repeats onClick={() => onChange([...entries, blank])}>
        Add {noun}
      </AddFieldButton>
    </Stack>
  );
}
