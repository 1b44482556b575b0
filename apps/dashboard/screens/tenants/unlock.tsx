import { Anchor, Button, PasswordInput, Stack } from '@mantine/core';
import { Link } from 'react-router';
import { ErrorNotice } from '../../components/error-notice.tsx';
import { AuthLayout, useSubmit } from '../../sign-in/auth-layout.tsx';
import { clientWith, isWrongKey } from './operator-scope.tsx';

export function Unlock({ onUnlock }: { onUnlock: (key: string) => void }) {
  const { onSubmit, busy, error } = useSubmit(async (field) => {
    const key = field('key').trim();
    await clientWith(key).listTenants({ limit: 1 });
    onUnlock(key);
  });
  return (
    <AuthLayout title="Operate this installation" lead="Manage tenants and see workers. The key stays in this tab.">
      <Stack component="form" onSubmit={onSubmit}>
        <PasswordInput
          name="key"
          label="Operator's key"
          description="PADDOCK_OPERATOR_KEY, or else operator_key in the data directory's keys.json."
          autoComplete="off"
          required
          withAsterisk={false}
        />
        <ErrorNotice
          error={isWrongKey(error) ? "That is not the operator's key. A tenant's key will not do." : error}
        />
        <Button type="submit" loading={busy}>
          Open
        </Button>
        <Anchor component={Link} to="/" size="sm" ta="center">
          Sign in as a member instead
        </Anchor>
      </Stack>
    </AuthLayout>
  );
}
