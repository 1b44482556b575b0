import { Box, Group, Paper, Text } from '@mantine/core';
import { Bar, CartesianGrid, ComposedChart, Line, ResponsiveContainer, Tooltip, XAxis, YAxis } from 'recharts';
import type { UsageReport, UsageSum } from '#protocol';
import { formatCount, formatTokens, formatUsd } from '../../text/format.ts';
import { costOf, COUNTERS, everyDay, formatDay, tokensOf, type UsageMeasure } from './figures.ts';

const AXIS = { tickLine: false, axisLine: false, tick: { fill: 'var(--ink-gray)', fontSize: 12 } };
const BAR = { stackId: 'day', maxBarSize: 36, isAnimationActive: false };
const COST = { label: 'Cost', color: 'var(--mantine-color-green-6)' };
const UNPRICED = { label: 'Has requests without a price', color: 'var(--attention)' };

export function DayChart({ report, measure }: { report: UsageReport; measure: UsageMeasure }) {
  const days = everyDay(report);
  const cost = measure === 'cost';
  const legend = cost ? [COST, ...(report.total.cost_usd === null ? [UNPRICED] : [])] : COUNTERS;
  return (
    <>
      <ResponsiveContainer height={240}>
        <ComposedChart data={days} margin={{ top: 8, right: 4 }} aria-label={`Chart of ${measure} by day`}>
          <CartesianGrid vertical={false} stroke="var(--line)" />
          <XAxis {...AXIS} dataKey="day" tickFormatter={formatDay} minTickGap={24} />
          <YAxis
            {...AXIS}
            width={58}
            tickFormatter={(value: number) => (cost ? formatUsd(value) : formatTokens(value))}
          />
          <Tooltip
            isAnimationActive={false}
            cursor={{ stroke: 'var(--ink-gray)', strokeDasharray: '3 3' }}
            content={({ label }) => {
              const sum = days.find(({ day }) => day === label);
              return sum && <DayCard {...sum} />;
            }}
          />
          {cost ? (
            <>
              <Bar {...BAR} dataKey="priced_cost_usd" fill={COST.color} radius={[3, 3, 0, 0]} />
              <Line
                dataKey={(sum: UsageSum) => (sum.cost_usd === null ? sum.priced_cost_usd : null)}
                stroke="none"
                dot={{ r: 4.5, fill: UNPRICED.color, stroke: 'var(--surface)' }}
                activeDot={false}
                isAnimationActive={false}
              />
            </>
          ) : (
            COUNTERS.map(({ key, color }) => <Bar {...BAR} key={key} dataKey={`usage.${key}`} fill={color} />)
          )}
        </ComposedChart>
      </ResponsiveContainer>
      <Group gap="md" justify="center" mt={4} style={{ rowGap: 2 }}>
        {legend.map(({ label, color }) => (
          <Group key={label} gap={6} fz="xs" c="dimmed">
            <Box w={9} h={9} bdrs="xl" bg={color} /> {label}
          </Group>
        ))}
      </Group>
    </>
  );
}

function DayCard({ day, ...sum }: UsageReport['by_day'][number]) {
  return (
    <Paper withBorder shadow="sm" radius="md" px="sm" py={6}>
      <Text size="sm" fw={600}>
        {formatDay(day)}: {costOf(sum)}
      </Text>
      <Text size="xs" c="dimmed">
        {formatTokens(tokensOf(sum))} tokens in {formatCount(sum.requests, 'request')}
      </Text>
    </Paper>
  );
}
