import { usePending } from '../data/pending.ts';
import { useRead } from '../data/queries.ts';

/** Reads one approval, and reads it again when it stops being pending. */
export function useApproval(id: string) {
  const { approvals } = usePending();
  const pending = approvals?.find((approval) => approval.id === id);
  return useRead(['getApproval', id, approvals && Boolean(pending)], (api) => api.getApproval(id), {
    initialData: pending,
    placeholderData: (previous) => (previous?.id === id ? previous : undefined),
    staleTime: ({ state }) => (pending || state.data?.status !== 'pending' ? Infinity : 0),
  });
}
