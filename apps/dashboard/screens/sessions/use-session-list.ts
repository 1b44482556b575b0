import { useEffect, useMemo, useState } from 'react';
import type { Client } from '#client';
import type { ChannelItems, Page, Session } from '#protocol';
import { usePagedList } from '../../data/queries.ts';
import { useTenant } from '../../data/tenant.ts';
import type { DisplayStatus } from './status.tsx';

const REMEMBERED_CHANGES = 500;

/** The API cannot filter by waiting, but each such session has a pending approval. */
async function readWaiting(api: Client, page: string | undefined): Promise<Page<Session>> {
  const { data, next_page } = await api.listApprovals({ status: 'pending', page, limit: 25 });
  const ids = new Set(data.map(({ session_id }) => session_id));
  return { data: await Promise.all([...ids].map((id) => api.getSession(id))), next_page };
}

/** Merges the pages of a filtered list with the live changes, newest first. The live changes are not filtered. */
export function useSessionList(state: DisplayStatus | undefined, agentId: string | undefined) {
  const { live } = useTenant();
  const [changes, setChanges] = useState<ChannelItems['sessions'][]>([]);
  const [error, setError] = useState<Error | null>(null);
  const pages = usePagedList(['listSessions', state, agentId], (api, page) =>
    state === 'waiting'
      ? readWaiting(api, page)
      : api.listSessions({ page, limit: 100, statuses: state && [state], agent_id: agentId }),
  );
  useEffect(
    () =>
      live.channel('sessions', {
        onSnapshot(items) {
          setChanges(items);
          setError(null);
        },
        onChange: (item) =>
          setChanges((known) => [item, ...known.filter(({ id }) => id !== item.id)].slice(0, REMEMBERED_CHANGES)),
        onError: setError,
      }),
    [live],
  );

  const items = useMemo(() => {
    const sessions = new Map(pages.items.map((session) => [session.id, session]));
    for (const item of changes) {
      if (item.type === 'session_deleted') sessions.delete(item.id);
      else if (item.paddock.last_seq >= (sessions.get(item.id)?.paddock.last_seq ?? 0)) sessions.set(item.id, item);
    }
    return [...sessions.values()].toSorted((a, b) => (a.id < b.id ? 1 : -1));
  }, [pages.items, changes]);
  return { ...pages, items, error: pages.error ?? error };
}
