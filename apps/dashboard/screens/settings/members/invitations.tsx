import { Badge, TextInput } from '@mantine/core';
import type { Invitation, NewInvitation, Role } from '#protocol';
import { ConfirmButton } from '../../../components/confirm.tsx';
import { Byline, PagedRows, Row, Section } from '../../../components/rows.tsx';
import { useAction, usePagedList } from '../../../data/queries.ts';
import { bindFields, Form, useValues } from '../../../forms/form.tsx';
import type { OneTimeSecret } from '../../../forms/secret-dialog.tsx';
import { formatTime } from '../../../text/format.ts';
import { TimeLeft } from '../../../text/time.tsx';
import { VisibleText } from '../../../text/visible-text.tsx';
import { nameOfRole, RolePicker } from './role-picker.tsx';

export interface LinkProps {
  onLink: (invitation: NewInvitation) => void;
}

export const secretOf = ({ email, member_id, url, expires_at }: NewInvitation): OneTimeSecret => ({
  title: member_id ? 'The reset link is ready' : 'The invitation is ready',
  label: 'Link',
  value: url,
  advice: `Paddock sends no email: give this link to ${email ?? 'the new member'} yourself. It works once, until ${formatTime(expires_at)}.`,
});

export function InviteForm({ onLink, onCancel }: LinkProps & { onCancel: () => void }) {
  const [values, change] = useValues<{ email: string; role: Role }>({ email: '', role: 'approver' });
  const invite = useAction((api) => api.inviteMember(values), {
    refresh: ['listInvitations'],
    inline: true,
    onSuccess: onLink,
  });
  const { errors, field } = bindFields(values, change, invite.error, ['email']);
  return (
    <Form action={invite} errors={errors} submit="Create link" onCancel={onCancel}>
      <TextInput label="Email" type="email" required autoComplete="off" data-autofocus {...field('email')} />
      <RolePicker value={values.role} onChange={(role) => change('role', role)} />
    </Form>
  );
}

export function Invitations({ onLink }: LinkProps) {
  const list = usePagedList(['listInvitations'], (api, page) => api.listInvitations({ page }));
  if (list.items.length === 0 && !list.error) return null;
  return (
    <Section title="Links not yet used">
      <PagedRows list={list} empty={null}>
        {(invitation) => <InvitationRow key={invitation.id} invitation={invitation} onLink={onLink} />}
      </PagedRows>
    </Section>
  );
}

function InvitationRow({ invitation, onLink }: LinkProps & { invitation: Invitation }) {
  const { id, email, role, status, member_id, created_by, created_at, expires_at } = invitation;
  const options = { refresh: ['listInvitations' as const], inline: true };
  const reissue = useAction((api) => api.reissueInvitation(id), { ...options, onSuccess: onLink });
  const withdraw = useAction((api) => api.withdrawInvitation(id), options);
  return (
    <Row
      title={<VisibleText text={email ?? 'Whoever has the link'} />}
      badges={
        <>
          <Badge color="gray">{member_id ? 'Password reset' : nameOfRole(role)}</Badge>
          <Badge color={status === 'open' ? 'blue' : 'red'}>
            {status === 'open' ? <TimeLeft until={expires_at} /> : 'Expired'}
          </Badge>
        </>
      }
      detail={<Byline verb="Issued" actor={created_by} at={created_at} />}
      actions={
        <>
          <ConfirmButton verb="Replace" noun="link" label="New link" variant="default" onConfirm={reissue.mutateAsync}>
            The earlier link stops working, and you get a new one to pass on.
          </ConfirmButton>
          <ConfirmButton verb="Withdraw" noun="link" onConfirm={withdraw.mutateAsync}>
            It stops working at once.
          </ConfirmButton>
        </>
      }
    />
  );
}
