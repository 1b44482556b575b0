import { ActionIcon, Button, Group, Input, Paper, SimpleGrid, Stack, TextInput } from '@mantine/core';
import { Plus, Trash2 } from 'lucide-react';
import type { ProviderModel } from '#protocol';
import { MONOSPACE } from '../../editing/form.tsx';
import type { PlacedRefusal } from '../../editing/refusal.ts';

const NUMBERS = [
  { path: 'price.input', label: 'Input price', blank: 'No price' },
  { path: 'price.output', label: 'Output price', blank: 'No price' },
  { path: 'context_window', label: 'Context window', blank: 'Default' },
  { path: 'price.cache_read', label: 'Cache read price', blank: 'As input' },
  { path: 'price.cache_write', label: 'Cache write price', blank: 'As input' },
  { path: 'max_output_tokens', label: 'Max output tokens', blank: 'Default' },
] as const;

type Path = 'id' | (typeof NUMBERS)[number]['path'];

/** A model as it is typed. */
export type ModelRow = Record<Path, string>;

export const rowOf = ({ id, price, context_window, max_output_tokens }: ProviderModel): ModelRow => ({
  id,
  'price.input': String(price?.input ?? ''),
  'price.output': String(price?.output ?? ''),
  'price.cache_read': String(price?.cache_read ?? ''),
  'price.cache_write': String(price?.cache_write ?? ''),
  context_window: String(context_window ?? ''),
  max_output_tokens: String(max_output_tokens ?? ''),
});

const hasPrice = (row: ModelRow): boolean => NUMBERS.some(({ path }) => path.startsWith('price.') && row[path] !== '');

/** The form requires the input and output prices once any price is given, so a blank is never sent as zero. */
export function modelOf(row: ModelRow): ProviderModel {
  const number = (path: Path): number | undefined => (row[path] === '' ? undefined : Number(row[path]));
  const [input, output] = [number('price.input'), number('price.output')];
  const cache = { cache_read: number('price.cache_read'), cache_write: number('price.cache_write') };
  return {
    id: row.id,
    context_window: number('context_window'),
    max_output_tokens: number('max_output_tokens'),
    ...(input !== undefined && output !== undefined && { price: { input, output, ...cache } }),
  };
}

export const pathsOf = (rows: ModelRow[]): string[] =>
  rows.flatMap((row, index) => Object.keys(row).map((path) => `models[${index}].${path}`));

interface ModelFieldsProps {
  rows: ModelRow[];
  refusal: PlacedRefusal;
  onChange: (rows: ModelRow[]) => void;
}

export function ModelFields({ rows, refusal, onChange }: ModelFieldsProps) {
  return (
    <Stack gap="xs">
      <Input.Wrapper
        label="Models"
        labelElement="div"
        description="Prices are USD a million tokens; without them, the cost is unknown. With no model listed, agents may name any id, and the test offers those that it finds."
      />
      {rows.map((row, index) => {
        const field = (path: Path) => ({
          size: 'xs',
          withAsterisk: false,
          required: path === 'id' || (hasPrice(row) && ['price.input', 'price.output'].includes(path)),
          value: row[path],
          error: refusal.at[`models[${index}].${path}`],
          onChange: (event: { currentTarget: HTMLInputElement }) =>
            onChange(rows.with(index, { ...row, [path]: event.currentTarget.value })),
        });
        return (
          <Paper key={index} role="group" aria-label={`Model ${index + 1}`} withBorder p="sm" radius="md">
            <Group gap="xs" align="flex-end" mb="xs" wrap="nowrap">
              <TextInput label="Model id" flex={1} styles={MONOSPACE} spellCheck={false} {...field('id')} />
              <ActionIcon
                variant="subtle"
                color="gray"
                aria-label="Remove this model"
                onClick={() => onChange(rows.toSpliced(index, 1))}
              >
                <Trash2 size={15} />
              </ActionIcon>
            </Group>
            <SimpleGrid cols={{ base: 2, xs: 3 }} spacing="xs" verticalSpacing="xs">
              {NUMBERS.map(({ path, label, blank }) => (
                <TextInput key={path} type="number" step="any" label={label} placeholder={blank} {...field(path)} />
              ))}
            </SimpleGrid>
          </Paper>
        );
      })}
      <Button
        size="xs"
        variant="default"
        w="fit-content"
        leftSection={<Plus size={14} />}
        onClick={() => onChange([...rows, rowOf({ id: '' })])}
      >
        Add a model
      </Button>
    </Stack>
  );
}
