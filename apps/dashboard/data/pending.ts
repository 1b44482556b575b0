import { createContext, use, useEffect, useState } from 'react';
import type { Live } from '#client';
import type { Approval } from '#protocol';

export interface PendingApprovals {
  /** Oldest first, so that a new one never moves the cards that someone is reading. Undefined until the first snapshot. */
  approvals: Approval[] | undefined;
  /** Whether more are pending than a snapshot holds. */
  truncated: boolean;
  error: Error | null;
}

const UNKNOWN: PendingApprovals = { approvals: undefined, truncated: false, error: null };

export const PendingContext = createContext(UNKNOWN);

/** The tenant's pending approvals, live. */
export const usePending = (): PendingApprovals => use(PendingContext);

export const oldestFirst = (approvals: Approval[]): Approval[] =>
  approvals.toSorted((a, b) => a.created_at.localeCompare(b.created_at) || (a.id < b.id ? -1 : 1));

export function usePendingFeed(live: Live | null): PendingApprovals {
  const [pending, setPending] = useState(UNKNOWN);
  const drained = pending.truncated && pending.approvals?.length === 0;
  useEffect(
    () =>
      live?.channel('approvals', {
        onSnapshot: (items, truncated) => setPending({ approvals: oldestFirst(items), truncated, error: null }),
        onChange: (item) =>
          setPending((known) => {
            const others = known.approvals?.filter(({ id }) => id !== item.id) ?? [];
            return { ...known, approvals: item.status === 'pending' ? oldestFirst([...others, item]) : others };
          }),
        onError: (error) => setPending({ ...UNKNOWN, error }),
      }),
    // Subscribing again fetches the approvals that the last snapshot left out.
    [live, drained],
  );
  return pending;
}
