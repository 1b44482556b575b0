import { Badge, Button, Stack } from '@mantine/core';
import { Users } from 'lucide-react';
import type { Member, NewInvitation } from '#protocol';
import { ConfirmButton } from '../../../components/confirm.tsx';
import { SmallButton } from '../../../components/controls.tsx';
import { EmptyState } from '../../../components/empty-state.tsx';
import { PagedRows, Row, Section } from '../../../components/rows.tsx';
import { refreshAccount } from '../../../data/account.ts';
import { useAction, usePagedList } from '../../../data/queries.ts';
import { useTenant } from '../../../data/tenant.ts';
import { Dialog, Form, useDialog, type FormCallbacks } from '../../../forms/form.tsx';
import { SecretDialog, type OneTimeSecret } from '../../../forms/secret-dialog.tsx';
import { useEdit } from '../../../forms/use-edit.ts';
import { RelativeTime } from '../../../text/time.tsx';
import { VisibleText } from '../../../text/visible-text.tsx';
import { DependentChoices, FormerMembers, RemoveForm, DEPENDENT_READS, useDependents } from './dependents.tsx';
import { Invitations, InviteForm, secretOf, type LinkProps } from './invitations.tsx';
import { nameOfRole, RolePicker } from './role-picker.tsx';

export function Members() {
  const list = usePagedList(['listMembers'], (api, page) => api.listMembers({ page, limit: 100 }));
  const invite = useDialog();
  const link = useDialog<OneTimeSecret>();
  function showLink(invitation: NewInvitation): void {
    invite.close();
    link.open(secretOf(invitation));
  }
  const empty = (
    <EmptyState icon={Users} title="No members yet">
      Invite the people who should answer approvals.
    </EmptyState>
  );
  return (
    <Stack gap="xl">
      <Section
        title="Members"
        description="The people who can sign in to this tenant."
        action={<Button onClick={() => invite.open()}>Invite</Button>}
      >
        <PagedRows list={list} empty={empty}>
          {(member) => <MemberRow key={member.id} member={member} onLink={showLink} />}
        </PagedRows>
      </Section>
      <Invitations onLink={showLink} />
      <FormerMembers />
      <Dialog of={invite} title="Invite a member">
        <InviteForm onLink={showLink} onCancel={invite.close} />
      </Dialog>
      <SecretDialog of={link} />
    </Stack>
  );
}

interface MemberRowProps extends LinkProps {
  member: Member;
}

function MemberRow({ member, onLink }: MemberRowProps) {
  const { id, name, email, role, created_at } = member;
  const self = useTenant().member.id === id;
  const roles = useDialog();
  const removal = useDialog();
  function changed(): void {
    roles.close();
    removal.close();
    if (self) refreshAccount().catch(() => {});
  }
  const reset = useAction((api) => api.resetMemberPassword(id), {
    refresh: ['listInvitations'],
    inline: true,
    onSuccess: onLink,
  });
  return (
    <Row
      title={<VisibleText text={name} />}
      badges={
        <>
          <Badge color="gray">{nameOfRole(role)}</Badge>
          {self && <Badge>You</Badge>}
        </>
      }
      detail={
        <>
          <VisibleText text={email} /> · Joined <RelativeTime at={created_at} />
        </>
      }
      actions={
        <>
          <SmallButton onClick={() => roles.open()}>Change role</SmallButton>
          <ConfirmButton
            verb="Create"
            noun="reset link"
            title={`Reset the password of ${name}?`}
            label="Reset password"
            variant="default"
            onConfirm={reset.mutateAsync}
          >
            You get a link with which they choose a new one for this tenant. The old one works until the link is used.
          </ConfirmButton>
          <Button size="xs" variant="subtle" color="red" onClick={() => removal.open()}>
            Remove
          </Button>
        </>
      }
    >
      <Dialog of={roles} title={`Change the role of ${name}`}>
        <RoleForm member={member} onSaved={changed} onCancel={roles.close} />
      </Dialog>
      <Dialog of={removal} title={`Remove ${self ? 'yourself' : name}?`}>
        <RemoveForm memberId={id} onRemoved={changed} onCancel={removal.close} />
      </Dialog>
    </Row>
  );
}

function RoleForm({ member, onSaved, onCancel }: FormCallbacks<Member> & { member: Member }) {
  const [{ role }, change, update] = useEdit({
    saved: member,
    shown: ['role'],
    valuesOf: (saved) => ({ role: saved.role }),
    bodyOf: (body) => body,
    update: (api, id, { role: chosen = member.role, expected }) =>
      api.updateMember(id, { role: chosen, keep: dependents.keep, expected }),
    refresh: [...DEPENDENT_READS],
    onSuccess: onSaved,
  });
  const dependents: ReturnType<typeof useDependents> = useDependents(member.id, role);
  return (
    <Form action={update} submit="Save role" disabled={!update.dirty || !dependents.query.data} onCancel={onCancel}>
      <RolePicker value={role} onChange={(next) => change('role', next)} />
      <DependentChoices {...dependents} />
    </Form>
  );
}
