import { Badge, Stack } from '@mantine/core';
import { Download, Paperclip } from 'lucide-react';
import { PaddockError } from '#client';
import { isTrusted, type FileResource, type Session, type SessionResource } from '#protocol';
import { ConfirmButton } from '../components/confirm.tsx';
import { DownloadButton, NameLink } from '../components/controls.tsx';
import { EmptyState } from '../components/empty-state.tsx';
import { Row, Rows, Section } from '../components/rows.tsx';
import { useAction, useFile, useRead } from '../data/queries.ts';
import { useTenant } from '../data/tenant.ts';
import { ReplaceTokenButton } from '../remedies/token-form.tsx';
import { formatBytes } from '../text/format.ts';
import { VisibleText } from '../text/visible-text.tsx';

const KINDS = { github_repository: 'Repositories', file: 'Files', memory_store: 'Memory stores' };

interface ResourceProps<Resource = SessionResource> {
  sessionId: string;
  resource: Resource;
  writable: boolean;
}

/** What a session has been given: its repositories, files, memory stores and vaults. */
export function SessionAttachments({
  session: { id, resources, vault_ids, archived_at, paddock },
}: {
  session: Session;
}) {
  const writable = useTenant().can('developer') && !archived_at && !paddock.parent_session_id;
  if (resources.length + vault_ids.length === 0) {
    return (
      <EmptyState icon={Paperclip} title="Nothing is attached">
        Files that are sent with a message appear here, as do the repositories, memory stores and vaults that a session
        starts with.
      </EmptyState>
    );
  }
  return (
    <Stack gap="lg">
      {Object.entries(KINDS).map(([kind, title]) => {
        const some = resources.filter(({ type }) => type === kind);
        return (
          some.length > 0 && (
            <Section key={kind} title={title}>
              <Rows>
                {some.map((resource) => (
                  <ResourceRow key={resource.id} sessionId={id} resource={resource} writable={writable} />
                ))}
              </Rows>
            </Section>
          )
        );
      })}
      {vault_ids.length > 0 && (
        <Section title="Vaults">
          <Rows>
            {vault_ids.map((vaultId) => (
              <VaultRow key={vaultId} id={vaultId} />
            ))}
          </Rows>
        </Section>
      )}
    </Stack>
  );
}

function DetachButton({ sessionId, resource, writable, noun }: ResourceProps & { noun: string }) {
  const detach = useAction((api) => api.deleteResource(sessionId, resource.id), {
    inline: true,
    refresh: ['getSession'],
  });
  return (
    writable && (
      <ConfirmButton verb="Detach" noun={noun} onConfirm={() => detach.mutateAsync()}>
        {resource.type === 'github_repository'
          ? 'The session loses its token. What was cloned stays in the workspace.'
          : `The agent no longer has it from its next turn on. The ${noun} itself is not deleted.`}
      </ConfirmButton>
    )
  );
}

function ResourceRow(props: ResourceProps) {
  const { sessionId, resource, writable } = props;
  const { can } = useTenant();
  if (resource.type === 'file') return <FileRow {...props} resource={resource} />;
  if (resource.type === 'memory_store') {
    const { name, memory_store_id, access } = resource;
    return (
      <Row
        title={
          can('developer') ? <NameLink to={`/memory/${memory_store_id}`} text={name} /> : <VisibleText text={name} />
        }
        detail={access === 'read_only' ? 'The agent can only read it' : 'The agent can read and change it'}
        actions={<DetachButton {...props} noun="store" />}
      />
    );
  }
  const { url, checkout, mount_path } = resource;
  const ref = checkout
    ? checkout.type === 'branch'
      ? checkout.name
      : checkout.sha.slice(0, 12)
    : 'The default branch';
  return (
    <Row
      title={<VisibleText text={url} />}
      badges={!isTrusted(resource) && <Badge color="yellow">Untrusted</Badge>}
      detail={
        <>
          <VisibleText text={ref} /> · <VisibleText code text={mount_path} />
        </>
      }
      actions={
        <>
          {writable && <ReplaceTokenButton sessionId={sessionId} repository={resource} />}
          <DetachButton {...props} noun="repository" />
        </>
      }
    />
  );
}

function FileRow(props: ResourceProps<FileResource>) {
  const { file_id: id, mount_path } = props.resource;
  const { data: file, error } = useFile(id);
  const isGone = error instanceof PaddockError && error.status === 404;
  return (
    <Row
      title={<VisibleText text={file?.filename ?? mount_path.replace(/.*\//, '')} />}
      badges={isGone && <Badge color="gray">Deleted</Badge>}
      detail={
        <>
          {file && `${formatBytes(file.size_bytes)} · `}
          <VisibleText code text={mount_path} />
        </>
      }
      actions={
        <>
          {!isGone && (
            <DownloadButton path={`/v1/files/${id}/content`} leftSection={<Download size={14} />}>
              Download
            </DownloadButton>
          )}
          <DetachButton {...props} noun="file" />
        </>
      }
    />
  );
}

function VaultRow({ id }: { id: string }) {
  const enabled = useTenant().can('developer');
  const { data: vault, error } = useRead(['getVault', id], (api) => api.getVault(id), { enabled });
  const unnamed = error instanceof PaddockError && error.status === 404 ? 'A vault that was deleted' : 'A vault';
  return (
    <Row
      title={vault ? <NameLink to={`/vaults/${id}`} text={vault.display_name} /> : unnamed}
      badges={vault?.archived_at && <Badge color="gray">Archived</Badge>}
      detail="Its secrets go into requests, and the agent never sees them"
    />
  );
}
