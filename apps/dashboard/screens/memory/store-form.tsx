import { Badge, Textarea, TextInput } from '@mantine/core';
import type { MemoryStore } from '#protocol';
import { useAction } from '../../data/queries.ts';
import { binder, Form, refusalOf, useValues } from '../../editing/form.tsx';

export function StoreBadges({ store }: { store: MemoryStore }) {
  return (
    <>
      {store.paddock.agent_id && <Badge color="blue">An agent's own</Badge>}
      {store.archived_at && <Badge color="gray">Archived</Badge>}
    </>
  );
}

interface StoreFormProps {
  store?: MemoryStore;
  onSaved: (store: MemoryStore) => void;
  onCancel: () => void;
}

export function StoreForm({ store, onSaved, onCancel }: StoreFormProps) {
  const [values, change] = useValues({ name: store?.name ?? '', description: store?.description ?? '' });
  const save = useAction((api) => (store ? api.updateMemoryStore(store.id, values) : api.createMemoryStore(values)), {
    refresh: ['listMemoryStores', 'getMemoryStore'],
    inline: true,
    onSuccess: onSaved,
  });
  const refusal = refusalOf(save.error, ['name', 'description']);
  const field = binder(values, change, refusal);
  return (
    <Form action={save} refusal={refusal} submit="Save store" onSubmit={save.mutate} onCancel={onCancel}>
      <TextInput label="Name" required withAsterisk={false} autoComplete="off" data-autofocus {...field('name')} />
      <Textarea
        label="Description"
        description="Agents read this when the store is attached to their session."
        placeholder="Optional"
        autosize
        minRows={2}
        {...field('description')}
      />
    </Form>
  );
}
