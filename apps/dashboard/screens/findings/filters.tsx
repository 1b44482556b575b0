import { Select, SimpleGrid, TextInput } from '@mantine/core';
import { FindingStatus, Severity } from '#protocol';
import { optionsOf, SEVERITIES, STATUSES } from './labels.tsx';

export const NO_FILTERS = {
  search: '',
  status: '',
  severity: '',
  category: '',
  tag: '',
  session_id: '',
  sort: 'severity',
};
type Filters = typeof NO_FILTERS;

const ANY = { '': 'Any' };

export function queryOf({ status, severity, sort, search, category, tag, session_id }: Filters) {
  const least = Severity.options.findIndex((each) => each === severity);
  return {
    status: FindingStatus.safeParse(status).data,
    severity: least < 0 ? undefined : Severity.options.slice(0, least + 1),
    search: search.trim() || undefined,
    category: category.trim() || undefined,
    tag: tag.trim() || undefined,
    session_id: session_id.trim() || undefined,
    sort: sort === 'newest' ? ('newest' as const) : ('severity' as const),
  };
}

export function FilterFields({ filters, onChange }: { filters: Filters; onChange: (some: Partial<Filters>) => void }) {
  const typed = (name: keyof Filters) => ({
    value: filters[name],
    onChange: (event: { currentTarget: HTMLInputElement }) => onChange({ [name]: event.currentTarget.value }),
  });
  const chosen = (name: keyof Filters, labels: Record<string, string>) => ({
    data: optionsOf(labels),
    value: filters[name],
    allowDeselect: false,
    onChange: (value: string | null) => onChange({ [name]: value ?? '' }),
  });
  return (
    <SimpleGrid component="search" cols={{ base: 2, sm: 3, lg: 6 }} spacing="xs" verticalSpacing="xs">
      <TextInput label="Search" placeholder="Title, text, target" {...typed('search')} />
      <Select label="Status" {...chosen('status', { ...ANY, ...STATUSES })} />
      <Select label="Severity, at least" {...chosen('severity', { ...ANY, ...SEVERITIES })} />
      <TextInput label="Category" placeholder="Any" {...typed('category')} />
      <TextInput label="Tag" placeholder="Any" {...typed('tag')} />
      <Select label="Order" {...chosen('sort', { severity: 'Worst first', newest: 'Newest first' })} />
      {filters.session_id && <TextInput label="Session id" {...typed('session_id')} />}
    </SimpleGrid>
  );
}
