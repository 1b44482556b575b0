import { Fieldset, SimpleGrid, Textarea, TextInput } from '@mantine/core';
import type { Quotas, Tenant } from '#protocol';
import { binder, Form, refusalOf } from '../../editing/form.tsx';
import { entriesIn } from '../../editing/merge-values.ts';
import { useEdit } from '../../editing/use-edit.ts';

const COUNTS: {
  name: Exclude<keyof Quotas, 'pool' | 'private_hosts' | 'sandbox'>;
  label: string;
  placeholder?: string;
}[] = [
  { name: 'max_concurrent_turns', label: 'Turns at once' },
  { name: 'requests_per_minute', label: 'Requests a minute' },
  { name: 'max_connections', label: 'Open sockets and streams' },
  { name: 'storage_mb', label: 'Files and skills, in MB', placeholder: "The installation's limit" },
];

const SANDBOX_LIMITS = [
  { name: 'memory_mb', label: 'Memory, in MB' },
  { name: 'disk_mb', label: 'Disk, in MB' },
  { name: 'processes', label: 'Processes' },
  { name: 'cpus', label: 'CPUs' },
] as const;

const HOSTS = 'quotas.private_hosts';

/** What is typed, by where the request has it. */
type Values = Record<string, string>;

const valuesOf = ({ name, quotas }: Tenant): Values => ({
  name,
  ...Object.fromEntries(COUNTS.map(({ name }) => [`quotas.${name}`, String(quotas[name] ?? '')])),
  'quotas.pool': quotas.pool ?? '',
  [HOSTS]: quotas.private_hosts?.join('\n') ?? '',
  ...Object.fromEntries(
    SANDBOX_LIMITS.map(({ name }) => [`quotas.sandbox.${name}`, String(quotas.sandbox?.[name] ?? '')]),
  ),
});

function bodyOf(values: Values) {
  const numbers = (path: string, fields: readonly { name: string }[]) =>
    Object.fromEntries(fields.map(({ name }) => [name, values[path + name] ? Number(values[path + name]) : null]));
  const hosts = entriesIn(values[HOSTS] ?? '');
  return {
    name: values.name,
    quotas: {
      ...numbers('quotas.', COUNTS),
      pool: values['quotas.pool']?.trim() || null,
      private_hosts: hosts.length > 0 ? hosts : null,
      sandbox: numbers('quotas.sandbox.', SANDBOX_LIMITS),
    },
  };
}

export function EditTenant({ tenant, onDone }: { tenant: Tenant; onDone: () => void }) {
  const [values, change, save] = useEdit({
    saved: tenant,
    shown: ['name', 'quotas'],
    valuesOf,
    bodyOf,
    nested: ['quotas', 'quotas.sandbox'],
    lists: [HOSTS],
    update: (api, id, patch) => api.updateTenant(id, patch),
    refresh: ['listTenants'],
    onSuccess: onDone,
  });
  const refusal = refusalOf(save.error, Object.keys(values));
  const field = binder(values, change, refusal);
  return (
    <Form action={save} refusal={refusal} submit="Save" onSubmit={save.mutate} onCancel={onDone}>
      <TextInput label="Name" required withAsterisk={false} autoComplete="off" data-autofocus {...field('name')} />
      {COUNTS.map(({ name, label, placeholder = 'No limit' }) => (
        <TextInput
          key={name}
          type="number"
          min={1}
          label={label}
          placeholder={placeholder}
          {...field(`quotas.${name}`)}
        />
      ))}
      <TextInput
        label="Pool"
        description="Only workers of this pool take its turns."
        placeholder="default"
        {...field('quotas.pool')}
      />
      <Textarea
        label="Private hosts"
        description="Private addresses that it may reach: a host, host:port or CIDR range on each line."
        rows={3}
        {...field(HOSTS)}
      />
      <Fieldset legend="Each session's sandbox">
        <SimpleGrid cols={2} spacing="xs">
          {SANDBOX_LIMITS.map(({ name, label }) => (
            <TextInput
              key={name}
              type="number"
              step="any"
              label={label}
              placeholder="The worker's"
              {...field(`quotas.sandbox.${name}`)}
            />
          ))}
        </SimpleGrid>
      </Fieldset>
    </Form>
  );
}
