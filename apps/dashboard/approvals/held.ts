import { useLayoutEffect } from 'react';
import type { Approval } from '#protocol';
import { createStore } from '../data/store.ts';

interface HeldApproval extends Approval {
  /** Whether the approval has ended other than by the user's answer. */
  overtaken: boolean;
}

const held = createStore<readonly HeldApproval[]>([]);

/** The approvals that the user is busy with. A list of cards must keep showing these, even after they have ended. */
export const useHeld = held.useValue;

export function useHold(approval: Approval, holding: boolean, overtaken: boolean): void {
  useLayoutEffect(() => {
    if (!holding) return undefined;
    const entry = { ...approval, overtaken };
    held.set([...held.get(), entry]);
    return () => held.set(held.get().filter((other) => other !== entry));
  }, [approval, holding, overtaken]);
}
