import { Anchor, Box, Group, Stack, Table, Text, UnstyledButton } from '@mantine/core';
import { useState } from 'react';
import type { UsageSum } from '#protocol';
import { formatTokens } from '../../components/format.ts';
import { VisibleText } from '../../components/visible-text.tsx';
import { costOf, COUNTERS, tokensOf, type Measure } from './figures.ts';

const FIRST_SHOWN = 8;

export type Share = UsageSum & { id: string; name: string };

interface SharesProps {
  shares: Share[];
  measure: Measure;
  onPick: (share: Share) => void;
}

export function ShareBars({ shares, measure, onPick }: SharesProps) {
  const [all, setAll] = useState(false);
  const sizeOf = (sum: UsageSum): number => (measure === 'cost' ? sum.priced_cost_usd : tokensOf(sum));
  const sorted = shares.toSorted((a, b) => sizeOf(b) - sizeOf(a));
  const largest = Math.max(...sorted.map(sizeOf)) || 1;
  return (
    <Stack gap="sm">
      {(all ? sorted : sorted.slice(0, FIRST_SHOWN)).map((share) => {
        const unpriced = measure === 'cost' && share.cost_usd === null;
        return (
          <UnstyledButton key={share.id} fz="sm" title="Show only this" onClick={() => onPick(share)}>
            <Group component="span" justify="space-between" wrap="nowrap" mb={4}>
              <VisibleText text={share.name} />
              <Text span inherit fw={550} flex="none" c={unpriced ? 'yellow' : undefined}>
                {measure === 'cost' ? costOf(share) : formatTokens(tokensOf(share))}
              </Text>
            </Group>
            <Box
              component="span"
              display="flex"
              h={6}
              bdrs="xl"
              bg={unpriced ? 'var(--wash-yellow)' : 'var(--wash-gray)'}
            >
              <Box component="span" bdrs="xl" bg="green.6" style={{ width: `${(100 * sizeOf(share)) / largest}%` }} />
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

export function ShareTable({ heading, shares }: { heading: string; shares: Share[] }) {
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
          {shares.map((share) => (
            <Table.Tr key={share.id}>
              <Table.Td>
                <VisibleText text={share.name} />
              </Table.Td>
              <Table.Td ta="right">{costOf(share)}</Table.Td>
              {[share.requests, share.unpriced_requests, ...COUNTERS.map(({ key }) => share.usage[key])].map(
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
