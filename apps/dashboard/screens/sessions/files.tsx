import { ActionIcon, Anchor, Breadcrumbs, Card, Group, Loader, Stack, Text, UnstyledButton } from '@mantine/core';
import { Download, File, FileQuestionMark, FileSymlink, Folder, FolderOpen, RefreshCw } from 'lucide-react';
import { memo, useState } from 'react';
import { Link, useNavigate, useSearchParams } from 'react-router';
import type { WorkspaceFolder } from '#protocol';
import { EmptyState } from '../../components/empty-state.tsx';
import { Loaded } from '../../components/loading.tsx';
import { useAction, useRead } from '../../data/queries.ts';
import { formatBytes, formatCount } from '../../text/format.ts';
import { escapeHidden } from '../../text/hidden-characters.ts';
import { RelativeTime } from '../../text/time.tsx';
import { VisibleText } from '../../text/visible-text.tsx';
import classes from './sessions.module.css';

type FolderEntry = WorkspaceFolder['entries'][number];

const AT_A_TIME = 200;
const SAVING_MS = 60_000;
const ICONS = { file: File, folder: Folder, link: FileSymlink, other: FileQuestionMark };

const linkTo = (names: string[]) => ({ search: `?path=${encodeURIComponent(names.join('/'))}` });
const isFile = (response: Response) => response.headers.has('content-disposition');
const foldersFirst = (a: FolderEntry, b: FolderEntry) =>
  Number(b.type === 'folder') - Number(a.type === 'folder') || a.name.localeCompare(b.name);

/** A blob's address has the dashboard's origin, so its type must be one that no browser renders. */
function save(bytes: Blob, name: string): void {
  const href = URL.createObjectURL(new Blob([bytes], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: escapeHidden(name) }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
}

export const Files = memo(function Files({ sessionId }: { sessionId: string }) {
  const [params] = useSearchParams();
  const names = (params.get('path') ?? '').split('/').filter(Boolean);
  const path = names.join('/');
  const folder = useRead(['readWorkspace', sessionId, path], async (api, signal) => {
    const response = await api.raw.readWorkspace(sessionId, { path }, { signal });
    if (!isFile(response)) return (await response.json()) as WorkspaceFolder;
    await response.body?.cancel();
    throw new Error('This is a file. Open the folder that holds it, and download it from there.');
  });
  return (
    <Stack gap="sm">
      <Group justify="space-between" wrap="nowrap">
        <Breadcrumbs separatorMargin={6} miw={0}>
          {['workspace', ...names].map((name, depth) => (
            <Anchor key={depth} component={Link} to={linkTo(names.slice(0, depth))}>
              <VisibleText code text={name} />
            </Anchor>
          ))}
        </Breadcrumbs>
        <ActionIcon aria-label="Refresh" loading={folder.isRefetching} onClick={() => void folder.refetch()}>
          <RefreshCw size={15} />
        </ActionIcon>
      </Group>
      <Loaded query={folder}>
        {(listing) => <Listing key={path} sessionId={sessionId} names={names} folder={listing} />}
      </Loaded>
    </Stack>
  );
});

interface FolderLocation {
  sessionId: string;
  /** The folders from the top of the workspace down to this one. */
  names: string[];
}

function Listing({ folder: { entries, truncated }, ...place }: FolderLocation & { folder: WorkspaceFolder }) {
  const [limit, setLimit] = useState(AT_A_TIME);
  if (entries.length === 0) {
    return (
      <EmptyState icon={FolderOpen} title="This folder is empty">
        Ask the agent to write a file, and download it here.
      </EmptyState>
    );
  }
  return (
    <>
      <Card p={0}>
        {entries
          .toSorted(foldersFirst)
          .slice(0, limit)
          .map((entry) => (
            <EntryButton key={entry.name} entry={entry} {...place} />
          ))}
      </Card>
      {entries.length > limit && (
        <Anchor component="button" size="sm" onClick={() => setLimit(limit + AT_A_TIME)}>
          Show more of the {formatCount(entries.length, 'name')}
        </Anchor>
      )}
      {truncated && (
        <Text size="sm" c="yellow">
          This folder holds more than the {formatCount(entries.length, 'name')} that can be listed.
        </Text>
      )}
    </>
  );
}

function EntryButton({
  sessionId,
  names,
  entry: { name, type, size, modified_at },
}: FolderLocation & { entry: FolderEntry }) {
  const navigate = useNavigate();
  const target = [...names, name];
  const enter = () => void navigate(linkTo(target));
  // Only the reply tells whether a link leads to a file or a folder.
  const open = useAction(async (api) => {
    const response = await api.raw.readWorkspace(sessionId, { path: target.join('/') });
    if (isFile(response)) save(await response.blob(), name);
    else enter();
  });
  const Icon = ICONS[type];
  return (
    <UnstyledButton
      className={classes.entry}
      disabled={type === 'other'}
      onClick={() => (type === 'folder' ? enter() : open.isPending || open.mutate())}
    >
      <Icon size={15} role="img" aria-label={type === 'file' ? 'Download' : 'Open'} />
      <VisibleText code text={name} />
      <span>{type === 'file' && formatBytes(size)}</span>
      <RelativeTime at={modified_at} />
      {open.isPending ? <Loader size={15} color="gray" /> : type === 'file' && <Download size={15} />}
    </UnstyledButton>
  );
}
