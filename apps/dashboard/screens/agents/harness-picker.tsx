import { NativeSelect } from '@mantine/core';
import type { Harness } from '#protocol';
import { useRead } from '../../data/queries.ts';
import type { FieldProps } from '../../forms/form.tsx';
import { escapeHidden } from '../../text/hidden-characters.ts';

export const useHarnesses = () => useRead(['listHarnesses'], (api) => api.listHarnesses());

export function statusLabelOf({ installed, allowed, problem }: Harness): string {
  if (!installed) return 'Not installed';
  if (!allowed) return 'Ruled out';
  return problem ? 'Not working' : 'Ready';
}

export function describeHarness({ name, provider_types, capabilities: { approvals, steering } }: Harness): string {
  if (name === 'native') return "Paddock's own loop, for any model.";
  return [
    `For models of the provider type ${provider_types.join(' or ')}.`,
    approvals ? 'It asks before it acts.' : 'It cannot ask, so it runs only read-only turns.',
    steering ? 'It can be steered.' : 'A message that steers waits for the end of its reply.',
  ].join(' ');
}

/** A harness with a problem can be selected, so that the user can read the remedy. The gateway refuses to save it. */
export function HarnessPicker({ value, error, onChange }: FieldProps<string>) {
  const harnesses = useHarnesses().data?.data ?? [];
  const chosen = harnesses.find(({ name }) => name === value);
  const options = harnesses.map((harness) => {
    const { name, version, problem } = harness;
    const words = [name, version, problem && `(${statusLabelOf(harness).toLowerCase()})`];
    return { value: name, label: escapeHidden(words.filter(Boolean).join(' ')) };
  });
  return (
    <NativeSelect
      label="Harness"
      data={chosen ? options : [{ value, label: value }, ...options]}
      value={value}
      description={chosen?.installed && describeHarness(chosen)}
      error={error ?? (chosen?.problem && escapeHidden(chosen.problem))}
      inputWrapperOrder={['label', 'input', 'error', 'description']}
      onChange={(event) => onChange(event.currentTarget.value)}
    />
  );
}
