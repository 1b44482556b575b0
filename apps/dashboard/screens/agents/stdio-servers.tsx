import { Group, TextInput } from '@mantine/core';
import { MONOSPACE } from '../../components/controls.tsx';
import { Entries } from '../../forms/entries.tsx';
import { bindEntry, VERBATIM } from '../../forms/form.tsx';
import type { AgentFields, StdioServerFields } from './fields.ts';
import { BLANK_TOOLSET, Exceptions, SettingSelect, toolsetPaths } from './mcp-toolset.tsx';
import { FormSection, type FormSectionProps } from './tools.tsx';

const BLANK: StdioServerFields = { ...BLANK_TOOLSET, command: '', args: [], env: [] };
const CODE = { ...VERBATIM, styles: MONOSPACE };

const pathOf = (index: number, field: string): string => `paddock.mcp_servers[${index}].${field}`;

/** The paths whose errors these fields show. */
export const stdioServerPaths = ({ servers, stdioServers }: AgentFields): string[] =>
  stdioServers.flatMap((server, index) => [
    ...['name', 'command'].map((field) => pathOf(index, field)),
    ...server.args.map((_argument, place) => pathOf(index, `args[${place}]`)),
    ...(server.env.length > 0 ? [pathOf(index, 'env')] : []),
    ...toolsetPaths(server, servers.length + index),
  ]);

export function StdioServers({ fields, errors: { at }, onChange }: FormSectionProps) {
  return (
    <FormSection
      title="MCP servers in the sandbox"
      about="Programs that speak MCP over stdio. For a secret, write ${NAME} in a variable, and put NAME in a vault."
    >
      <Entries
        noun="stdio server"
        entries={fields.stdioServers}
        blank={BLANK}
        onChange={(stdioServers) => onChange({ stdioServers })}
      >
        {(server, change, index) => (
          <>
            <Group align="flex-start" gap="xs">
              <TextInput
                label="Server name"
                flex="1 1 8rem"
                {...VERBATIM}
                {...bindEntry(server, 'name', change)}
                error={at[pathOf(index, 'name')]}
              />
              <TextInput
                label="Program"
                placeholder="npx"
                flex="3 1 14rem"
                {...CODE}
                {...bindEntry(server, 'command', change)}
                error={at[pathOf(index, 'command')]}
              />
              <SettingSelect
                label="Its tools"
                value={server.default_config}
                onChange={(default_config) => change({ default_config })}
              />
            </Group>
            <Entries noun="argument" entries={server.args} blank={{ value: '' }} onChange={(args) => change({ args })}>
              {(argument, changeArgument, place) => (
                <TextInput
                  label="Argument"
                  {...CODE}
                  {...bindEntry(argument, 'value', changeArgument)}
                  error={at[pathOf(index, `args[${place}]`)]}
                />
              )}
            </Entries>
            <Entries
              noun="variable"
              entries={server.env}
              blank={{ name: '', value: '' }}
              onChange={(env) => change({ env })}
            >
              {(variable, changeVariable) => (
                <Group align="flex-start" gap="xs">
                  <TextInput
                    label="Variable"
                    flex="1 1 8rem"
                    {...CODE}
                    {...bindEntry(variable, 'name', changeVariable)}
                    error={at[pathOf(index, 'env')]}
                  />
                  <TextInput
                    label="Value"
                    flex="3 1 14rem"
                    {...CODE}
                    {...bindEntry(variable, 'value', changeVariable)}
                  />
                </Group>
              )}
            </Entries>
            <Exceptions server={server} index={fields.servers.length + index} at={at} change={change} />
          </>
        )}
      </Entries>
    </FormSection>
  );
}
