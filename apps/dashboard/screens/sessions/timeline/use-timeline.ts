import { useQueryClient } from '@tanstack/react-query';
import { useEffect, useRef, useState } from 'react';
import type { Order } from '#protocol';
import { useTenant } from '../../../data/tenant.ts';
import { EMPTY, fold, type TimelineInput } from './fold.ts';
import { readLog } from './read-log.ts';

/** Batches use a timer, because a hidden tab gets no animation frames. */
const BATCH_MS = 25;

/**
 * Follows a session's log. The calling component must be keyed by the session's id.
 * @returns `lastPage` has the last rows of a long log, which can be shown before `timeline` is there. It knows nothing of
 * earlier turns and jobs.
 */
export function useTimeline(sessionId: string) {
  const { api, live } = useTenant();
  const cache = useQueryClient();
  const [timeline, setTimeline] = useState(EMPTY);
  const [lastPage, setLastPage] = useState(EMPTY);
  const [failure, setFailure] = useState<{ of: unknown; error: Error }>();
  const folded = useRef(EMPTY);

  useEffect(() => {
    let batch: TimelineInput[] = [];
    let timer: number | undefined;
    function flush() {
      // A new output replaces the one of the same name, which an earlier row may offer.
      if (batch.some(({ type }) => type === 'outputs.collected'))
        void cache.invalidateQueries({ queryKey: ['getFile'] });
      folded.current = fold(folded.current, batch.splice(0));
      setTimeline(folded.current);
    }
    function arrive(input: TimelineInput) {
      if (batch.push(input) === 1) timer = window.setTimeout(flush, BATCH_MS);
    }
    const closing = new AbortController();
    const { signal } = closing;
    const readPage = (order: Order, page?: string) =>
      api.listEvents(sessionId, { extensions: true, order, page }, { signal, retries: 0 });
    const onLastPage = (events: TimelineInput[]) => setLastPage(fold(EMPTY, events));
    async function follow() {
      // If this fails, the socket brings the same events, and says what is wrong.
      if (folded.current.seq === 0) batch = await readLog(readPage, onLastPage).catch(() => []);
      if (signal.aborted) return;
      flush();
      const stop = live.session(sessionId, {
        after: folded.current.seq,
        onEvent: arrive,
        onDelta: arrive,
        onError: (error) => setFailure({ of: live, error }),
      });
      signal.addEventListener('abort', stop);
    }
    void follow();
    return () => {
      closing.abort();
      clearTimeout(timer);
    };
  }, [api, live, cache, sessionId]);

  return { timeline, lastPage, error: failure?.of === live ? failure.error : null };
}
