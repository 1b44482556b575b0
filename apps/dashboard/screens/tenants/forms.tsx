import { Button, Checkbox, NativeSelect, Stack, Text, TextInput } from '@mantine/core';
import type { ReactNode } from 'react';
import type { Client } from '#client';
import type { Tenant } from '#protocol';
import { SecretOnce } from '../../components/copy.tsx';
import { ErrorNotice } from '../../components/error-notice.tsx';
import { useAction } from '../../data/queries.ts';
import { useSubmit } from '../../sign-in/auth-layout.tsx';
import { escapeHidden } from '../../text/hidden-characters.ts';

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
  const name = escapeHidden(tenant.name);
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
