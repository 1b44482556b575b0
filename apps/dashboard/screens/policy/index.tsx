import { Card } from '@mantine/core';
import type { CurrentPolicy } from '#protocol';
import { Loaded } from '../../components/loading.tsx';
import { Page } from '../../components/page.tsx';
import { RouteTabs } from '../../components/route-tabs.tsx';
import { Section } from '../../components/rows.tsx';
import { useRead } from '../../data/queries.ts';
import { useTenant } from '../../data/tenant.ts';
import { LeaveGuard, useDraft } from '../../editing/draft.tsx';
import { Editing } from './editing.tsx';
import { Grants } from './grants.tsx';
import { History } from './history.tsx';
import { YamlEditor } from './yaml-editor.tsx';

export default function Policy() {
  const policy = useRead(['getPolicy'], (api) => api.getPolicy());
  const baseline = useRead(['getBaseline'], (api) => api.getBaseline());
  return (
    <Page
      wide
      title="Policy"
      description="Decides for each tool call whether it runs, waits for a person or is refused."
    >
      <Loaded query={policy}>
        {(saved) => <Loaded query={baseline}>{(above) => <PolicyTabs saved={saved} baseline={above} />}</Loaded>}
      </Loaded>
    </Page>
  );
}

function PolicyTabs({ saved, baseline }: { saved: CurrentPolicy; baseline: CurrentPolicy }) {
  const { can } = useTenant();
  const draft = useDraft(saved, ({ source }) => source);
  return (
    <>
      <RouteTabs
        root="/policy"
        tabs={[
          { path: '', label: 'Rules', content: <Editing saved={saved} draft={draft} /> },
          can('admin') && { path: 'history', label: 'History', content: <History draft={draft} /> },
          { path: 'grants', label: 'Grants', content: <Grants /> },
          baseline.version > 0 && { path: 'baseline', label: 'Baseline', content: <Baseline {...baseline} /> },
        ]}
      />
      {draft.dirty && <LeaveGuard within="/policy" />}
    </>
  );
}

function Baseline({ version, source }: CurrentPolicy) {
  return (
    <Section
      title={`The operator's baseline, version ${version}`}
      description="It judges every call beside your policy. The stricter decision and the lower limit win. Only the operator can change it."
    >
      <Card p={0}>
        <YamlEditor label="Baseline" value={source} />
      </Card>
    </Section>
  );
}
