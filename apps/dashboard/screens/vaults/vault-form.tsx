import { TextInput } from '@mantine/core';
import type { Vault } from '#protocol';
import { useAction } from '../../data/queries.ts';
import { binder, Form, refusalOf, useValues } from '../../editing/form.tsx';

interface VaultFormProps {
  vault?: Vault;
  onSaved: (vault: Vault) => void;
  onCancel: () => void;
}

export function VaultForm({ vault, onSaved, onCancel }: VaultFormProps) {
  const [values, change] = useValues({ display_name: vault?.display_name ?? '' });
  const save = useAction((api) => (vault ? api.updateVault(vault.id, values) : api.createVault(values)), {
    refresh: ['listVaults', 'getVault'],
    inline: true,
    onSuccess: onSaved,
  });
  const refusal = refusalOf(save.error, ['display_name']);
  const field = binder(values, change, refusal);
  return (
    <Form action={save} refusal={refusal} submit="Save vault" onSubmit={save.mutate} onCancel={onCancel}>
      <TextInput
        label="Name"
        required
        withAsterisk={false}
        autoComplete="off"
        data-autofocus
        {...field('display_name')}
      />
    </Form>
  );
}
