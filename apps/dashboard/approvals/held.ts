import { useLayoutEffect, useSyncExternalStore } from 'react';
import type { Approval } from '#protocol';

interface HeldApproval extends Approval {
  /** Whether it has ended, and not by this person's answer. */
  overtaken: boolean;
}

let held: readonly HeldApproval[] = [];
const listeners = new Set<() => void>();

function change(next: readonly HeldApproval[]): void {
  held = next;
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** The approvals that this person is busy with. Whatever lists cards keeps these, even after they have ended. */
export const useHeld = (): readonly HeldApproval[] => useSyncExternalStore(subscribe, () => held);

export function useHold(approval: Approval, holding: boolean, overtaken: boolean): void {
  useLayoutEffect(() => {
    if (!holding) return undefined;
    const entry = { ...approval, overtaken };
    change([...held, entry]);
    return () => change(held.filter((other) => other !== entry));
  }, [approval, holding, overtaken]);
}
