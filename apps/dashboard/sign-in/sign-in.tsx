import { PasswordInput, TextInput } from '@mantine/core';
import { useMatch } from 'react-router';
import { Hint } from '../components/controls.tsx';
import { auth, setAccount } from '../data/account.ts';
import { UncontrolledForm, type ReadField } from '../forms/uncontrolled-form.tsx';
import { AuthLayout } from './auth-layout.tsx';
import { OidcButtons } from './oidc-buttons.tsx';

export function SignIn() {
  const forApproval = useMatch('/approvals/:id');
  async function send(field: ReadField) {
    setAccount(await auth.signIn({ email: field('email'), password: field('password') }));
  }
  const footer = <Hint>New here, or lost your password? An admin of your tenant can give you a link.</Hint>;
  return (
    <AuthLayout
      title="Sign in"
      lead={forApproval ? 'You will go straight to the approval.' : 'Approve, watch and steer your agents.'}
    >
      <OidcButtons />
      <UncontrolledForm submit="Sign in" send={send} footer={footer}>
        <TextInput name="email" type="email" label="Email" autoComplete="username" required autoFocus />
        <PasswordInput name="password" label="Password" autoComplete="current-password" required />
      </UncontrolledForm>
    </AuthLayout>
  );
}
