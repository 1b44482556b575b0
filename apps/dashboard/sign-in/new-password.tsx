import { PasswordInput } from '@mantine/core';
import { MIN_PASSWORD_LENGTH } from '#protocol';

export function NewPassword({ label, advice = '' }: { label: string; advice?: string }) {
  return (
    <PasswordInput
      name="new_password"
      label={label}
      description={`${MIN_PASSWORD_LENGTH} characters or more. ${advice}`}
      autoComplete="new-password"
      minLength={MIN_PASSWORD_LENGTH}
      required
    />
  );
}
