import { Button, NativeSelect, PasswordInput, Stack, Switch, Text, TextInput } from '@mantine/core';
import { useState } from 'react';
import { Role, type CreateOidcConnection, type OidcConnection } from '#protocol';
import { ErrorNotice } from '../../components/error-notice.tsx';
import { useAction } from '../../data/queries.ts';
import { useTenant } from '../../data/tenant.ts';
import { useSubmit } from '../../sign-in/doorway.tsx';
import { Fact } from './fact.tsx';

const REQUIRED = { required: true, withAsterisk: false, autoComplete: 'off' };

interface ConnectionFormProps {
  connection: OidcConnection | undefined;
  redirectUri: string;
  onDone: () => void;
}

export function ConnectionForm({ connection, redirectUri, onDone }: ConnectionFormProps) {
  const forInstallation = useTenant().tenant.id === 'operator';
  const [autoJoin, setAutoJoin] = useState(Boolean(connection?.auto_join));
  const save = useAction(
    (api, { issuer, client_secret, ...fields }: CreateOidcConnection) =>
      connection
        ? api.updateOidcConnection(connection.id, { ...fields, client_secret: client_secret || undefined })
        : api.createOidcConnection({ ...fields, issuer, client_secret }),
    { refresh: ['listOidcConnections'], done: 'Saved.', inline: true, onSuccess: onDone },
  );
  const { onSubmit, busy, error } = useSubmit(async (field) => {
    await save.mutateAsync({
      name: field('name'),
      issuer: field('issuer'),
      client_id: field('client_id'),
      client_secret: field('client_secret'),
      auto_join: autoJoin
        ? { domains: field('domains').match(/[^\s,@]+/g) ?? [], role: Role.parse(field('role')) }
        : null,
    });
  });
  return (
    <Stack component="form" onSubmit={onSubmit}>
      <Text size="sm" c="dimmed">
        Register a web application with your identity provider, and give it this address.
      </Text>
      <Fact label="Redirect URI" value={redirectUri} />
      <TextInput
        name="name"
        label="Name"
        description="Shown on the sign-in page's button."
        defaultValue={connection?.name}
        {...REQUIRED}
        data-autofocus
      />
      <TextInput
        name="issuer"
        label="Issuer"
        placeholder="https://login.example.com"
        description={connection && 'To use another, disconnect this one.'}
        defaultValue={connection?.issuer}
        readOnly={Boolean(connection)}
        variant={connection ? 'filled' : 'default'}
        {...REQUIRED}
      />
      <TextInput name="client_id" label="Client ID" defaultValue={connection?.client_id} {...REQUIRED} />
      <PasswordInput
        name="client_secret"
        label="Client secret"
        description={connection && 'Leave it empty to keep the stored one.'}
        {...REQUIRED}
        required={!connection}
        autoComplete="new-password"
      />
      {!forInstallation && (
        <Switch
          label="Let people join without an invitation"
          checked={autoJoin}
          onChange={(event) => setAutoJoin(event.currentTarget.checked)}
        />
      )}
      {autoJoin && (
        <>
          <TextInput
            name="domains"
            label="Email domains"
            description="Anyone with a verified email there can join, also after you have removed them."
            placeholder="example.com, example.org"
            defaultValue={connection?.auto_join?.domains.join(', ')}
            {...REQUIRED}
          />
          <NativeSelect name="role" label="Their role" data={Role.options} defaultValue={connection?.auto_join?.role} />
        </>
      )}
      <ErrorNotice error={error} />
      <Button type="submit" loading={busy}>
        {connection ? 'Save' : 'Connect'}
      </Button>
    </Stack>
  );
}
