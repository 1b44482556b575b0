import { Checkbox, Group, NativeSelect, PasswordInput, TextInput } from '@mantine/core';
import { ProviderType, type Api, type Provider } from '#protocol';
import { useAction } from '../../data/queries.ts';
import { ModelFields, modelOf, pathsOf, rowOf } from './model-fields.tsx';
import { binder, Form, refusalOf, useValues } from '../../editing/form.tsx';

export const PROVIDER_TYPES: Record<ProviderType, string> = {
  anthropic: 'Anthropic',
  openai: 'OpenAI',
  google: 'Google',
  openai_compatible: 'OpenAI-compatible',
};

/** A change to providers can also move the default agent to another model, and the policy's warnings. */
export const SHOWS_PROVIDERS: (keyof Api)[] = ['listProviders', 'listModels', 'listAgents', 'getAgent', 'getPolicy'];

interface ProviderFormProps {
  provider: Provider | undefined;
  onSaved: (provider: Provider) => void;
  onCancel: () => void;
}

export function ProviderForm({ provider, onSaved, onCancel }: ProviderFormProps) {
  const [values, change] = useValues({
    name: provider?.name ?? '',
    type: provider?.type ?? 'anthropic',
    base_url: provider?.base_url ?? '',
    api_key: '',
    keyless: false,
    models: provider?.models.map(rowOf) ?? [],
  });
  const { name, type, keyless, models } = values;
  const save = useAction(
    (api) => {
      const body = {
        base_url: values.base_url.trim() || null,
        api_key: keyless ? null : values.api_key || undefined,
        models: models.map(modelOf),
      };
      return provider ? api.updateProvider(provider.id, body) : api.createProvider({ name, type, ...body });
    },
    { refresh: SHOWS_PROVIDERS, done: 'The provider is saved.', inline: true, onSuccess: onSaved },
  );
  const refusal = refusalOf(save.error, ['name', 'base_url', 'api_key', ...pathsOf(models)]);
  const field = binder<'name' | 'base_url' | 'api_key'>(values, change, refusal);
  return (
    <Form
      action={save}
      refusal={refusal}
      submit={provider ? 'Save provider' : 'Add and test'}
      onSubmit={save.mutate}
      onCancel={onCancel}
    >
      {!provider && (
        <Group grow align="flex-start">
          <NativeSelect
            label="Type"
            data={Object.entries(PROVIDER_TYPES).map(([value, label]) => ({ value, label }))}
            value={type}
            onChange={(event) => change('type', ProviderType.parse(event.currentTarget.value))}
            data-autofocus
          />
          <TextInput
            label="Name"
            description={`Agents name a model as ${name || 'name'}/id.`}
            inputWrapperOrder={['label', 'input', 'error', 'description']}
            required
            withAsterisk={false}
            autoComplete="off"
            {...field('name')}
          />
        </Group>
      )}
      <TextInput
        label="Base URL"
        placeholder={
          type === 'openai_compatible'
            ? 'https://llm.example.com/v1'
            : `Optional: ${PROVIDER_TYPES[type]}'s own by default`
        }
        inputMode="url"
        autoComplete="off"
        {...field('base_url')}
      />
      <PasswordInput
        label="API key"
        description="It is stored encrypted, and never shown again."
        placeholder={provider?.has_api_key && !keyless ? 'Leave it empty to keep the stored key' : undefined}
        autoComplete="new-password"
        disabled={keyless}
        aria-invalid={Boolean(refusal.at.api_key)}
        {...field('api_key')}
      />
      {provider?.has_api_key && (
        <Checkbox label="Remove the stored key" checked={keyless} onChange={() => change('keyless', !keyless)} />
      )}
      <ModelFields
        rows={models}
        refusal={refusal}
        onChange={(rows) => {
          // The refusal names models by their place.
          if (rows.length < models.length && save.isError) save.reset();
          change('models', rows);
        }}
      />
    </Form>
  );
}
