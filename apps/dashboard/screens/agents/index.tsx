import { Anchor, Badge, Button, Checkbox } from '@mantine/core';
import { useDisclosure } from '@mantine/hooks';
import { Bot, Plus } from 'lucide-react';
import { Link, Route, Routes } from 'react-router';
import { shorten, type Agent } from '#protocol';
import { EmptyState } from '../../components/empty-state.tsx';
import { Paged } from '../../components/loading.tsx';
import { Page } from '../../components/page.tsx';
import { Row, Rows } from '../../components/rows.tsx';
import { usePagedList } from '../../data/queries.ts';
import { RelativeTime } from '../../text/time.tsx';
import { VisibleText } from '../../text/visible-text.tsx';
import { AgentPage } from './agent-page.tsx';
import { useModels } from './model-picker.tsx';
import { NewAgent } from './new-agent.tsx';

export default function Agents() {
  return (
    <Routes>
      <Route index element={<AgentList />} />
      <Route path="new" element={<NewAgent />} />
      <Route path=":id/*" element={<AgentPage />} />
    </Routes>
  );
}

function AgentList() {
  const [include_archived, { toggle }] = useDisclosure();
  const list = usePagedList(['listAgents', include_archived], (api, page) =>
    api.listAgents({ page, include_archived }),
  );
  const scripted = useModels().data?.data.find((model) => model.scripted)?.id;
  const actions = (
    <>
      <Checkbox label="Show archived" mr="xs" checked={include_archived} onChange={toggle} />
      <Button component={Link} to="/agents/new" leftSection={<Plus size={15} />}>
        New agent
      </Button>
    </>
  );
  const empty = (
    <EmptyState icon={Bot} title="No agents yet">
      Choose New agent, pick its model and say what it is for. Then start a session with it.
    </EmptyState>
  );
  return (
    <Page title="Agents" width="narrow" description="A model, its instructions and its tools." actions={actions}>
      <Paged list={list} empty={empty}>
        {(agents) => (
          <Rows>
            {agents.map((agent) => (
              <AgentRow key={agent.id} agent={agent} scripted={agent.model.id === scripted} />
            ))}
          </Rows>
        )}
      </Paged>
    </Page>
  );
}

function AgentRow({ agent, scripted }: { agent: Agent; scripted: boolean }) {
  return (
    <Row
      title={
        <Anchor component={Link} to={`/agents/${agent.id}`} inherit>
          <VisibleText text={agent.name} />
        </Anchor>
      }
      badges={
        <>
          {scripted && <Badge color="yellow">Scripted</Badge>}
          {agent.archived_at && <Badge color="gray">Archived</Badge>}
        </>
      }
      detail={
        <>
          {agent.description && (
            <div>
              <VisibleText text={shorten(agent.description, 200)} />
            </div>
          )}
          <VisibleText code text={agent.model.id} /> · Version {agent.version} · <RelativeTime at={agent.updated_at} />
        </>
      }
    />
  );
}
