import { Group, NativeSelect, TextInput } from '@mantine/core';
import { PROVIDER_TYPES, ProviderType, type Api, type Provider } from '#protocol';
import { bindFields, Form, fieldErrorsOf } from '../../../forms/form.tsx';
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

/** A change to providers can also move the default agent to another model, and the policy's warnings. */
export const PROVIDER_READS: (keyof Api)[] = ['listProviders', 'listModels', 'listAgents', 'getAgent', 'getPolicy'];

interface ProviderFormProps {
  provider: Provider | undefined;
  onSaved: (provider: Provider) => void;
  onCancel: () => void;
}

const valuesOf = (provider: Provider | undefined) => ({
  name: provider?.name ?? '',
  type: provider?.type ?? 'anthropic',
  base_url: provider?.base_url ?? '',
  secrets: blankSecrets(provider),
  models: provider?.models.map(rowOf) ?? [],
});

export function ProviderForm({ provider, onSaved, onCancel }: ProviderFormProps) {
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
  const errors = fieldErrorsOf(save.error, ['name', 'base_url', ...secretPaths(type), ...pathsOf(models)]);
  const field = bindFields<'name' | 'base_url'>(values, change, errors);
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
          // The refusal names models by their place.
          if (rows.length < models.length && save.error) save.reset();
          change('models', rows);
        }}
      />
    </Form>
  );
}
