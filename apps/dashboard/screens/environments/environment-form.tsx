import { Radio, Stack, Textarea, TextInput } from '@mantine/core';
import type { Environment } from '#protocol';
import { useAction } from '../../data/queries.ts';
import { binder, Form, MONOSPACE, refusalOf, useValues } from '../settings/parts/form.tsx';

const HOSTS = 'config.networking.allowed_hosts';

export function EnvironmentForm({ environment, onDone }: { environment?: Environment; onDone: () => void }) {
  const before = environment?.config.networking;
  const [values, change] = useValues<Record<'name' | 'description' | 'type' | typeof HOSTS, string>>({
    name: environment?.name ?? '',
    description: environment?.description ?? '',
    type: before?.type ?? 'limited',
    [HOSTS]: before?.type === 'limited' ? before.allowed_hosts.join('\n') : '',
  });
  const save = useAction(
    (api) => {
      const networking =
        values.type === 'limited'
          ? { type: 'limited' as const, allowed_hosts: values[HOSTS].match(/[^\s,]+/g) ?? [] }
          : { type: 'unrestricted' as const };
      const body = {
        name: values.name,
        description: values.description || null,
        config: { type: 'cloud' as const, networking },
      };
      return environment ? api.updateEnvironment(environment.id, body) : api.createEnvironment(body);
    },
    { refresh: ['listEnvironments'], done: 'The environment is saved.', inline: true, onSuccess: onDone },
  );
  const refusal = refusalOf(save.error, ['name', 'description', HOSTS]);
  const field = binder(values, change, refusal);
  return (
    <Form action={save} refusal={refusal} submit="Save environment" onSubmit={save.mutate} onCancel={onDone}>
      <TextInput label="Name" required withAsterisk={false} autoComplete="off" data-autofocus {...field('name')} />
      <TextInput label="Description" placeholder="Optional" {...field('description')} />
      <Radio.Group
        label="WebSocket monitors may connect to"
        description="Commands have no network, whichever you choose."
        value={values.type}
        onChange={(type) => change('type', type)}
      >
        <Stack gap="xs" mt="xs">
          <Radio value="limited" label="Only the hosts that I list" />
          <Radio value="unrestricted" label="Any public host" />
        </Stack>
      </Radio.Group>
      {values.type === 'limited' && (
        <Textarea
          label="Allowed hosts"
          description="One a line, with no scheme or path. A port is optional."
          placeholder={'events.example.com\n*.example.org:8443'}
          styles={MONOSPACE}
          autosize
          minRows={3}
          maxRows={12}
          spellCheck={false}
          {...field(HOSTS)}
        />
      )}
    </Form>
  );
}
