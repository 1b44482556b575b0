import { TextInput } from '@mantine/core';
import type { Vault } from '#protocol';
import { bindFields, Form, type FormCallbacks } from '../../forms/form.tsx';
import { useEdit } from '../../forms/use-edit.ts';

export function VaultForm({ vault, onSaved, onCancel }: FormCallbacks<Vault> & { vault?: Vault }) {
  const [values, change, save] = useEdit({
    saved: vault,
    shown: ['display_name'],
    valuesOf: (saved) => ({ display_name: saved?.display_name ?? '' }),
    bodyOf: (body) => body,
    create: (api, body) => api.createVault(body),
    update: (api, id, patch) => api.updateVault(id, patch),
    refresh: ['listVaults', 'getVault'],
    onSuccess: onSaved,
  });
  const { errors, field } = bindFields(values, change, save.error, ['display_name']);
  return (
    <Form action={save} errors={errors} submit="Save vault" onCancel={onCancel}>
      <TextInput label="Name" required autoComplete="off" data-autofocus {...field('display_name')} />
    </Form>
  );
}
