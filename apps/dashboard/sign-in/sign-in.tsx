import { Button, PasswordInput, Stack, Text, TextInput } from '@mantine/core';
import { useMatch } from 'react-router';
import { ErrorNotice } from '../components/error-notice.tsx';
import { auth, setAccount } from '../data/account.ts';
import { AuthLayout, useSubmit } from './auth-layout.tsx';
import { OidcButtons } from './oidc-buttons.tsx';

export function SignIn() {
  const forApproval = useMatch('/approvals/:id');
  const { onSubmit, busy, error } = useSubmit(async (field) => {
    setAccount(await auth.signIn({ email: field('email'), password: field('password') }));
  });
  return (
    <AuthLayout
      title="Sign in"
      lead={forApproval ? 'You will go straight to the approval.' : 'Approve, watch and steer your agents.'}
    >
      <OidcButtons />
      <Stack component="form" onSubmit={onSubmit}>
        <TextInput
          name="email"
          type="email"
          label="Email"
          autoComplete="username"
          required
          withAsterisk={false}
          autoFocus
        />
        <PasswordInput name="password" label="Password" autoComplete="current-password" required withAsterisk={false} />
        <ErrorNotice error={error} />
        <Button type="submit" loading={busy}>
          Sign in
        </Button>
        <Text size="sm" c="dimmed">
          New here, or lost your password? An admin of your tenant can give you a link.
        </Text>
      </Stack>
    </AuthLayout>
  );
}
