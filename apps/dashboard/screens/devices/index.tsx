import { Checkbox } from '@mantine/core';
import { useDisclosure, useInterval } from '@mantine/hooks';
import { Laptop } from 'lucide-react';
import type { NewDevice } from '#protocol';
import { NewButton } from '../../components/controls.tsx';
import { EmptyState } from '../../components/empty-state.tsx';
import { Page } from '../../components/page.tsx';
import { PagedRows } from '../../components/rows.tsx';
import { usePagedList } from '../../data/queries.ts';
import { useTenant } from '../../data/tenant.ts';
import { Dialog, useDialog } from '../../forms/form.tsx';
import { SecretDialog, type OneTimeSecret } from '../../forms/secret-dialog.tsx';
import { DeviceForm } from './device-form.tsx';
import { DeviceRow } from './device-row.tsx';

const REFRESH_MS = 5000;

export default function Devices() {
  const { can } = useTenant();
  const [include_revoked, { toggle }] = useDisclosure();
  const form = useDialog();
  const secret = useDialog<OneTimeSecret>();
  const list = usePagedList(['listDevices', include_revoked], (api, page) =>
    api.listDevices({ page, include_revoked }),
  );
  useInterval(() => document.hidden || list.refetch(), REFRESH_MS, { autoInvoke: true });

  function added({ name, token }: NewDevice): void {
    form.close();
    secret.open({
      title: `Connect ${name}`,
      label: 'Command',
      value: `paddock device connect --url ${location.origin} --token ${token} --folder .`,
      advice:
        'Run this on that machine, in the folder that agents may work in, and leave it running. It asks at its terminal before each call. The token works once.',
    });
  }
  const actions = (
    <>
      <Checkbox label="Show revoked" mr="xs" checked={include_revoked} onChange={toggle} />
      {can('developer') && <NewButton onClick={() => form.open()}>Add device</NewButton>}
    </>
  );
  const empty = (
    <EmptyState icon={Laptop} title="No devices yet">
      {can('developer') ? 'Add your own machine' : 'A developer can add their own machine'}, and agents can ask to run
      commands and edit files there. Its own policy has the last word.
    </EmptyState>
  );
  return (
    <Page title="Devices" description="Machines on which agents may ask to work." actions={actions}>
      <PagedRows list={list} empty={empty}>
        {(device) => <DeviceRow key={device.id} device={device} />}
      </PagedRows>
      <Dialog of={form} title="Add a device">
        <DeviceForm onSaved={added} onCancel={form.close} />
      </Dialog>
      <SecretDialog of={secret} />
    </Page>
  );
}
