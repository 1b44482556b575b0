import { Stack } from '@mantine/core';
import { useThrottledValue } from '@mantine/hooks';
import { useQueryClient } from '@tanstack/react-query';
import { Activity } from 'lucide-react';
import { useEffect } from 'react';
import { EmptyState } from '../components/empty-state.tsx';
import { Paged } from '../components/loading.tsx';
import { usePagedList } from '../data/queries.ts';
import { JobCard } from './job-card.tsx';

const REFRESH_MS = 1000;

/** @param revision Changes with each event of a job. */
export function Jobs({ sessionId, revision }: { sessionId: string; revision: number }) {
  const cache = useQueryClient();
  const list = usePagedList(['listJobs', sessionId], (api, page) => api.listJobs(sessionId, { page }));
  const heard = useThrottledValue(revision, REFRESH_MS);
  const behind = list.items.every(({ last_seq }) => last_seq < heard) && heard > 0 && !list.isPending;
  useEffect(() => {
    if (behind) void cache.invalidateQueries({ queryKey: ['listJobs', sessionId] });
  }, [cache, sessionId, behind, heard]);

  const empty = (
    <EmptyState icon={Activity} title="No jobs in this session">
      Ask the agent to run something in the background, or to watch a log and tell you what it sees.
    </EmptyState>
  );
  return (
    <Stack gap="sm">
      <Paged list={list} empty={empty}>
        {(jobs) => jobs.map((job) => <JobCard key={job.id} job={job} />)}
      </Paged>
    </Stack>
  );
}
