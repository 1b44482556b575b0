import { Checkbox } from '@mantine/core';
import { useDisclosure } from '@mantine/hooks';
import { Brain } from 'lucide-react';
import { Route, Routes, useNavigate } from 'react-router';
import { shorten, type MemoryStore } from '#protocol';
import { NameLink, NewButton } from '../../components/controls.tsx';
import { EmptyState } from '../../components/empty-state.tsx';
import { Page } from '../../components/page.tsx';
import { PagedRows, Row } from '../../components/rows.tsx';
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
      <NewButton onClick={() => form.open()}>New store</NewButton>
    </>
  );
  const empty = (
    <EmptyState icon={Brain} title="Nothing is remembered yet">
      Ask an agent to remember something, and its own store appears here. Or choose New store, fill it, and attach it to
      sessions.
    </EmptyState>
  );
  return (
    <Page title="Memory" description="What agents keep from one session to the next." actions={actions}>
      <PagedRows list={list} empty={empty}>
        {(store) => <StoreRow key={store.id} store={store} />}
      </PagedRows>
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
      title={<NameLink to={`/memory/${store.id}`} text={store.name} />}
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
