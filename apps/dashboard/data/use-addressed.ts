import { useDebouncedCallback } from '@mantine/hooks';
import { useState } from 'react';
import { useSearchParams } from 'react-router';

/** Filters that live in the address, so that a link or the Back button brings them back. It follows the typing after a pause. */
export function useAddressed<Name extends string>(defaults: Record<Name, string>) {
  const [address, setAddress] = useSearchParams();
  const [pending, setPending] = useState<Record<Name, string> | null>(null);
  const names = Object.keys(defaults) as Name[];
  const settled = { ...defaults };
  for (const name of names) settled[name] = address.get(name) ?? defaults[name];
  if (pending && names.every((name) => pending[name] === settled[name])) setPending(null);

  const settle = useDebouncedCallback((values: Record<Name, string>) => {
    const next = new URLSearchParams(address);
    for (const name of names) {
      if (values[name] === defaults[name]) next.delete(name);
      else next.set(name, values[name]);
    }
    setAddress(next, { replace: true });
  }, 200);
  const typed = pending ?? settled;
  const change = (some: Partial<Record<Name, string>>): void => {
    setPending({ ...typed, ...some });
    settle({ ...typed, ...some });
  };
  return { typed, settled, change };
}
