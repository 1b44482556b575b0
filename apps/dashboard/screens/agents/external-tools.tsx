// The tools that run outside Paddock: on an MCP server, or in the client.
import { Group, Textarea, TextInput } from '@mantine/core';
import { MONOSPACE } from '../../components/controls.tsx';
import { Entries } from '../../forms/entries.tsx';
import { bindEntry, VERBATIM } from '../../forms/form.tsx';
import { BY_POLICY, customPath } from './fields.ts';
import type { AgentFields, CustomToolFields, ServerFields } from './fields.ts';
import { BLANK_TOOLSET, Exceptions, SettingSelect, toolsetPaths } from './mcp-toolset.tsx';
import { FormSection, PermissionSelect, type FormSectionProps } from './tools.tsx';

const BLANK_SERVER: ServerFields = { ...BLANK_TOOLSET, url: '' };
const BLANK_TOOL: CustomToolFields = {
  name: '',
  description: '',
  input_schema: JSON.stringify({ type: 'object', properties: {} }, null, 2),
  permission_policy: BY_POLICY,
};

/** The paths whose errors these fields show. */
export const externalToolPaths = (fields: AgentFields): string[] => [
  ...fields.servers.flatMap((server, index) => [
    `mcp_servers[${index}].name`,
    `mcp_servers[${index}].url`,
    ...toolsetPaths(server, index),
  ]),
  ...fields.custom.flatMap((_tool, index) =>
    ['name', 'description', 'input_schema'].map((name) => `${customPath(fields, index)}.${name}`),
  ),
];

export function Servers({ fields, errors: { at }, onChange }: FormSectionProps) {
  return (
    <FormSection
      title="MCP servers"
      about="Reached over streamable HTTP. A server's token goes in a vault, which a session is started with."
    >
      <Entries
        noun="server"
        entries={fields.servers}
        blank={BLANK_SERVER}
        onChange={(servers) => onChange({ servers })}
      >
        {(server, change, index) => (
          <>
            <Group align="flex-start" gap="xs">
              <TextInput
                label="Server name"
                flex="1 1 8rem"
                {...VERBATIM}
                {...bindEntry(server, 'name', change)}
                error={at[`mcp_servers[${index}].name`]}
              />
              <TextInput
                label="URL"
                placeholder="https://mcp.example.com/mcp"
                flex="3 1 14rem"
                {...VERBATIM}
                {...bindEntry(server, 'url', change)}
                error={at[`mcp_servers[${index}].url`]}
              />
              <SettingSelect
                label="Its tools"
                value={server.default_config}
                onChange={(default_config) => change({ default_config })}
              />
            </Group>
            <Exceptions server={server} index={index} at={at} change={change} />
          </>
        )}
      </Entries>
    </FormSection>
  );
}

export function CustomTools({ fields, errors: { at }, onChange }: FormSectionProps) {
  return (
    <FormSection title="Custom tools" about="Your own program runs these. The turn waits until it sends the result.">
      <Entries
        noun="custom tool"
        entries={fields.custom}
        blank={BLANK_TOOL}
        onChange={(custom) => onChange({ custom })}
      >
        {(tool, change, index) => {
          const field = (name: 'name' | 'description' | 'input_schema') => ({
            ...bindEntry(tool, name, change),
            error: at[`${customPath(fields, index)}.${name}`],
          });
          return (
            <>
              <Group align="flex-start" gap="xs">
                <TextInput label="Tool name" flex="1 1 8rem" {...VERBATIM} {...field('name')} />
                <PermissionSelect
                  label="Permission"
                  value={tool.permission_policy}
                  onChange={(permission_policy) => change({ permission_policy })}
                />
              </Group>
              <Textarea
                label="What it does"
                placeholder="The model reads this."
                autosize
                maxRows={8}
                {...field('description')}
              />
              <Textarea
                label="Input, as JSON Schema"
                styles={MONOSPACE}
                autosize
                maxRows={16}
                {...VERBATIM}
                {...field('input_schema')}
              />
            </>
          );
        }}
      </Entries>
    </FormSection>
  );
}
