import { Button, Text } from '@mantine/core';
import { useNavigate, useParams } from 'react-router';
import type { Memory, MemoryStore } from '#protocol';
import { Command } from '../../components/command.tsx';
import { formatCount } from '../../components/format.ts';
import { spellOut } from '../../components/hidden-characters.ts';
import { Loaded } from '../../components/loading.tsx';
import { Page } from '../../components/page.tsx';
import { RelativeTime } from '../../components/time.tsx';
import { VisibleText } from '../../components/visible-text.tsx';
import { useAction, useRead } from '../../data/queries.ts';
import { ConfirmButton } from '../../editing/confirm-button.tsx';
import { Dialog, useDialog } from '../../editing/form.tsx';
import { Section } from '../../editing/rows.tsx';
import { folderLink } from './links.ts';
import { MEMORY_READS, MemoryForm } from './memory-form.tsx';
import { Versions } from './versions.tsx';

export function MemoryPage() {
  const { store: storeId = '', memory: id = '' } = useParams();
  const store = useRead(['getMemoryStore', storeId], (api) => api.getMemoryStore(storeId));
  const memory = useRead(['getMemory', storeId, id], (api) => api.getMemory(storeId, id));
  if (store.data && memory.data) return <KnownMemory key={id} store={store.data} memory={memory.data} />;
  return (
    <Page title="Memory" width="narrow" back={{ to: folderLink(storeId, '/'), label: 'Its store' }}>
      <Loaded query={store}>{() => <Loaded query={memory}>{() => null}</Loaded>}</Loaded>
    </Page>
  );
}

function KnownMemory({ store, memory }: { store: MemoryStore; memory: Memory }) {
  const { id, path, content_size_bytes, updated_at } = memory;
  const content = memory.content ?? '';
  const navigate = useNavigate();
  const form = useDialog<string>();
  const folder = path.slice(0, path.lastIndexOf('/') + 1);
  const back = { to: folderLink(store.id, folder), label: spellOut(store.name) };
  const remove = useAction((api) => api.deleteMemory(store.id, id), {
    refresh: MEMORY_READS.filter((route) => route !== 'getMemory'),
    done: 'The memory is deleted.',
    inline: true,
    onSuccess: () => void navigate(back.to),
  });
  const actions = (
    <>
      {!store.archived_at && (
        <Button size="xs" variant="default" onClick={() => form.open(content)}>
          Edit
        </Button>
      )}
      <ConfirmButton label="Delete" title={`Delete ${path}?`} confirm="Delete memory" onConfirm={remove.mutateAsync}>
        Agents will no longer recall it. Its versions stay in the store's history until you redact them.
      </ConfirmButton>
    </>
  );
  const about = (
    <>
      {folder !== '/' && (
        <>
          <VisibleText code text={folder} /> ·{' '}
        </>
      )}
      {formatCount(content_size_bytes, 'byte')} · Changed <RelativeTime at={updated_at} />
    </>
  );
  return (
    <Page title={path.slice(folder.length)} width="narrow" back={back} description={about} actions={actions}>
      {content ? <Command text={content} whole /> : <Text c="dimmed">This memory is empty.</Text>}
      <Section title="Versions">
        <Versions storeId={store.id} memory={memory} onRestore={store.archived_at ? undefined : form.open} />
      </Section>
      <Dialog of={form} title="Edit the memory" size="lg">
        <MemoryForm
          storeId={store.id}
          initial={{ path, content: form.subject ?? content }}
          latest={memory}
          onSaved={form.close}
          onCancel={form.close}
        />
      </Dialog>
    </Page>
  );
}
