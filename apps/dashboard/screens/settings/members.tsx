import { Badge, Button, Stack, Text } from '@mantine/core';
import { Users } from 'lucide-react';
import { useState } from 'react';
import { hasRole, type KeysMade, type Member, type NewInvitation } from '#protocol';
import { EmptyState } from '../../components/empty-state.tsx';
import { Paged } from '../../components/loading.tsx';
import { RelativeTime } from '../../components/time.tsx';
import { VisibleText } from '../../components/visible-text.tsx';
import { refreshAccount } from '../../data/account.ts';
import { useAction, usePagedList } from '../../data/queries.ts';
import { useTenant } from '../../data/tenant.ts';
import { Invitations, InviteForm, secretOf, type LinkProps } from './invitations.tsx';
import { KeyRows } from './keys.tsx';
import { ConfirmButton } from '../../editing/confirm-button.tsx';
import { Dialog, Form, refusalOf, useDialog } from '../../editing/form.tsx';
import { Row, Rows, Section } from '../../editing/rows.tsx';
import { SecretDialog, type Secret } from '../../editing/secret-dialog.tsx';
import { useEdit } from '../../editing/use-edit.ts';
import { nameOfRole, RolePicker } from './role-picker.tsx';

type LeftKeys = KeysMade & { name: string };

export function Members() {
  const list = usePagedList(['listMembers'], (api, page) => api.listMembers({ page, limit: 100 }));
  const invite = useDialog();
  const link = useDialog<Secret>();
  const left = useDialog<LeftKeys>();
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
        <Paged list={list} empty={empty}>
          {(members) => (
            <Rows>
              {members.map((member) => (
                <MemberRow key={member.id} member={member} onLink={showLink} onKeysLeft={left.open} />
              ))}
            </Rows>
          )}
        </Paged>
      </Section>
      <Invitations onLink={showLink} />
      <Dialog of={invite} title="Invite a member">
        <InviteForm onLink={showLink} onCancel={invite.close} />
      </Dialog>
      <SecretDialog of={link} />
      <Dialog of={left} title="Their API keys still work" size="lg">
        {left.subject && (
          <Stack>
            <Text>
              <VisibleText text={left.subject.name} /> made these keys, or keys that made them. Revoke any that they
              should no longer have.
              {left.subject.api_keys_truncated && ' There are more, which the Keys tab lists.'}
            </Text>
            <KeyRows keys={left.subject.api_keys} />
            <Button ml="auto" variant="default" onClick={left.close}>
              Done
            </Button>
          </Stack>
        )}
      </Dialog>
    </Stack>
  );
}

interface MemberRowProps extends LinkProps {
  member: Member;
  onKeysLeft: (keys: LeftKeys) => void;
}

function MemberRow({ member, onLink, onKeysLeft }: MemberRowProps) {
  const { id, name, email, role, created_at } = member;
  const self = useTenant().member.id === id;
  const roles = useDialog();
  function changed(keys: KeysMade): void {
    roles.close();
    if (self) refreshAccount().catch(() => {});
    else if (keys.api_keys.length > 0) onKeysLeft({ ...keys, name });
  }
  const reset = useAction((api) => api.resetMemberPassword(id), {
    refresh: ['listInvitations'],
    inline: true,
    onSuccess: onLink,
  });
  const remove = useAction((api) => api.removeMember(id), {
    refresh: ['listMembers', 'listInvitations'],
    done: 'The member is removed.',
    inline: true,
    onSuccess: changed,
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
          <Button size="xs" variant="default" onClick={() => roles.open()}>
            Change role
          </Button>
          <ConfirmButton
            label="Reset password"
            variant="default"
            title={`Reset the password of ${name}?`}
            confirm="Create reset link"
            onConfirm={reset.mutateAsync}
          >
            You get a link with which they choose a new one for this tenant. The old one works until the link is used.
          </ConfirmButton>
          <ConfirmButton
            label="Remove"
            title={`Remove ${self ? 'yourself' : name}?`}
            confirm="Remove member"
            onConfirm={remove.mutateAsync}
          >
            Access ends at once, with the grants and links that came from it. API keys keep working
            {self ? ': revoke yours first.' : ': if they made any, you can revoke those next.'}
          </ConfirmButton>
        </>
      }
    >
      <Dialog of={roles} title={`Change the role of ${name}`}>
        <RoleForm member={member} onChanged={changed} onCancel={roles.close} />
      </Dialog>
    </Row>
  );
}

interface RoleFormProps {
  member: Member;
  onChanged: (keys: KeysMade) => void;
  onCancel: () => void;
}

function RoleForm({ member, onChanged, onCancel }: RoleFormProps) {
  const [{ role }, change, update] = useEdit({
    saved: member,
    shown: ['role'],
    valuesOf: (saved) => ({ role: saved.role }),
    bodyOf: (body) => body,
    update: (api, id, { role: chosen = member.role, expected }) => api.updateMember(id, { role: chosen, expected }),
    refresh: ['listMembers', 'listInvitations'],
    // Only a key that can do more than its maker now can is worth a second look.
    onSuccess: (reply) =>
      onChanged({ ...reply, api_keys: reply.api_keys.filter((key) => !hasRole(reply.role, key.role)) }),
  });
  return (
    <Form
      action={update}
      refusal={refusalOf(update.error, [])}
      submit="Save role"
      disabled={!update.dirty}
      onSubmit={update.mutate}
      onCancel={onCancel}
    >
      <RolePicker value={role} onChange={(next) => change('role', next)} />
    </Form>
  );
}
