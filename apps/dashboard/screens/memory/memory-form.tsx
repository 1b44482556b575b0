import { Button, Card, Stack, Text, Textarea, TextInput } from '@mantine/core';
import { useState } from 'react';
import type { Api, Memory } from '#protocol';
import { useAction } from '../../data/queries.ts';
import { binder, Form, MONOSPACE, refusalOf, useValues } from '../../editing/form.tsx';
import { MemoryChanges } from './memory-changes.tsx';

/** The replies that a change to a memory makes stale. */
export const MEMORY_READS: (keyof Api)[] = [
  'getMemory',
  'listMemories',
  'searchMemories',
  'listMemoryVersions',
  'listMemoryStores',
];

interface MemoryFormProps {
  storeId: string;
  initial: { path: string; content: string };
  /** The memory that is being edited, as it was last read. */
  latest?: Memory;
  /** Reads it again, since a refusal may be for a newer version that then has to be shown. */
  onRefused?: () => unknown;
  onSaved: (memory: Memory) => void;
  onCancel: () => void;
}

export function MemoryForm({ storeId, initial, latest, onRefused, onSaved, onCancel }: MemoryFormProps) {
  const [values, change] = useValues(initial);
  const [base, setBase] = useState(latest);
  const save = useAction(
    (api) =>
      base
        ? api.updateMemory(storeId, base.id, {
            // Left out unless it was edited, so that someone else's move is not undone.
            path: values.path === base.path ? null : values.path,
            content: values.content,
            precondition: { type: 'content_sha256', content_sha256: base.content_sha256 },
          })
        : api.createMemory(storeId, values),
    { refresh: MEMORY_READS, done: 'The memory is saved.', inline: true, onSuccess: onSaved },
  );
  const behind = save.isPending || base?.content_sha256 === latest?.content_sha256 ? null : latest;
  const refusal = refusalOf(behind ? null : save.error, ['path', 'content']);
  const field = binder(values, change, refusal);
  const goOn = (): void => {
    save.reset();
    setBase(latest);
  };
  return (
    <Form
      action={save}
      refusal={refusal}
      submit="Save memory"
      disabled={Boolean(behind)}
      onSubmit={() => save.mutate(undefined, { onError: onRefused })}
      onCancel={onCancel}
    >
      <TextInput
        label="Path"
        description="Such as /projects/shop/deploy.md"
        required
        withAsterisk={false}
        autoComplete="off"
        spellCheck={false}
        styles={MONOSPACE}
        data-autofocus
        {...field('path')}
      />
      <Textarea label="Content" autosize minRows={8} maxRows={24} styles={MONOSPACE} {...field('content')} />
      {behind && (
        <Card role="alert" bd="1px solid var(--attention)">
          <Stack gap="sm" align="stretch">
            <Text fw={550}>This was changed while you were editing. Copy what you want to keep:</Text>
            <MemoryChanges before={base?.content} after={behind.content} />
            <Button variant="default" w="fit-content" onClick={goOn}>
              Go on with my text
            </Button>
          </Stack>
        </Card>
      )}
    </Form>
  );
}
