import { useLayoutEffect } from 'react';
import type { Approval } from '#protocol';
import { createStore } from '../data/store.ts';

interface HeldApproval extends Approval {
  /** Whether it has ended, and not by this person's answer. */
  overtaken: boolean;
}

const held = createStore<readonly HeldApproval[]>([]);

/** The approvals that this person is busy with. Whatever lists cards keeps these, even after they have ended. */
export const useHeld = held.useValue;

export function useHold(approval: Approval, holding: boolean, overtaken: boolean): void {
  useLayoutEffect(() => {
    if (!holding) return undefined;
    const entry = { ...approval, overtaken };
    held.set([...held.get(), entry]);
    return () => held.set(held.get().filter((other) => other !== entry));
  }, [approval, holding, overtaken]);
}
