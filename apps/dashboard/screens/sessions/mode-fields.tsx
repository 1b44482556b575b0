import { Group, SegmentedControl, Switch, Tooltip } from '@mantine/core';
import { Mode, type Session } from '#protocol';

export type ModeSettings = Pick<Session['paddock'], 'mode' | 'unattended'>;

const MODES = [
  { value: 'execute', label: 'Execute' },
  { value: 'read_only', label: 'Read-only' },
];

export function ModeFields({
  value,
  onChange,
}: {
  value: ModeSettings;
  onChange: (change: Partial<ModeSettings>) => void;
}) {
  return (
    <Group gap="sm" wrap="nowrap">
      <SegmentedControl
        size="xs"
        aria-label="Mode"
        data={MODES}
        value={value.mode}
        onChange={(mode) => onChange({ mode: Mode.parse(mode) })}
      />
      <Tooltip label="Nobody is asked: a call that needs an approval is denied." refProp="rootRef" multiline maw={240}>
        <Switch
          size="xs"
          label="Unattended"
          checked={value.unattended}
          onChange={(event) => onChange({ unattended: event.currentTarget.checked })}
        />
      </Tooltip>
    </Group>
  );
}
