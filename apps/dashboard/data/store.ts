import { useSyncExternalStore } from 'react';

/** A value that lives outside React, with a hook that follows it. */
export function createStore<Value>(value: Value) {
  const listeners = new Set<() => void>();
  function subscribe(listener: () => void): () => void {
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }
  return {
    get: (): Value => value,
    set(next: Value): void {
      value = next;
      for (const listener of listeners) listener();
    },
    useValue: (): Value => useSyncExternalStore(subscribe, () => value),
  };
}
