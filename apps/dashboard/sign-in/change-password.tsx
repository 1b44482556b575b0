import { Button, PasswordInput, Stack } from '@mantine/core';
import { notifications } from '@mantine/notifications';
import { ErrorNotice } from '../components/error-notice.tsx';
import { auth, setAccount } from '../data/account.ts';
import { useSubmit } from './auth-layout.tsx';
import { NewPassword } from './new-password.tsx';

export function ChangePassword({ email, onDone }: { email: string; onDone: () => void }) {
  const { onSubmit, busy, error } = useSubmit(async (field) => {
    setAccount(await auth.changePassword({ current_password: field('password'), new_password: field('new_password') }));
    notifications.show({ message: 'Your password is changed.' });
    onDone();
  });
  return (
    <Stack component="form" onSubmit={onSubmit}>
      <input hidden readOnly autoComplete="username" value={email} />
      <PasswordInput
        name="password"
        label="Current password"
        autoComplete="current-password"
        required
        withAsterisk={false}
        data-autofocus
      />
      <NewPassword label="New password" advice="Your other browsers will be signed out." />
      <ErrorNotice error={error} />
      <Button type="submit" loading={busy}>
        Change password
      </Button>
    </Stack>
  );
}
