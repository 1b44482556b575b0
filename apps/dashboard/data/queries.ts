import { notifications } from '@mantine/notifications';
import { useInfiniteQuery, useMutation, useQuery, useQueryClient, type UseQueryOptions } from '@tanstack/react-query';
import { useMemo } from 'react';
import type { Client } from '#client';
import { messageOf, type Api, type Page } from '#protocol';
import { useTenant } from './tenant.ts';

/** The route's name, then whatever the reply depends on. */
type Key = readonly [route: keyof Api, ...inputs: unknown[]];

export function useRead<Reply>(
  key: Key,
  read: (api: Client, signal: AbortSignal) => Promise<Reply>,
  options?: Omit<UseQueryOptions<Reply>, 'queryKey' | 'queryFn'>,
) {
  const { api } = useTenant();
  return useQuery({ ...options, queryKey: key, queryFn: ({ signal }) => read(api, signal) });
}

export function usePagedList<Item>(key: Key, read: (api: Client, page: string | undefined) => Promise<Page<Item>>) {
  const { api } = useTenant();
  const { data, error, isPending, hasNextPage, isFetchingNextPage, fetchNextPage, refetch } = useInfiniteQuery({
    queryKey: [...key, 'pages'],
    queryFn: ({ pageParam }) => read(api, pageParam || undefined),
    initialPageParam: '',
    getNextPageParam: (page) => page.next_page,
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

interface ActionOptions<Reply> {
  /** The routes whose replies the action makes stale. */
  refresh?: (keyof Api)[];
  /** A toast for success. */
  done?: string;
  /** Set it when the caller shows `error` itself. Otherwise a failure is a toast. */
  inline?: boolean;
  onSuccess?: (reply: Reply) => void;
}

export function useAction<Reply, Input = void>(
  act: (api: Client, input: Input) => Promise<Reply>,
  { refresh = [], done, inline, onSuccess }: ActionOptions<Reply> = {},
) {
  const { api } = useTenant();
  const cache = useQueryClient();
  return useMutation({
    mutationFn: (input: Input) => act(api, input),
    async onSuccess(reply) {
      await Promise.all(refresh.map((route) => cache.invalidateQueries({ queryKey: [route] })));
      if (done) notifications.show({ id: done, message: done });
      onSuccess?.(reply);
    },
    onError(error) {
      if (!inline) notifications.show({ color: 'red', message: messageOf(error), autoClose: 10_000 });
    },
  });
}
