import { Anchor, Button, Checkbox } from '@mantine/core';
import { useDisclosure } from '@mantine/hooks';
import { Brain, Plus } from 'lucide-react';
import { Link, Route, Routes, useNavigate } from 'react-router';
import { shorten, type MemoryStore } from '#protocol';
import { EmptyState } from '../../components/empty-state.tsx';
import { Paged } from '../../components/loading.tsx';
import { Page } from '../../components/page.tsx';
import { Row, Rows } from '../../components/rows.tsx';
import { usePagedList } from '../../data/queries.ts';
import { Dialog, useDialog } from '../../forms/form.tsx';
import { RelativeTime } from '../../text/time.tsx';
import { VisibleText } from '../../text/visible-text.tsx';
import { MemoryPage } from './memory-page.tsx';
import { StoreBadges, StoreForm } from './store-form.tsx';
import { StorePage } from './store-page.tsx';

export default function Memory() {
  return (
    <Routes>
      <Route index element={<StoreList />} />
      <Route path=":store/memories/:memory" element={<MemoryPage />} />
      <Route path=":store/*" element={<StorePage />} />
    </Routes>
  );
}

function StoreList() {
  const navigate = useNavigate();
  const [include_archived, { toggle }] = useDisclosure();
  const form = useDialog();
  const list = usePagedList(['listMemoryStores', include_archived], (api, page) =>
    api.listMemoryStores({ page, include_archived }),
  );
  const actions = (
    <>
      <Checkbox label="Show archived" mr="xs" checked={include_archived} onChange={toggle} />
      <Button leftSection={<Plus size={15} />} onClick={() => form.open()}>
        New store
      </Button>
    </>
  );
  const empty = (
    <EmptyState icon={Brain} title="Nothing is remembered yet">
      Ask an agent to remember something, and its own store appears here. Or choose New store, fill it, and attach it to
      sessions.
    </EmptyState>
  );
  return (
    <Page title="Memory" width="narrow" description="What agents keep from one session to the next." actions={actions}>
      <Paged list={list} empty={empty}>
        {(stores) => (
          <Rows>
            {stores.map((store) => (
              <StoreRow key={store.id} store={store} />
            ))}
          </Rows>
        )}
      </Paged>
      <Dialog of={form} title="New memory store">
        <StoreForm onSaved={({ id }) => void navigate(`/memory/${id}`)} onCancel={form.close} />
      </Dialog>
    </Page>
  );
}

function StoreRow({ store }: { store: MemoryStore }) {
  const count = store.paddock.memory_count;
  return (
    <Row
      title={
        <Anchor component={Link} to={`/memory/${store.id}`} inherit>
          <VisibleText text={store.name} />
        </Anchor>
      }
      badges={<StoreBadges store={store} />}
      detail={
        <>
          <div>
            <VisibleText text={shorten(store.description, 200)} />
          </div>
          {count.toLocaleString('en-US')} {count === 1 ? 'memory' : 'memories'} · Created{' '}
          <RelativeTime at={store.created_at} />
        </>
      }
    />
  );
}
