import { Anchor, Breadcrumbs, Group, Stack, Text, TextInput } from '@mantine/core';
import { Brain, FileText, Folder, Search } from 'lucide-react';
import { Link, useNavigate, useSearchParams } from 'react-router';
import type { MemoryListItem, MemoryStore } from '#protocol';
import { NameLink, NewButton } from '../../components/controls.tsx';
import { EmptyState } from '../../components/empty-state.tsx';
import { Loaded } from '../../components/loading.tsx';
import { PagedRows, Row, Rows } from '../../components/rows.tsx';
import { usePagedList, useRead } from '../../data/queries.ts';
import { useUrlFilters } from '../../data/use-url-filters.ts';
import { Dialog, useDialog } from '../../forms/form.tsx';
import { RelativeTime } from '../../text/time.tsx';
import { VisibleText } from '../../text/visible-text.tsx';
import { folderLink, memoryLink } from './links.ts';
import { MemoryForm } from './memory-form.tsx';

export function Browser({ store }: { store: MemoryStore }) {
  const navigate = useNavigate();
  const [address] = useSearchParams();
  const folder = address.get('folder') ?? '/';
  const { typed, debounced, change } = useUrlFilters({ search: '' });
  const words = debounced.search.trim();
  const form = useDialog();
  return (
    <Stack>
      <Group gap="xs" wrap="nowrap">
        <TextInput
          type="search"
          aria-label="Search this store"
          placeholder="Search, as recall does"
          leftSection={<Search size={15} />}
          flex={1}
          value={typed.search}
          onChange={(event) => change({ search: event.currentTarget.value })}
        />
        {!store.archived_at && <NewButton onClick={() => form.open()}>New memory</NewButton>}
      </Group>
      {words ? <Matches storeId={store.id} words={words} /> : <Contents storeId={store.id} folder={folder} />}
      <Dialog of={form} title="New memory" size="lg">
        <MemoryForm
          storeId={store.id}
          initial={{ path: folder, content: '' }}
          onSaved={({ id }) => void navigate(memoryLink(store.id, id))}
          onCancel={form.close}
        />
      </Dialog>
    </Stack>
  );
}

function Contents({ storeId, folder }: { storeId: string; folder: string }) {
  const list = usePagedList(['listMemories', storeId, folder], (api, page) =>
    api.listMemories(storeId, { path_prefix: folder, depth: 1, limit: 50, page }),
  );
  const names = folder.split('/').slice(0, -1);
  const empty = (
    <EmptyState icon={Brain} title={folder === '/' ? 'This store is empty' : 'This folder is empty'}>
      A memory is a text at a path. Agents add theirs with remember.
    </EmptyState>
  );
  return (
    <>
      {folder !== '/' && (
        <Breadcrumbs component="nav" aria-label="Folders" separatorMargin={6} fz="sm" style={{ flexWrap: 'wrap' }}>
          {names.map((name, depth) => (
            <Anchor
              key={depth}
              component={Link}
              to={folderLink(storeId, `${names.slice(0, depth + 1).join('/')}/`)}
              inherit
              style={{ whiteSpace: 'normal' }}
            >
              <VisibleText text={name || 'All'} />
            </Anchor>
          ))}
        </Breadcrumbs>
      )}
      <PagedRows list={list} empty={empty}>
        {(item) => <Entry key={item.path} storeId={storeId} item={item} name={item.path.slice(folder.length)} />}
      </PagedRows>
    </>
  );
}

function Entry({ storeId, item, name }: { storeId: string; item: MemoryListItem; name: string }) {
  const isMemory = item.type === 'memory';
  return (
    <li>
      <Group gap={10} wrap="nowrap" c="dimmed">
        {isMemory ? <FileText size={16} /> : <Folder size={16} />}
        <Anchor
          component={Link}
          to={isMemory ? memoryLink(storeId, item.id) : folderLink(storeId, item.path)}
          fw={550}
          flex={1}
          miw={0}
        >
          <VisibleText text={name} />
        </Anchor>
        {isMemory && (
          <Text size="sm">
            <RelativeTime at={item.updated_at} />
          </Text>
        )}
      </Group>
    </li>
  );
}

function Matches({ storeId, words }: { storeId: string; words: string }) {
  const query = useRead(['searchMemories', storeId, words], (api, signal) =>
    api.searchMemories(storeId, { query: words }, { signal }),
  );
  const none = (
    <EmptyState icon={Search} title="No memory matches">
      The search goes by whole words, and leaves out the likes of “the” and “is”. Try others.
    </EmptyState>
  );
  return (
    <Loaded query={query}>
      {({ data }) =>
        data.length === 0 ? (
          none
        ) : (
          <Rows>
            {data.map(({ memory_id, path, excerpt, whole }) => (
              <Row
                key={memory_id}
                title={<NameLink to={memoryLink(storeId, memory_id)} text={path} />}
                detail={<VisibleText text={whole ? excerpt : `${excerpt}…`} />}
              />
            ))}
          </Rows>
        )
      }
    </Loaded>
  );
}
