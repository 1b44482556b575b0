import { Button, Divider, Stack } from '@mantine/core';
import { useEffect, useState } from 'react';
import { useLocation, useSearchParams } from 'react-router';
import { OIDC_FAILURE_PARAMETER, OIDC_FAILURES, type OidcChoice } from '#protocol';
import { ErrorNotice } from '../components/error-notice.tsx';
import { auth } from '../data/account.ts';
import { tenantLink } from '../data/tenant.ts';
import { useSubmit } from '../forms/uncontrolled-form.tsx';
import { escapeHidden } from '../text/hidden-characters.ts';

/** Shows a button for each OIDC connection, and why the last attempt failed. Signing in returns to the current page. */
export function OidcButtons({ invitation }: { invitation?: { token: string; tenantId: string } }) {
  const { pathname, hash } = useLocation();
  const [search] = useSearchParams();
  const tenantId = invitation?.tenantId ?? search.get('tenant') ?? localStorage.getItem('tenant') ?? undefined;
  const [choices, setChoices] = useState<OidcChoice[]>([]);
  const [error, setError] = useState<unknown>();
  useEffect(() => {
    auth.listOidcChoices({ tenant_id: tenantId }).then(({ data }) => setChoices(data), setError);
  }, [tenantId]);

  const rest = new URLSearchParams([...search].filter(([name]) => name !== OIDC_FAILURE_PARAMETER)).toString();
  const destination = invitation
    ? { return_to: tenantLink('/', invitation.tenantId), invitation_token: invitation.token }
    : { return_to: pathname + (rest && `?${rest}`) + hash };
  const failure = error ?? new Map(Object.entries(OIDC_FAILURES)).get(search.get(OIDC_FAILURE_PARAMETER) ?? '');
  if (choices.length === 0 && !failure) return null;
  return (
    <Stack gap="xs" mb="md">
      <ErrorNotice error={failure} />
      {choices.map(({ id, name }) => (
        <Choice key={id} name={name} start={() => auth.startOidc({ connection_id: id, ...destination })} />
      ))}
      {choices.length > 0 && <Divider label="or" mt="xs" />}
    </Stack>
  );
}

function Choice({ name, start }: { name: string; start: () => Promise<{ url: string }> }) {
  const { onSubmit, busy, error } = useSubmit(async () => location.assign((await start()).url));
  return (
    <Stack component="form" gap="xs" onSubmit={onSubmit}>
      <Button type="submit" variant="default" loading={busy}>
        Continue with {escapeHidden(name)}
      </Button>
      <ErrorNotice error={error} />
    </Stack>
  );
}
