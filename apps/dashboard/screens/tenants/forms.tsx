import { Fieldset, SimpleGrid, Button, Checkbox, NativeSelect, Stack, Text, Textarea, TextInput } from '@mantine/core';
import type { ReactNode } from 'react';
import type { Client } from '#client';
import type { Quotas, SandboxQuota, Tenant } from '#protocol';
import { SecretOnce } from '../../components/copy.tsx';
import { ErrorNotice } from '../../components/error-notice.tsx';
import { spellOut } from '../../components/hidden-characters.ts';
import { useAction } from '../../data/queries.ts';
import { useSubmit } from '../../sign-in/doorway.tsx';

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

type Field = (name: string) => string;

interface FormProps<Reply> {
  submit: string;
  danger?: boolean;
  send: (api: Client, field: Field) => Promise<Reply>;
  /** What takes the form's place afterwards. Without it, success is the end. */
  result?: (reply: Reply) => ReactNode;
  onDone: () => void;
  children: ReactNode;
}

function Form<Reply>({ submit, danger, send, result, onDone, children }: FormProps<Reply>) {
  const action = useAction(send, { refresh: ['listTenants'], inline: true, onSuccess: result ? undefined : onDone });
  const { onSubmit, busy, error } = useSubmit(async (field) => {
    await action.mutateAsync(field);
  });
  if (result && action.isSuccess) {
    return (
      <Stack>
        {result(action.data)}
        <Button onClick={onDone}>Done</Button>
      </Stack>
    );
  }
  return (
    <Stack component="form" onSubmit={onSubmit}>
      {children}
      <ErrorNotice error={error} />
      <Button type="submit" color={danger ? 'red' : undefined} loading={busy}>
        {submit}
      </Button>
    </Stack>
  );
}

const FIRST_FIELD = { required: true, withAsterisk: false, autoComplete: 'off', 'data-autofocus': true };

const PRESETS = ['cautious', 'strict', 'open'];

export function CreateTenant({ onDone }: { onDone: () => void }) {
  return (
    <Form
      submit="Create"
      send={(api, field) =>
        api.createTenant({
          name: field('name'),
          admin_email: field('email'),
          policy: field('policy'),
          demo: Boolean(field('demo')),
        })
      }
      result={({ admin_key, admin_invitation }) => (
        <>
          {admin_invitation && <SecretOnce label="Invitation link for its admin" value={admin_invitation.url} />}
          <SecretOnce label="Admin API key" value={admin_key} />
        </>
      )}
      onDone={onDone}
    >
      <TextInput name="name" label="Name" {...FIRST_FIELD} />
      <TextInput
        name="email"
        type="email"
        label="First admin's email"
        description="You get a link to pass on. Paddock sends no email."
        required
        withAsterisk={false}
      />
      <NativeSelect name="policy" label="First policy" description="Its admins can change it." data={PRESETS} />
      <Checkbox name="demo" label="Give it the scripted demo model" />
    </Form>
  );
}

interface TenantFormProps {
  tenant: Tenant;
  onDone: () => void;
}

const SANDBOX_LIMITS = { memory_mb: 'Memory, in MB', disk_mb: 'Disk, in MB', processes: 'Processes', cpus: 'CPUs' };

function sandboxOf(field: Field): SandboxQuota | null {
  const given = Object.keys(SANDBOX_LIMITS).filter((name) => field(name));
  return given.length > 0 ? Object.fromEntries(given.map((name) => [name, Number(field(name))])) : null;
}

export function EditTenant({ tenant: { id, name, quotas }, onDone }: TenantFormProps) {
  return (
    <Form
      submit="Save"
      send={(api, field) =>
        api.updateTenant(id, {
          name: field('name'),
          quotas: {
            ...Object.fromEntries(COUNTS.map(({ name }) => [name, field(name) ? Number(field(name)) : null])),
            pool: field('pool').trim() || null,
            private_hosts: field('hosts').match(/[^\s,]+/g),
            sandbox: sandboxOf(field),
          },
        })
      }
      onDone={onDone}
    >
      <TextInput name="name" label="Name" defaultValue={name} {...FIRST_FIELD} />
      {COUNTS.map(({ name, label, placeholder = 'No limit' }) => (
        <TextInput
          key={name}
          name={name}
          type="number"
          min={1}
          label={label}
          placeholder={placeholder}
          defaultValue={quotas[name]}
        />
      ))}
      <TextInput
        name="pool"
        label="Pool"
        description="Only workers of this pool take its turns."
        placeholder="default"
        defaultValue={quotas.pool}
      />
      <Textarea
        name="hosts"
        label="Private hosts"
        description="Private addresses that it may reach: a host, host:port or CIDR range on each line."
        rows={3}
        defaultValue={quotas.private_hosts?.join('\n')}
      />
      <Fieldset legend="Each session's sandbox">
        <SimpleGrid cols={2} spacing="xs">
          {Object.entries(SANDBOX_LIMITS).map(([limit, label]) => (
            <TextInput
              key={limit}
              name={limit}
              type="number"
              step="any"
              label={label}
              placeholder="The worker's"
              defaultValue={quotas.sandbox?.[limit as keyof SandboxQuota]}
            />
          ))}
        </SimpleGrid>
      </Fieldset>
    </Form>
  );
}

export function InviteAdmin({ tenant, onDone }: TenantFormProps) {
  return (
    <Form
      submit="Get a link"
      send={(api, field) => api.inviteTenantAdmin(tenant.id, { email: field('email') })}
      result={({ url, member_id }) => (
        <SecretOnce label={member_id ? 'Password reset link' : 'Invitation link'} value={url} />
      )}
      onDone={onDone}
    >
      <TextInput
        name="email"
        type="email"
        label="Email"
        description="For someone who is already a member, the link resets their password."
        {...FIRST_FIELD}
      />
    </Form>
  );
}

export function DeleteTenant({ tenant, onDone }: TenantFormProps) {
  const name = spellOut(tenant.name);
  async function send(api: Client, field: Field) {
    if (field('name').trim() !== name) throw new Error(`That is not its name, so nothing was deleted. Type ${name}.`);
    return api.deleteTenant(tenant.id);
  }
  return (
    <Form submit="Delete for good" danger send={send} onDone={onDone}>
      <Text>This deletes its sessions, files, members, keys and audit trail. It cannot be undone.</Text>
      <TextInput name="name" label="Type its name to confirm" {...FIRST_FIELD} />
    </Form>
  );
}
