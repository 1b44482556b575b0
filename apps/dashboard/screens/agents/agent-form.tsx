import {
  Card,
  Divider,
  Flex,
  Group,
  NativeSelect,
  Stack,
  Switch,
  Text,
  Textarea,
  TextInput,
  Title,
} from '@mantine/core';
import type { ComponentProps } from 'react';
import { PermissionPolicy, type ToolSwitch } from '#protocol';
import { binder, Form, refusalOf } from '../settings/parts/form.tsx';
import { TOOLS, type AgentFields, type ToolFields } from './fields.ts';
import { ModelPicker } from './model-picker.tsx';

const EFFORTS = ['low', 'medium', 'high', 'xhigh', 'max'] as const;

const PERMISSIONS = [
  { value: 'always_allow', label: 'Follow policy' },
  { value: 'auto', label: 'Auto' },
  { value: 'always_ask', label: 'Always ask' },
];

interface FieldsProps {
  fields: AgentFields;
  onChange: (fields: AgentFields) => void;
}

type AgentFormProps = FieldsProps & Omit<ComponentProps<typeof Form>, 'refusal'> & { archived?: boolean };

export function AgentForm({ fields, onChange, archived, children, ...form }: AgentFormProps) {
  const refusal = refusalOf(form.action.error, ['name', 'description', 'model', 'system', 'paddock.max_steps']);
  const change = (name: keyof AgentFields, value: AgentFields[typeof name]) => onChange({ ...fields, [name]: value });
  const field = binder<keyof AgentFields>(fields, change, refusal);
  return (
    <Form {...form} refusal={refusal}>
      <Flex component="fieldset" disabled={archived} direction="column" gap="md" bd={0} m={0} p={0} miw={0}>
        <Card p="lg">
          <Stack>
            <TextInput label="Name" required withAsterisk={false} autoComplete="off" {...field('name')} />
            <TextInput label="Description" placeholder="Optional, and only for people" {...field('description')} />
            <Group align="flex-start">
              <ModelPicker value={fields.model} error={refusal.at.model} onChange={(id) => change('model', id)} />
              <NativeSelect
                label="Effort"
                w={140}
                data={[{ value: '', label: 'Default' }, ...EFFORTS]}
                value={fields.effort ?? ''}
                onChange={({ currentTarget }) =>
                  change(
                    'effort',
                    EFFORTS.find((level) => level === currentTarget.value),
                  )
                }
              />
              <TextInput
                label="Max steps in a turn"
                type="number"
                w={140}
                placeholder="The policy's"
                {...field('max_steps')}
                error={refusal.at['paddock.max_steps']}
              />
            </Group>
            <Textarea
              label="Instructions"
              placeholder="The system prompt: what this agent is for, and how it should work."
              autosize
              minRows={5}
              maxRows={24}
              {...field('system')}
            />
          </Stack>
        </Card>
        <Tools fields={fields} onChange={onChange} />
      </Flex>
      {children}
    </Form>
  );
}

function Tools({ fields, onChange }: FieldsProps) {
  const monitors = fields.switches.includes('monitor');
  const changeTool = (changed: ToolFields): void =>
    onChange({ ...fields, tools: fields.tools.map((tool) => (tool.name === changed.name ? changed : tool)) });
  const flip = (name: ToolSwitch, on: boolean): void =>
    onChange({ ...fields, switches: on ? [...fields.switches, name] : fields.switches.filter((one) => one !== name) });
  return (
    <Card p="lg">
      <Stack gap="sm">
        <div>
          <Title order={2}>Tools</Title>
          <Text size="sm" c="dimmed">
            The policy judges every call, and an agent can only be stricter. Auto asks unless a rule allows the call or
            it only reads.
          </Text>
        </div>
        {fields.tools.map((tool, index) => (
          <Group key={tool.name} justify="space-between" wrap="nowrap" gap="xs">
            <Switch
              label={tool.name}
              description={TOOLS[index]?.does}
              checked={tool.enabled}
              onChange={(event) => changeTool({ ...tool, enabled: event.currentTarget.checked })}
            />
            <NativeSelect
              aria-label={`Permission for ${tool.name}`}
              w={140}
              flex="none"
              data={PERMISSIONS}
              disabled={!tool.enabled && !(monitors && tool.name === 'bash')}
              value={tool.permission_policy.type}
              onChange={({ currentTarget }) =>
                changeTool({ ...tool, permission_policy: PermissionPolicy.parse({ type: currentTarget.value }) })
              }
            />
          </Group>
        ))}
        <Divider color="var(--line)" />
        <Switch
          label="jobs"
          description={`Runs commands in the background, and hears when they end${monitors ? '. Included in monitor' : ''}`}
          checked={monitors || fields.switches.includes('jobs')}
          disabled={monitors}
          onChange={(event) => flip('jobs', event.currentTarget.checked)}
        />
        <Switch
          label="monitor"
          description="Watches a command or a WebSocket, and is woken by its lines. It has the permission of bash"
          checked={monitors}
          onChange={(event) => flip('monitor', event.currentTarget.checked)}
        />
      </Stack>
    </Card>
  );
}
