import { notifications } from '@mantine/notifications';
import { useInfiniteQuery, useQuery, useQueryClient, type UseQueryOptions } from '@tanstack/react-query';
import { useMemo, useRef } from 'react';
import { PaddockError, type Client } from '#client';
import type { Api, Page } from '#protocol';
import { inPlainWords } from '../text/plain-words.ts';
import { useDedupedMutation } from './duplicates.ts';
import { useTenant } from './tenant.ts';

/** The route's name, then whatever the reply depends on. */
type QueryKey = readonly [route: keyof Api, ...inputs: unknown[]];

export function useRead<Reply>(
  key: QueryKey,
  read: (api: Client, signal: AbortSignal) => Promise<Reply>,
  options?: Omit<UseQueryOptions<Reply>, 'queryKey' | 'queryFn'>,
) {
  const { api } = useTenant();
  return useQuery({ ...options, queryKey: key, queryFn: ({ signal }) => read(api, signal) });
}

/** A file that has been deleted keeps its last reply, so that a session can go on showing its name. */
export function useFile(id: string, options?: { staleTime: number }) {
  return useRead(['getFile', id], (api) => api.getFile(id), { ...options, meta: { keepIfDeleted: true } });
}

export function usePagedList<Item>(
  key: QueryKey,
  read: (api: Client, page: string | undefined) => Promise<Page<Item>>,
  refetchInterval?: (items: Item[]) => number,
) {
  const { api } = useTenant();
  const { data, error, isPending, hasNextPage, isFetchingNextPage, fetchNextPage, refetch } = useInfiniteQuery({
    queryKey: [...key, 'pages'],
    queryFn: ({ pageParam }) => read(api, pageParam || undefined),
    initialPageParam: '',
    getNextPageParam: (page) => page.next_page,
    refetchInterval: ({ state }) => refetchInterval?.(state.data?.pages.flatMap((page) => page.data) ?? []),
  });
  return {
    items: useMemo(() => data?.pages.flatMap((page) => page.data) ?? [], [data]),
    error,
    isPending,
    hasMore: hasNextPage,
    isLoadingMore: isFetchingNextPage,
    loadMore: () => void fetchNextPage(),
    refetch: () => void refetch(),
  };
}
export type PagedList<Item> = ReturnType<typeof usePagedList<Item>>;

export interface ActionOptions<Reply> {
  /** The routes whose replies the action makes stale. */
  refresh?: (keyof Api)[];
  /** A toast for success. */
  done?: string;
  /** Set this if the caller shows `error` itself. Otherwise a failure shows a toast. */
  inline?: boolean;
  /** Set this if the action is harmless to repeat and a later run must not count as a retry, as with an interrupt. */
  repeatable?: boolean;
  onSuccess?: (reply: Reply) => void;
}

/** Returns the resource's current version if an update was refused because the resource had changed. */
export const conflictIn = (error: unknown): unknown =>
  error instanceof PaddockError && error.code === 'version_conflict' ? error.details.current : undefined;

/** An action takes effect once, also if it is started twice, or tried again after its reply was lost. */
export function useAction<Reply, Input = void>(
  act: (api: Client, input: Input) => Promise<Reply>,
  { refresh = [], done, inline, repeatable, onSuccess }: ActionOptions<Reply> = {},
) {
  const { api } = useTenant();
  const cache = useQueryClient();
  // This client keeps the idempotency keys of every attempt since the last success.
  const tries = useRef<Client>(undefined);
  const reread = () => Promise.all(refresh.map((route) => cache.invalidateQueries({ queryKey: [route] })));
  return useDedupedMutation({
    mutationFn: (input: Input) => act(repeatable ? api : (tries.current ??= api.once()), input),
    async onSuccess(reply) {
      tries.current = undefined;
      await reread();
      if (done) notifications.show({ id: done, message: done });
      onSuccess?.(reply);
    },
    onError(error) {
      if (conflictIn(error)) void reread();
      if (!inline) notifications.show({ color: 'red', message: inPlainWords(error), autoClose: 10_000 });
    },
  });
}
