import { Badge, Button, Group, Text } from '@mantine/core';
import { KeyRound } from 'lucide-react';
import { useNavigate, useParams } from 'react-router';
import { REFRESH_FAULTS, type CredentialAuth, type Vault, type VaultCredential } from '#protocol';
import { ArchiveButton, ConfirmButton } from '../../components/confirm.tsx';
import { SmallButton } from '../../components/controls.tsx';
import { CopyIcon } from '../../components/copy.tsx';
import { EmptyState } from '../../components/empty-state.tsx';
import { LoadingPage, Page } from '../../components/page.tsx';
import { PagedRows, Row, Section } from '../../components/rows.tsx';
import { useAction, usePagedList, useRead } from '../../data/queries.ts';
import { Dialog, useDialog } from '../../forms/form.tsx';
import { formatTime } from '../../text/format.ts';
import { RelativeTime } from '../../text/time.tsx';
import { VisibleText } from '../../text/visible-text.tsx';
import { KINDS } from './credential-fields.ts';
import { CredentialForm } from './credential-form.tsx';
import { VaultForm } from './vault-form.tsx';

const BACK = { to: '/vaults', label: 'Vaults' };

export function VaultPage() {
  const { id = '' } = useParams();
  const query = useRead(['getVault', id], (api) => api.getVault(id));
  if (query.data) return <VaultDetails vault={query.data} />;
  return <LoadingPage title="Vault" back={BACK} query={query} />;
}

function VaultDetails({ vault }: { vault: Vault }) {
  const { id, display_name: name, archived_at } = vault;
  const navigate = useNavigate();
  const rename = useDialog();
  const archive = useAction((api) => api.archiveVault(id), {
    refresh: ['getVault', 'listVaults', 'listCredentials'],
    inline: true,
  });
  const remove = useAction((api) => api.deleteVault(id), {
    refresh: ['listVaults'],
    inline: true,
    onSuccess: () => void navigate(BACK.to),
  });
  const description = (
    <Group gap={6} fz="sm">
      {archived_at && <Badge color="yellow">Archived, and its secrets erased</Badge>}
      <VisibleText code text={id} />
      <CopyIcon value={id} />
    </Group>
  );
  const actions = (
    <>
      {!archived_at && (
        <>
          <SmallButton onClick={() => rename.open()}>Rename</SmallButton>
          <ArchiveButton noun="vault" name={name} onConfirm={archive.mutateAsync}>
            Its secrets are erased, also for the sessions that use it. Their names stay as a record.
          </ArchiveButton>
        </>
      )}
      <ConfirmButton verb="Delete" noun="vault" name={name} onConfirm={remove.mutateAsync}>
        Its credentials go with it, also for the sessions that use it. This cannot be undone.
      </ConfirmButton>
    </>
  );
  return (
    <Page title={name} back={BACK} description={description} actions={actions}>
      <Credentials vault={vault} />
      <Dialog of={rename} title="Rename the vault">
        <VaultForm vault={vault} onSaved={rename.close} onCancel={rename.close} />
      </Dialog>
    </Page>
  );
}

function Credentials({ vault: { id, archived_at } }: { vault: Vault }) {
  const form = useDialog<VaultCredential | undefined>();
  const list = usePagedList(['listCredentials', id], (api, page) =>
    api.listCredentials(id, { page, include_archived: true }),
  );
  const empty = (
    <EmptyState icon={KeyRound} title="No credentials">
      {archived_at ? 'An archived vault takes none.' : 'Add a variable for commands, or the token of an MCP server.'}
    </EmptyState>
  );
  return (
    <Section
      title="Credentials"
      description="A secret can be replaced, but is never shown again."
      action={!archived_at && <Button onClick={() => form.open(undefined)}>Add credential</Button>}
    >
      <PagedRows list={list} empty={empty}>
        {(credential) => (
          <CredentialRow key={credential.id} credential={credential} onEdit={() => form.open(credential)} />
        )}
      </PagedRows>
      <Dialog of={form} title={form.subject ? 'Edit the credential' : 'New credential'} size="lg">
        <CredentialForm vaultId={id} credential={form.subject} onDone={form.close} />
      </Dialog>
    </Section>
  );
}

function describeUsage(auth: CredentialAuth): string {
  if (auth.type === 'static_bearer') return 'Sent as a bearer token';
  if (auth.type === 'mcp_oauth') {
    if (auth.refresh) return 'Renewed when it expires';
    return auth.expires_at ? `Good until ${formatTime(auth.expires_at)}` : 'Never renewed';
  }
  const { networking } = auth;
  return networking.type === 'limited'
    ? `Sent only to ${networking.allowed_hosts.join(', ')}`
    : 'Sent to any host that the session may reach';
}

function CredentialRow({ credential, onEdit }: { credential: VaultCredential; onEdit: () => void }) {
  const { id, vault_id, display_name, auth, refresh_fault, updated_at, archived_at } = credential;
  const remove = useAction((api) => api.deleteCredential(vault_id, id), { refresh: ['listCredentials'], inline: true });
  const key = auth.type === 'environment_variable' ? auth.secret_name : auth.mcp_server_url;
  return (
    <Row
      title={<VisibleText code text={key} />}
      badges={<Badge color="gray">{archived_at ? 'Archived' : KINDS[auth.type].label}</Badge>}
      detail={
        <>
          <VisibleText
            text={[display_name, !archived_at && describeUsage(auth)]
              .filter(Boolean)
              .map((fact) => `${fact} · `)
              .join('')}
          />
          Changed <RelativeTime at={updated_at} />
          {refresh_fault && (
            <Text inherit span display="block" c="red">
              {REFRESH_FAULTS[refresh_fault]}.
            </Text>
          )}
        </>
      }
      actions={
        <>
          {!archived_at && <SmallButton onClick={onEdit}>Edit</SmallButton>}
          <ConfirmButton verb="Delete" noun="credential" name={key} onConfirm={remove.mutateAsync}>
            The sessions that use this vault lose it. This cannot be undone.
          </ConfirmButton>
        </>
      }
    />
  );
}
