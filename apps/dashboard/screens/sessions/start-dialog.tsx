import { Alert, Anchor, Button, Group, Modal, NativeSelect, SimpleGrid, Stack, Textarea } from '@mantine/core';
import { getHotkeyHandler, useSetState } from '@mantine/hooks';
import { Link, useNavigate } from 'react-router';
import { shorten } from '#protocol';
import { ErrorNotice } from '../../components/error-notice.tsx';
import { spellOut } from '../../components/hidden-characters.ts';
import { useAction, useRead } from '../../data/queries.ts';
import { useTenant } from '../../data/tenant.ts';
import { ConductFields, type Conduct } from './conduct.tsx';

const TITLE_CHARACTERS = 80;

async function optionsOf(named: AsyncIterable<{ id: string; name: string }>) {
  const options = [];
  for await (const { id, name } of named) options.push({ value: id, label: spellOut(name) });
  return options;
}

/** What was typed outlives closing the dialog. */
export function StartDialog({ opened, onClose }: { opened: boolean; onClose: () => void }) {
  const { can } = useTenant();
  const navigate = useNavigate();
  const [form, setForm] = useSetState({ task: '', agent: '', environment: '' });
  const [conduct, setConduct] = useSetState<Conduct>({ mode: 'execute', unattended: false });
  const whenOpened = { enabled: opened };
  const models = useRead(['listModels'], (api) => api.listModels(), whenOpened);
  const agents = useRead(['listAgents', 'to start'], (api) => optionsOf(api.all.listAgents()), whenOpened);
  const environments = useRead(
    ['listEnvironments', 'to start'],
    (api) => optionsOf(api.all.listEnvironments()),
    whenOpened,
  );
  const task = form.task.trim();
  const start = useAction(
    (api) =>
      api.createSession({
        agent: form.agent || undefined,
        environment_id: form.environment || undefined,
        title: shorten(task.split('\n', 1).join(''), TITLE_CHARACTERS),
        initial_events: [{ type: 'user.message', content: [{ type: 'text', text: task }] }],
        paddock: conduct,
      }),
    { inline: true, onSuccess: ({ id }) => void navigate(`/sessions/${id}`) },
  );
  function submit() {
    if (task && !start.isPending) start.mutate();
  }

  return (
    <Modal opened={opened} onClose={onClose} title="New session" size="lg">
      <Stack>
        {models.data?.data.every(({ scripted }) => scripted) && (
          <Alert color="yellow" p="sm">
            No real model is connected{models.data.data.length > 0 && ', so the agent will follow a script'}.{' '}
            {can('admin') ? (
              <Anchor component={Link} to="/settings" inherit underline="always">
                Connect one
              </Anchor>
            ) : (
              'An admin can connect one.'
            )}
          </Alert>
        )}
        <Textarea
          label="Task"
          placeholder="What should the agent do?"
          autosize
          minRows={4}
          maxRows={14}
          data-autofocus
          value={form.task}
          onChange={(event) => setForm({ task: event.currentTarget.value })}
          onKeyDown={getHotkeyHandler([['mod+Enter', submit]])}
        />
        <SimpleGrid cols={2}>
          <NativeSelect
            label="Agent"
            data={[{ value: '', label: 'The default' }, ...(agents.data ?? [])]}
            value={form.agent}
            onChange={(event) => setForm({ agent: event.currentTarget.value })}
          />
          <NativeSelect
            label="Environment"
            data={[{ value: '', label: 'The default' }, ...(environments.data ?? [])]}
            value={form.environment}
            onChange={(event) => setForm({ environment: event.currentTarget.value })}
          />
        </SimpleGrid>
        <ErrorNotice error={start.error ?? agents.error ?? environments.error} />
        <Group justify="space-between">
          <ConductFields value={conduct} onChange={setConduct} />
          <Button ml="auto" disabled={!task} loading={start.isPending} onClick={submit}>
            Start
          </Button>
        </Group>
      </Stack>
    </Modal>
  );
}
