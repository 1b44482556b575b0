import { Group, NativeSelect, TextInput } from '@mantine/core';
import { PROVIDER_TYPES, ProviderType, type Api, type Provider } from '#protocol';
import { bindFields, Form, type FormCallbacks } from '../../../forms/form.tsx';
import { useEdit } from '../../../forms/use-edit.ts';
import { ModelFields, modelOf, pathsOf, rowOf } from './model-fields.tsx';
import {
  blankSecrets,
  ExtraFields,
  replacing,
  secretPaths,
  secretsOf,
  SignInFields,
  type SecretFields,
} from './provider-secrets.tsx';

/** The reads that a change to providers makes stale. It can change the default agent's model and the policy's warnings. */
export const PROVIDER_READS: (keyof Api)[] = ['listProviders', 'listModels', 'listAgents', 'getAgent', 'getPolicy'];

const valuesOf = (provider: Provider | undefined) => ({
  name: provider?.name ?? '',
  type: provider?.type ?? 'anthropic',
  base_url: provider?.base_url ?? '',
  secrets: blankSecrets(provider),
  models: provider?.models.map(rowOf) ?? [],
});

export function ProviderForm({ provider, onSaved, onCancel }: FormCallbacks<Provider> & { provider?: Provider }) {
  const [values, change, save] = useEdit({
    saved: provider,
    shown: [
      'base_url',
      'has_api_key',
      'credentials_type',
      'extra_header_names',
      'extra_body_names',
      'models',
      'updated_at',
    ],
    valuesOf,
    bodyOf: ({ type, base_url, secrets, models }) => ({
      base_url: base_url.trim() || null,
      ...secretsOf(secrets, type),
      models: models.map(modelOf),
    }),
    create: (api, body, { name, type }) => api.createProvider({ name, type, ...body }),
    update: (api, id, { extra_headers: typed, ...patch }, { secrets: { dropExtras } }) =>
      api.updateProvider(id, {
        ...patch,
        extra_headers: typed && dropExtras ? replacing(provider?.extra_header_names ?? [], typed) : typed,
      }),
    refresh: PROVIDER_READS,
    done: 'The provider is saved.',
    onSuccess: onSaved,
  });
  const { name, type, secrets, models } = values;
  const { url, needsUrl } = PROVIDER_TYPES[type];
  const otherPaths = [...secretPaths(type), ...pathsOf(models)];
  const { errors, field } = bindFields(values, change, save.error, ['name', 'base_url'], otherPaths);
  const secretFields = { type, provider, secrets, errors, onChange: (next: SecretFields) => change('secrets', next) };
  return (
    <Form action={save} errors={errors} submit={provider ? 'Save provider' : 'Add and test'} onCancel={onCancel}>
      {!provider && (
        <Group grow align="flex-start">
          <NativeSelect
            label="Type"
            data={Object.entries(PROVIDER_TYPES).map(([value, { label }]) => ({ value, label }))}
            value={type}
            onChange={(event) => change('type', ProviderType.parse(event.currentTarget.value))}
            data-autofocus
          />
          <TextInput
            label="Name"
            description={`Agents name a model as ${name || 'name'}/id.`}
            inputWrapperOrder={['label', 'input', 'error', 'description']}
            required
            autoComplete="off"
            {...field('name')}
          />
        </Group>
      )}
      <TextInput
        label="Base URL"
        placeholder={needsUrl ? url : `Optional: ${url}`}
        inputMode="url"
        autoComplete="off"
        {...field('base_url')}
      />
      <SignInFields {...secretFields} />
      <ExtraFields {...secretFields} />
      <ModelFields
        rows={models}
        errors={errors}
        onChange={(rows) => {
          // Errors name models by their index, so removing a model makes them wrong.
          if (rows.length < models.length && save.error) save.reset();
          change('models', rows);
        }}
      />
    </Form>
  );
}
