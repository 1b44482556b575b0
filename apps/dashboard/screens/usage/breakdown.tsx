import { Anchor, Box, Group, Stack, Table, Text, UnstyledButton } from '@mantine/core';
import { useState } from 'react';
import type { UsageSum } from '#protocol';
import { formatTokens } from '../../text/format.ts';
import { VisibleText } from '../../text/visible-text.tsx';
import { costOf, COUNTERS, tokensOf, type UsageMeasure } from './figures.ts';

const FIRST_SHOWN = 8;

export type UsageGroup = UsageSum & { id: string; name: string };

interface GroupBarsProps {
  groups: UsageGroup[];
  measure: UsageMeasure;
  onPick: (group: UsageGroup) => void;
}

export function GroupBars({ groups, measure, onPick }: GroupBarsProps) {
  const [all, setAll] = useState(false);
  const sizeOf = (sum: UsageSum): number => (measure === 'cost' ? sum.priced_cost_usd : tokensOf(sum));
  const sorted = groups.toSorted((a, b) => sizeOf(b) - sizeOf(a));
  const largest = Math.max(...sorted.map(sizeOf)) || 1;
  return (
    <Stack gap="sm">
      {(all ? sorted : sorted.slice(0, FIRST_SHOWN)).map((group) => {
        const unpriced = measure === 'cost' && group.cost_usd === null;
        return (
          <UnstyledButton key={group.id} fz="sm" title="Show only this" onClick={() => onPick(group)}>
            <Group component="span" justify="space-between" wrap="nowrap" mb={4}>
              <VisibleText text={group.name} />
              <Text span inherit fw={550} flex="none" c={unpriced ? 'yellow' : undefined}>
                {measure === 'cost' ? costOf(group) : formatTokens(tokensOf(group))}
              </Text>
            </Group>
            <Box
              component="span"
              display="flex"
              h={6}
              bdrs="xl"
              bg={unpriced ? 'var(--wash-yellow)' : 'var(--wash-gray)'}
            >
              <Box component="span" bdrs="xl" bg="green.6" style={{ width: `${(100 * sizeOf(group)) / largest}%` }} />
            </Box>
          </UnstyledButton>
        );
      })}
      {!all && sorted.length > FIRST_SHOWN && (
        <Anchor component="button" size="sm" w="fit-content" onClick={() => setAll(true)}>
          Show all {sorted.length}
        </Anchor>
      )}
    </Stack>
  );
}

export function GroupTable({ heading, groups }: { heading: string; groups: UsageGroup[] }) {
  const columns = ['Cost', 'Requests', 'Unpriced', ...COUNTERS.map(({ label }) => label)];
  return (
    <Box role="group" aria-label={`Table by ${heading.toLowerCase()}`} tabIndex={0} style={{ overflowX: 'auto' }}>
      <Table miw={760} layout="fixed" verticalSpacing={6} fz="sm">
        <Table.Thead>
          <Table.Tr>
            <Table.Th w="22%">{heading}</Table.Th>
            {columns.map((column, index) => (
              <Table.Th key={column} ta="right" w={index === 0 ? '18%' : undefined}>
                {column}
              </Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {groups.map((group) => (
            <Table.Tr key={group.id}>
              <Table.Td>
                <VisibleText text={group.name} />
              </Table.Td>
              <Table.Td ta="right">{costOf(group)}</Table.Td>
              {[group.requests, group.unpriced_requests, ...COUNTERS.map(({ key }) => group.usage[key])].map(
                (count, index) => (
                  <Table.Td key={index} ta="right">
                    {count.toLocaleString('en-US')}
                  </Table.Td>
                ),
              )}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </Box>
  );
}
