import { Checkbox, Group, NativeSelect, Radio, Textarea, TextInput } from '@mantine/core';
import type { ChangeEvent } from 'react';
import type { VaultCredential } from '#protocol';
import { Hint, MONOSPACE } from '../../components/controls.tsx';
import { bindFields, Form, VERBATIM } from '../../forms/form.tsx';
import { useEdit } from '../../forms/use-edit.ts';
import { authPatchOf, fieldsOf, KINDS, newAuthOf, type CredentialFields } from './credential-fields.ts';

const SECRETS = { environment_variable: 'secret_value', static_bearer: 'token', mcp_oauth: 'access_token' };

const CLIENT_AUTHS = [
  { value: 'none', label: 'With no secret' },
  { value: 'client_secret_basic', label: 'With a secret, in a header' },
  { value: 'client_secret_post', label: 'With a secret, in the body' },
];

/** The path in the request of each text field. */
const pathsOf = ({ type }: CredentialFields) => ({
  display_name: 'display_name',
  secret: `auth.${SECRETS[type]}`,
  secret_name: 'auth.secret_name',
  hosts: 'auth.networking.allowed_hosts',
  mcp_server_url: 'auth.mcp_server_url',
  token_endpoint: 'auth.refresh.token_endpoint',
  client_id: 'auth.refresh.client_id',
  refresh_token: 'auth.refresh.refresh_token',
  client_secret: 'auth.refresh.token_endpoint_auth',
});
type TextField = keyof ReturnType<typeof pathsOf>;

interface CredentialFormProps {
  vaultId: string;
  credential?: VaultCredential;
  onDone: () => void;
}

export function CredentialForm({ vaultId, credential, onDone }: CredentialFormProps) {
  const [values, change, save] = useEdit({
    saved: credential,
    shown: ['display_name', 'auth', 'updated_at'],
    valuesOf: fieldsOf,
    bodyOf: (fields) => ({ display_name: fields.display_name.trim() || null, auth: authPatchOf(fields) }),
    nested: ['auth', 'auth.injection_location'],
    lists: ['hosts'],
    create: (api, { display_name }, fields) => api.createCredential(vaultId, { display_name, auth: newAuthOf(fields) }),
    update: (api, id, patch) => api.updateCredential(vaultId, id, patch),
    refresh: ['listCredentials'],
    done: 'The credential is saved.',
    onSuccess: onDone,
  });
  const paths = pathsOf(values);
  const { errors, field: bind } = bindFields<TextField>(values, change, save.error, [], Object.values(paths));
  const field = (name: TextField) => ({ ...VERBATIM, ...bind(name), error: errors.at[paths[name]] });
  const fixed = (name: TextField) => ({
    ...field(name),
    required: true,
    disabled: Boolean(credential),
  });
  const secret = (name: TextField) => ({
    ...field(name),
    type: 'password',
    // A browser would otherwise offer the member's own password.
    autoComplete: 'new-password',
    required: !credential,
    placeholder: credential && 'Leave it empty to keep the stored one',
  });
  const flag = (name: 'anyHost' | 'header' | 'body' | 'renews') => ({
    checked: values[name],
    onChange: (event: ChangeEvent<HTMLInputElement>) => change(name, event.currentTarget.checked),
  });

  const variable = (
    <>
      <TextInput
        label="Variable name"
        placeholder="GITHUB_TOKEN"
        styles={MONOSPACE}
        data-autofocus
        {...fixed('secret_name')}
      />
      <TextInput label="Secret" {...secret('secret')} />
      {!values.anyHost && (
        <Textarea
          label="Hosts"
          description="One a line, with no scheme or port. The session's environment must allow them too. Adding one later needs the secret again."
          placeholder="api.github.com"
          styles={MONOSPACE}
          required
          autosize
          minRows={2}
          {...field('hosts')}
        />
      )}
      <Checkbox
        label="Send it to any host"
        description="The agent could then send it to a host that shows it back."
        {...flag('anyHost')}
      />
      <Group>
        <Checkbox label="Put it in headers" {...flag('header')} />
        <Checkbox label="Put it in bodies" {...flag('body')} />
      </Group>
    </>
  );
  const renewal = (
    <>
      <TextInput label="Token endpoint" placeholder="https://auth.example.com/token" {...fixed('token_endpoint')} />
      <TextInput label="Refresh token" {...secret('refresh_token')} />
      <Group align="flex-start" gap="xs">
        <TextInput label="Client ID" flex="1 1 12rem" {...fixed('client_id')} />
        <NativeSelect
          label="The client signs in"
          flex="1 1 12rem"
          data={CLIENT_AUTHS}
          disabled={Boolean(credential)}
          value={values.clientAuth}
          onChange={(event) => change('clientAuth', event.currentTarget.value as CredentialFields['clientAuth'])}
        />
      </Group>
      {values.clientAuth !== 'none' && <TextInput label="Client secret" {...secret('client_secret')} />}
    </>
  );
  const server = (
    <>
      <TextInput label="Server URL" placeholder="https://mcp.example.com/mcp" {...fixed('mcp_server_url')} />
      <TextInput label="Token" {...secret('secret')} />
      {values.type === 'mcp_oauth' && !credential && (
        <Checkbox label="Renew it with a refresh token" {...flag('renews')} />
      )}
      {values.type === 'mcp_oauth' && values.renews && renewal}
    </>
  );
  return (
    <Form action={save} errors={errors} submit="Save credential" onCancel={onDone}>
      {!credential && (
        <Radio.Group
          aria-label="Kind"
          value={values.type}
          onChange={(type) => change('type', type as CredentialFields['type'])}
        >
          <Group>
            {Object.entries(KINDS).map(([value, { label }]) => (
              <Radio key={value} value={value} label={label} />
            ))}
          </Group>
        </Radio.Group>
      )}
      <Hint>{KINDS[values.type].about}</Hint>
      {values.type === 'environment_variable' ? variable : server}
      <TextInput label="Note" placeholder="Optional, such as whose it is" {...field('display_name')} />
    </Form>
  );
}
