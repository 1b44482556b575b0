// The permissions of an MCP server's tools, however the server is reached.
import { Group, NativeSelect, TextInput } from '@mantine/core';
import { PermissionPolicy } from '#protocol';
import { Entries } from '../../forms/entries.tsx';
import type { FieldErrors } from '../../forms/field-errors.ts';
import { bindEntry, VERBATIM } from '../../forms/form.tsx';
import { ASKING, toolsetPath, type ToolsetFields } from './fields.ts';
import { PERMISSIONS } from './tools.tsx';

type ToolSetting = ToolsetFields['default_config'];

const ASKS: ToolSetting = { enabled: true, permission_policy: ASKING };
export const BLANK_TOOLSET: ToolsetFields = { name: '', default_config: ASKS, configs: [] };

/** The paths whose errors are shown. The server's name is listed to hide an error that repeats the server's own. */
export const toolsetPaths = ({ configs }: ToolsetFields, index: number): string[] => [
  `${toolsetPath(index)}.mcp_server_name`,
  ...configs.map((_config, place) => `${toolsetPath(index)}.configs[${place}]`),
];

export function SettingSelect({
  label,
  value,
  onChange,
}: {
  label: string;
  value: ToolSetting;
  onChange: (to: ToolSetting) => void;
}) {
  const settingOf = (type: string): ToolSetting => ({
    enabled: type !== 'off',
    permission_policy: type === 'off' ? value.permission_policy : PermissionPolicy.parse({ type }),
  });
  return (
    <NativeSelect
      label={label}
      w={140}
      data={[...PERMISSIONS, { value: 'off', label: 'Off' }]}
      value={value.enabled ? value.permission_policy.type : 'off'}
      onChange={({ currentTarget }) => onChange(settingOf(currentTarget.value))}
    />
  );
}

interface ExceptionsProps {
  server: ToolsetFields;
  /** Its place among all the agent's servers. */
  index: number;
  at: FieldErrors['at'];
  change: (patch: Pick<ToolsetFields, 'configs'>) => void;
}

export function Exceptions({ server, index, at, change }: ExceptionsProps) {
  return (
    <Entries
      noun="exception"
      entries={server.configs}
      blank={{ name: '', ...ASKS }}
      onChange={(configs) => change({ configs })}
    >
      {(config, changeConfig, place) => (
        <Group align="flex-start" gap="xs">
          <TextInput
            label="Except the tool"
            flex="1 1 8rem"
            {...VERBATIM}
            {...bindEntry(config, 'name', changeConfig)}
            error={at[`${toolsetPath(index)}.configs[${place}]`]}
          />
          <SettingSelect label="Permission" value={config} onChange={changeConfig} />
        </Group>
      )}
    </Entries>
  );
}
