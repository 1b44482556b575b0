import { Anchor, Badge, Button, Checkbox } from '@mantine/core';
import { useDisclosure } from '@mantine/hooks';
import { Plus, Vault } from 'lucide-react';
import { Link, Route, Routes, useNavigate } from 'react-router';
import { CopyIcon } from '../../components/copy.tsx';
import { EmptyState } from '../../components/empty-state.tsx';
import { Paged } from '../../components/loading.tsx';
import { NotFound } from '../../components/not-found.tsx';
import { Page } from '../../components/page.tsx';
import { Row, Rows } from '../../components/rows.tsx';
import { usePagedList } from '../../data/queries.ts';
import { Dialog, useDialog } from '../../forms/form.tsx';
import { RelativeTime } from '../../text/time.tsx';
import { VisibleText } from '../../text/visible-text.tsx';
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
      <Button leftSection={<Plus size={15} />} onClick={() => form.open()}>
        New vault
      </Button>
    </>
  );
  const empty = (
    <EmptyState icon={Vault} title="No vaults yet">
      Create one, add a token to it, and start a session with it. The agent can use the token, but never sees it.
    </EmptyState>
  );
  return (
    <Page
      title="Vaults"
      width="narrow"
      description="Secrets that sessions use, and nobody reads back."
      actions={actions}
    >
      <Paged list={list} empty={empty}>
        {(vaults) => (
          <Rows>
            {vaults.map(({ id, display_name, archived_at, created_at }) => (
              <Row
                key={id}
                title={
                  <Anchor component={Link} to={`/vaults/${id}`} inherit>
                    <VisibleText text={display_name} />
                  </Anchor>
                }
                badges={archived_at && <Badge color="gray">Archived</Badge>}
                detail={
                  <>
                    Created <RelativeTime at={created_at} />
                  </>
                }
                actions={<CopyIcon value={id} label="Copy the id" />}
              />
            ))}
          </Rows>
        )}
      </Paged>
      <Dialog of={form} title="New vault">
        <VaultForm onSaved={({ id }) => void navigate(`/vaults/${id}`)} onCancel={form.close} />
      </Dialog>
    </Page>
  );
}
