import { useDebouncedCallback } from '@mantine/hooks';
import { useState } from 'react';
import { useSearchParams } from 'react-router';

/** Keeps filters in the URL, so that a link or the Back button restores them. The URL is updated when typing pauses. */
export function useUrlFilters<Name extends string>(defaults: Record<Name, string>) {
  const [params, setParams] = useSearchParams();
  const [pending, setPending] = useState<Record<Name, string> | null>(null);
  const names = Object.keys(defaults) as Name[];
  const debounced = { ...defaults };
  for (const name of names) debounced[name] = params.get(name) ?? defaults[name];
  if (pending && names.every((name) => pending[name] === debounced[name])) setPending(null);

  const updateUrl = useDebouncedCallback((values: Record<Name, string>) => {
    const next = new URLSearchParams(params);
    for (const name of names) {
      if (values[name] === defaults[name]) next.delete(name);
      else next.set(name, values[name]);
    }
    setParams(next, { replace: true });
  }, 200);
  const typed = pending ?? debounced;
  const change = (some: Partial<Record<Name, string>>): void => {
    setPending({ ...typed, ...some });
    updateUrl({ ...typed, ...some });
  };
  return { typed, debounced, change };
}
