import { Badge, Checkbox } from '@mantine/core';
import { useDisclosure } from '@mantine/hooks';
import { Vault } from 'lucide-react';
import { Route, Routes, useNavigate } from 'react-router';
import { NameLink, NewButton } from '../../components/controls.tsx';
import { CopyIcon } from '../../components/copy.tsx';
import { EmptyState } from '../../components/empty-state.tsx';
import { NotFound } from '../../components/not-found.tsx';
import { Page } from '../../components/page.tsx';
import { PagedRows, Row } from '../../components/rows.tsx';
import { usePagedList } from '../../data/queries.ts';
import { Dialog, useDialog } from '../../forms/form.tsx';
import { RelativeTime } from '../../text/time.tsx';
import { VaultForm } from './vault-form.tsx';
import { VaultPage } from './vault-page.tsx';

export default function Vaults() {
  return (
    <Routes>
      <Route index element={<VaultList />} />
      <Route path=":id" element={<VaultPage />} />
      <Route path="*" element={<NotFound />} />
    </Routes>
  );
}

function VaultList() {
  const navigate = useNavigate();
  const [include_archived, { toggle }] = useDisclosure();
  const form = useDialog();
  const list = usePagedList(['listVaults', include_archived], (api, page) =>
    api.listVaults({ page, include_archived }),
  );
  const actions = (
    <>
      <Checkbox label="Show archived" mr="xs" checked={include_archived} onChange={toggle} />
      <NewButton onClick={() => form.open()}>New vault</NewButton>
    </>
  );
  const empty = (
    <EmptyState icon={Vault} title="No vaults yet">
      Create one, add a token to it, and start a session with it. The agent can use the token, but never sees it.
    </EmptyState>
  );
  return (
    <Page title="Vaults" description="Secrets that sessions use, and nobody reads back." actions={actions}>
      <PagedRows list={list} empty={empty}>
        {({ id, display_name, archived_at, created_at }) => (
          <Row
            key={id}
            title={<NameLink to={`/vaults/${id}`} text={display_name} />}
            badges={archived_at && <Badge color="gray">Archived</Badge>}
            detail={
              <>
                Created <RelativeTime at={created_at} />
              </>
            }
            actions={<CopyIcon value={id} />}
          />
        )}
      </PagedRows>
      <Dialog of={form} title="New vault">
        <VaultForm onSaved={({ id }) => void navigate(`/vaults/${id}`)} onCancel={form.close} />
      </Dialog>
    </Page>
  );
}
