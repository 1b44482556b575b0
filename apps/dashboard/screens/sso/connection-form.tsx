import { NativeSelect, PasswordInput, Switch, TextInput } from '@mantine/core';
import { Role, type OidcConnection } from '#protocol';
import { Hint } from '../../components/controls.tsx';
import { useTenant } from '../../data/tenant.ts';
import { bindFields, Form } from '../../forms/form.tsx';
import { useEdit } from '../../forms/use-edit.ts';
import { CopyableValue } from './copyable-value.tsx';

const REQUIRED = { required: true, autoComplete: 'off' };

interface ConnectionFormProps {
  connection: OidcConnection | undefined;
  redirectUri: string;
  onDone: () => void;
}

const valuesOf = (connection: OidcConnection | undefined) => ({
  name: connection?.name ?? '',
  issuer: connection?.issuer ?? '',
  client_id: connection?.client_id ?? '',
  client_secret: '',
  autoJoin: Boolean(connection?.auto_join),
  'auto_join.domains': connection?.auto_join?.domains.join(', ') ?? '',
  role: connection?.auto_join?.role ?? Role.options[0],
});

const FIELDS = ['name', 'issuer', 'client_id', 'client_secret', 'auto_join.domains'] as const;

export function ConnectionForm({ connection, redirectUri, onDone }: ConnectionFormProps) {
  const forInstallation = useTenant().tenant.id === 'operator';
  const [values, change, save] = useEdit({
    saved: connection,
    shown: ['name', 'client_id', 'auto_join'],
    valuesOf,
    bodyOf: ({ name, client_id, client_secret, autoJoin, 'auto_join.domains': domains, role }) => ({
      name,
      client_id,
      client_secret,
      auto_join: autoJoin ? { domains: domains.match(/[^\s,@]+/g) ?? [], role: Role.parse(role) } : null,
    }),
    lists: ['auto_join.domains'],
    create: (api, body, { issuer }) => api.createOidcConnection({ ...body, issuer }),
    update: (api, id, patch) => api.updateOidcConnection(id, patch),
    refresh: ['listOidcConnections'],
    done: 'Saved.',
    onSuccess: onDone,
  });
  const { errors, field } = bindFields(values, change, save.error, FIELDS);
  return (
    <Form action={save} errors={errors} submit={connection ? 'Save' : 'Connect'} onCancel={onDone}>
      <Hint>Register a web application with your identity provider, and give it this address.</Hint>
      <CopyableValue label="Redirect URI" value={redirectUri} />
      <TextInput
        {...field('name')}
        label="Name"
        description="Shown on the sign-in page's button."
        {...REQUIRED}
        data-autofocus
      />
      <TextInput
        {...field('issuer')}
        label="Issuer"
        placeholder="https://login.example.com"
        description={connection && 'To use another, disconnect this one.'}
        readOnly={Boolean(connection)}
        variant={connection ? 'filled' : 'default'}
        {...REQUIRED}
      />
      <TextInput {...field('client_id')} label="Client ID" {...REQUIRED} />
      <PasswordInput
        {...field('client_secret')}
        label="Client secret"
        description={connection && 'Leave it empty to keep the stored one.'}
        {...REQUIRED}
        required={!connection}
        autoComplete="new-password"
      />
      {!forInstallation && (
        <Switch
          label="Let people join without an invitation"
          checked={values.autoJoin}
          onChange={(event) => change('autoJoin', event.currentTarget.checked)}
        />
      )}
      {values.autoJoin && (
        <>
          <TextInput
            {...field('auto_join.domains')}
            label="Email domains"
            description="Anyone with a verified email there can join, also after you have removed them."
            placeholder="example.com, example.org"
            {...REQUIRED}
          />
          <NativeSelect
            label="Their role"
            data={Role.options}
            value={values.role}
            onChange={(event) => change('role', Role.parse(event.currentTarget.value))}
          />
        </>
      )}
    </Form>
  );
}
