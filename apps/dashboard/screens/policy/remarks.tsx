import { Anchor, Group, Stack, Text } from '@mantine/core';
import { CircleAlert, TriangleAlert } from 'lucide-react';
import { VisibleText } from '../../components/visible-text.tsx';
import type { Remark } from './yaml-editor.tsx';

const SEVERITIES = {
  error: { Icon: CircleAlert, label: 'Error', color: 'var(--ink-red)' },
  warning: { Icon: TriangleAlert, label: 'Warning', color: 'var(--ink-yellow)' },
};

export function Remarks({ remarks, onGoTo }: { remarks: Remark[]; onGoTo?: (remark: Remark) => void }) {
  if (remarks.length === 0) return null;
  return (
    <Stack component="ul" aria-label="Problems" gap={6} m={0} p={0}>
      {remarks.map((remark, index) => {
        const { Icon, label, color } = SEVERITIES[remark.severity];
        const place = remark.line === null ? null : `Line ${remark.line}`;
        return (
          <Group component="li" key={index} gap={8} align="flex-start" wrap="nowrap">
            <Icon size={15} color={color} role="img" aria-label={label} style={{ marginTop: 2 }} />
            <Text size="sm" miw={0}>
              {place && onGoTo ? (
                <Anchor component="button" inherit underline="always" onClick={() => onGoTo(remark)}>
                  {place}
                </Anchor>
              ) : (
                place
              )}{' '}
              <VisibleText code text={remark.path} /> <VisibleText text={remark.message} />
            </Text>
          </Group>
        );
      })}
    </Stack>
  );
}
