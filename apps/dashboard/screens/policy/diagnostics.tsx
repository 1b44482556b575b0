import { Anchor, Group, Stack, Text } from '@mantine/core';
import { CircleAlert, TriangleAlert } from 'lucide-react';
import { VisibleText } from '../../text/visible-text.tsx';
import type { PolicyDiagnostic } from './yaml-editor.tsx';

const SEVERITIES = {
  error: { Icon: CircleAlert, label: 'Error', color: 'var(--ink-red)' },
  warning: { Icon: TriangleAlert, label: 'Warning', color: 'var(--ink-yellow)' },
};

export function Diagnostics({
  diagnostics,
  onGoTo,
}: {
  diagnostics: PolicyDiagnostic[];
  onGoTo?: (diagnostic: PolicyDiagnostic) => void;
}) {
  if (diagnostics.length === 0) return null;
  return (
    <Stack component="ul" aria-label="Problems" gap={6} m={0} p={0}>
      {diagnostics.map((diagnostic, index) => {
        const { Icon, label, color } = SEVERITIES[diagnostic.severity];
        const place = diagnostic.line === null ? null : `Line ${diagnostic.line}`;
        return (
          <Group component="li" key={index} gap={8} align="flex-start" wrap="nowrap">
            <Icon size={15} color={color} role="img" aria-label={label} style={{ marginTop: 2 }} />
            <Text size="sm" miw={0}>
              {place && onGoTo ? (
                <Anchor component="button" inherit underline="always" onClick={() => onGoTo(diagnostic)}>
                  {place}
                </Anchor>
              ) : (
                place
              )}{' '}
              <VisibleText code text={diagnostic.path} /> <VisibleText text={diagnostic.message} />
            </Text>
          </Group>
        );
      })}
    </Stack>
  );
}
