import { Checkbox, Radio, Stack, Textarea, TextInput } from '@mantine/core';
import type { Environment } from '#protocol';
import { MONOSPACE } from '../../components/controls.tsx';
import { entriesIn } from '../../editing/merge-values.ts';
import { bindFields, Form } from '../../forms/form.tsx';
import { useEdit } from '../../forms/use-edit.ts';

const HOSTS = 'config.networking.allowed_hosts';
const IMAGE = 'paddock.image';
const VARIABLES = 'paddock.variables';

/** A value that one line cannot show as it is appears as a JSON string. */
const variableLine = ([name, value]: [string, string]): string =>
  `${name}=${/^"|[\r\n]/.test(value) ? JSON.stringify(value) : value}`;

function variableIn(line: string): [string, string] {
  const [name = '', value = ''] = line.split(/=(.*)/s);
  const isQuoted = /^"([^"\\\p{Cc}]|\\["\\/bfnrt]|\\u[\da-f]{4})*"$/u.test(value);
  return [name.trim(), isQuoted ? (JSON.parse(value) as string) : value];
}

function valuesOf(environment: Environment | undefined) {
  const before = environment?.config.networking;
  const limited = before?.type === 'limited' ? before : undefined;
  return {
    name: environment?.name ?? '',
    description: environment?.description ?? '',
    limited: before?.type !== 'unrestricted',
    [HOSTS]: limited?.allowed_hosts.join('\n') ?? '',
    registries: limited?.allow_package_managers ?? true,
    servers: limited?.allow_mcp_servers ?? false,
    [IMAGE]: environment?.paddock.image ?? '',
    [VARIABLES]: Object.entries(environment?.paddock.variables ?? {})
      .map(variableLine)
      .join('\n'),
  };
}

function bodyOf(values: ReturnType<typeof valuesOf>) {
  const networking = values.limited
    ? {
        type: 'limited' as const,
        allowed_hosts: entriesIn(values[HOSTS]),
        allow_package_managers: values.registries,
        allow_mcp_servers: values.servers,
      }
    : { type: 'unrestricted' as const };
  const lines = values[VARIABLES].split('\n').filter((line) => line.trim());
  return {
    name: values.name,
    description: values.description || null,
    config: { type: 'cloud' as const, networking },
    paddock: { image: values[IMAGE].trim() || null, variables: Object.fromEntries(lines.map(variableIn)) },
  };
}

export function EnvironmentForm({ environment, onDone }: { environment?: Environment; onDone: () => void }) {
  const [values, change, save] = useEdit({
    saved: environment,
    shown: ['name', 'description', 'config', 'paddock'],
    valuesOf,
    bodyOf,
    nested: ['config', 'config.networking', 'paddock'],
    lists: [HOSTS],
    create: (api, body) => api.createEnvironment(body),
    update: (api, id, patch) => api.updateEnvironment(id, patch),
    refresh: ['listEnvironments'],
    done: 'The environment is saved.',
    onSuccess: onDone,
  });
  const { errors, field } = bindFields(values, change, save.error, ['name', 'description', HOSTS, IMAGE, VARIABLES]);
  return (
    <Form action={save} errors={errors} submit="Save environment" onCancel={onDone}>
      <TextInput label="Name" required autoComplete="off" data-autofocus {...field('name')} />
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
      <TextInput
        label="Image"
        description="The container image that new sessions run on. Leave it empty for the runner's own system."
        placeholder="node:22"
        styles={MONOSPACE}
        autoComplete="off"
        spellCheck={false}
        {...field(IMAGE)}
      />
      <Textarea
        label="Variables"
        description="NAME=value, one a line, for every command. Keep secrets in a vault instead."
        placeholder="CI=1"
        styles={MONOSPACE}
        autosize
        minRows={2}
        maxRows={12}
        spellCheck={false}
        {...field(VARIABLES)}
      />
    </Form>
  );
}
