import { Checkbox, TextInput } from '@mantine/core';
import type { CreateDevice, NewDevice } from '#protocol';
import { useAction } from '../../data/queries.ts';
import { bindFields, Form, useValues, type FormCallbacks } from '../../forms/form.tsx';

export function DeviceForm({ onSaved, onCancel }: FormCallbacks<NewDevice>) {
  const [values, change] = useValues<CreateDevice>({ name: '', shared: false });
  const add = useAction((api) => api.createDevice({ ...values, name: values.name.trim() }), {
    refresh: ['listDevices'],
    inline: true,
    onSuccess: onSaved,
  });
  const { errors, field } = bindFields(values, change, add.error, ['name']);
  return (
    <Form action={add} errors={errors} submit="Add and get the command" onCancel={onCancel}>
      <TextInput
        label="Name"
        description="In lower case, without spaces. Agents and the policy know it by this."
        placeholder="laptop"
        required
        autoComplete="off"
        autoCapitalize="none"
        data-autofocus
        {...field('name')}
      />
      <Checkbox
        label="Share it"
        description="Everyone's sessions may ask to use it, and not only yours."
        checked={values.shared}
        onChange={(event) => change('shared', event.currentTarget.checked)}
      />
    </Form>
  );
}
