import { Textarea, TextInput } from '@mantine/core';
import type { Api, Memory } from '#protocol';
import { MONOSPACE } from '../../components/controls.tsx';
import { bindFields, Form, type FormCallbacks } from '../../forms/form.tsx';
import { useEdit } from '../../forms/use-edit.ts';

/** The replies that a change to a memory makes stale. */
export const MEMORY_READS: (keyof Api)[] = [
  'getMemory',
  'listMemories',
  'searchMemories',
  'listMemoryVersions',
  'listMemoryStores',
];

interface MemoryFormProps extends FormCallbacks<Memory> {
  storeId: string;
  initial: { path: string; content: string };
  /** The memory that is being edited, as it was last read. */
  latest?: Memory;
}

export function MemoryForm({ storeId, initial, latest, onSaved, onCancel }: MemoryFormProps) {
  const [values, change, save] = useEdit({
    saved: latest,
    shown: ['path', 'content'],
    valuesOf: (saved) => ({ path: saved?.path ?? '', content: saved?.content ?? '' }),
    draft: initial,
    bodyOf: (body) => body,
    create: (api, body) => api.createMemory(storeId, body),
    update: (api, id, patch) => api.updateMemory(storeId, id, patch),
    refresh: MEMORY_READS,
    done: 'The memory is saved.',
    onSuccess: onSaved,
  });
  const { errors, field } = bindFields(values, change, save.error, ['path', 'content']);
  return (
    <Form action={save} errors={errors} submit="Save memory" onCancel={onCancel}>
      <TextInput
        label="Path"
        description="Such as /projects/shop/deploy.md"
        required
        autoComplete="off"
        spellCheck={false}
        styles={MONOSPACE}
        data-autofocus
        {...field('path')}
      />
      <Textarea label="Content" autosize minRows={8} maxRows={24} styles={MONOSPACE} {...field('content')} />
    </Form>
  );
}
