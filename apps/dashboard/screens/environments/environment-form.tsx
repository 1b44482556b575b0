import { Checkbox, Radio, Stack, Textarea, TextInput } from '@mantine/core';
import type { Environment } from '#protocol';
import { useAction } from '../../data/queries.ts';
import { binder, Form, MONOSPACE, refusalOf, useValues } from '../../editing/form.tsx';

const HOSTS = 'config.networking.allowed_hosts';

export function EnvironmentForm({ environment, onDone }: { environment?: Environment; onDone: () => void }) {
  const before = environment?.config.networking;
  const limited = before?.type === 'limited' ? before : undefined;
  const [values, change] = useValues({
    name: environment?.name ?? '',
    description: environment?.description ?? '',
    limited: before?.type !== 'unrestricted',
    [HOSTS]: limited?.allowed_hosts.join('\n') ?? '',
    registries: limited?.allow_package_managers ?? true,
    servers: limited?.allow_mcp_servers ?? false,
  });
  const save = useAction(
    (api) => {
      const networking = values.limited
        ? {
            type: 'limited' as const,
            allowed_hosts: values[HOSTS].match(/[^\s,]+/g) ?? [],
            allow_package_managers: values.registries,
            allow_mcp_servers: values.servers,
          }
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
  const field = binder<'name' | 'description' | typeof HOSTS>(values, change, refusal);
  return (
    <Form action={save} refusal={refusal} submit="Save environment" onSubmit={save.mutate} onCancel={onDone}>
      <TextInput label="Name" required withAsterisk={false} autoComplete="off" data-autofocus {...field('name')} />
      <TextInput label="Description" placeholder="Optional" {...field('description')} />
      <Radio.Group
        label="Sessions may reach"
        description="For commands, web_fetch, monitors and MCP. The policy can rule out more."
        value={values.limited ? 'limited' : 'unrestricted'}
        onChange={(type) => change('limited', type === 'limited')}
      >
        <Stack gap="xs" mt="xs">
          <Radio value="unrestricted" label="Any public host" />
          <Radio value="limited" label="Only the hosts that I choose" />
        </Stack>
      </Radio.Group>
      {values.limited && (
        <>
          <Checkbox
            label="Package registries"
            description="npm, PyPI and the like."
            checked={values.registries}
            onChange={(event) => change('registries', event.currentTarget.checked)}
          />
          <Checkbox
            label="The agent's MCP servers"
            checked={values.servers}
            onChange={(event) => change('servers', event.currentTarget.checked)}
          />
          <Textarea
            label="Allowed hosts"
            description="One a line, with no scheme or path. A port is optional."
            placeholder={'api.example.com\n*.example.org:8443'}
            styles={MONOSPACE}
            autosize
            minRows={3}
            maxRows={12}
            spellCheck={false}
            {...field(HOSTS)}
          />
        </>
      )}
    </Form>
  );
}
