import { Button, Group, Loader, Text } from '@mantine/core';
import { Hourglass, MessagesSquare, SearchX } from 'lucide-react';
import { useEffect, useState, type ReactNode } from 'react';
import { Link, Route, Routes, useMatch } from 'react-router';
import { PaddockError } from '#client';
import type { Session } from '#protocol';
import { SessionAttachments } from '../../attachments/session-attachments.tsx';
import { SmallButton } from '../../components/controls.tsx';
import { EmptyState } from '../../components/empty-state.tsx';
import { ErrorNotice } from '../../components/error-notice.tsx';
import { Loaded, Loading } from '../../components/loading.tsx';
import { NotFound } from '../../components/not-found.tsx';
import { Page } from '../../components/page.tsx';
import { useRead } from '../../data/queries.ts';
import { useTenant } from '../../data/tenant.ts';
import { Jobs } from '../../jobs/session-jobs.tsx';
import { SessionTerminal } from '../../terminal/session-terminal.tsx';
import { SessionPorts } from '../../previews/session-ports.tsx';
import { Remedies } from '../../remedies/remedies.tsx';
import { inPlainWords } from '../../text/plain-words.ts';
import { Elapsed, TimeLeft, useHasElapsed } from '../../text/time.tsx';
import { UndoDialogs } from '../../undo/actions.tsx';
import { SessionChanges } from './changes.tsx';
import { Composer, useInterrupt } from './composer.tsx';
import { Files } from './files.tsx';
import { Forks } from './forks.tsx';
import { SessionHeader, useHasTerminal } from './session-header.tsx';
import classes from './sessions.module.css';
import { Threads } from './threads.tsx';
import type { Timeline } from './timeline/fold.ts';
import { useTimeline } from './timeline/use-timeline.ts';
import { TimelineView } from './timeline/view.tsx';
import { useLiveWorkspace } from './use-live-workspace.ts';

const WAIT_POLL_MS = 2000;
const SLOW_REQUEST_SECONDS = 15;

const isMissing = (error: unknown) => error instanceof PaddockError && error.status === 404;

export function SessionPage({ id }: { id: string }) {
  const { timeline, lastPage, error } = useTimeline(id);
  const query = useRead(['getSession', id], (api) => api.getSession(id), {
    // What a turn waits for can change without an event.
    refetchInterval: ({ state: { data } }) =>
      data?.status === 'running' || data?.status === 'rescheduling' ? WAIT_POLL_MS : false,
  });
  const { data: session, isFetching, isError, refetch } = query;
  useLiveWorkspace(timeline);
  const hasTerminal = useHasTerminal(session);
  const atTerminal = useMatch('/sessions/:id/terminal') !== null;
  const behind = session !== undefined && session.paddock.last_seq < timeline.sessionSeq && !timeline.deleted;
  useEffect(() => {
    if (behind && !isFetching && !isError) void refetch();
  }, [behind, isFetching, isError, refetch, session]);

  if (timeline.deleted || isMissing(error) || isMissing(query.error)) return <Gone />;
  if (!session) {
    return (
      <Pane>
        <Loaded query={query}>{() => null}</Loaded>
      </Pane>
    );
  }
  const changes = <SessionChanges sessionId={id} timeline={timeline} />;
  const files = <Files sessionId={id} />;
  const jobs = <Jobs sessionId={id} revision={timeline.jobsSeq} />;
  return (
    <div className={classes.page}>
      <SessionHeader
        session={session}
        jobs={timeline.jobs.size}
        hasThreads={timeline.hasThreads}
        pullRequests={timeline.pullRequests}
      />
      {!session.archived_at && !session.paddock.self_hosted && (
        <SessionPorts sessionId={id} isActive={timeline.inTurn || timeline.jobs.size > 0} />
      )}
      <ErrorNotice error={error} />
      <ErrorNotice error={query.error} onRetry={refetch} />
      <Routes>
        <Route index element={<Conversation session={session} timeline={timeline} lastPage={lastPage} />} />
        <Route path="changes" element={<Pane wide>{changes}</Pane>} />
        <Route path="files" element={<Pane>{files}</Pane>} />
        <Route
          path="attachments"
          element={
            <Pane>
              <SessionAttachments session={session} />
            </Pane>
          }
        />
        <Route
          path="threads"
          element={
            <Pane>
              <Threads sessionId={id} revision={timeline.sessionSeq} />
            </Pane>
          }
        />
        <Route path="jobs" element={<Pane>{jobs}</Pane>} />
        <Route
          path="forks"
          element={
            <Pane wide>
              <Forks session={session} />
            </Pane>
          }
        />
        {hasTerminal && <Route path="terminal" element={null} />}
        <Route path="*" element={<NotFound />} />
      </Routes>
      {hasTerminal && <SessionTerminal key={id} sessionId={id} hidden={!atTerminal} />}
    </div>
  );
}

const Pane = ({ wide, children }: { wide?: boolean; children: ReactNode }) => (
  <div className={classes.pane} data-wide={wide}>
    <div>{children}</div>
  </div>
);

function Conversation({ session, timeline, lastPage }: { session: Session; timeline: Timeline; lastPage: Timeline }) {
  const { can, member } = useTenant();
  // Until the existing events have all arrived, show only their end, or the history would scroll past as it loads.
  const [past] = useState(session.paddock.last_seq);
  const isLoading = timeline.seq < past;
  const shown = isLoading ? lastPage : timeline;
  const writable = can('developer') && !session.archived_at && !session.paddock.parent_session_id;
  const interrupt = useInterrupt(session.id);
  return (
    <>
      {shown.items.length + shown.queued.length > 0 ? (
        <UndoDialogs session={session}>
          <TimelineView timeline={shown} />
        </UndoDialogs>
      ) : isLoading ? (
        <Pane>
          <Loading />
        </Pane>
      ) : (
        <Pane>
          <EmptyState icon={MessagesSquare} title="Nothing has been said yet">
            {writable ? 'Write below to give the agent its first task.' : 'The first message will appear here.'}
          </EmptyState>
        </Pane>
      )}
      <div className={classes.foot}>
        <Remedies session={session} errors={timeline.errors} writable={writable} />
        <Group gap={8} mih={24} c="dimmed" fz="xs" wrap="nowrap">
          <Activity session={session} timeline={timeline} />
        </Group>
        {writable ? (
          <Composer session={session} inTurn={timeline.inTurn} />
        ) : (
          <Text size="sm" c="dimmed" ta="center">
            {session.archived_at
              ? 'This session is archived, and can only be read.'
              : session.paddock.parent_session_id
                ? 'This is a child session. Its tasks come from its parent, so it takes no messages.'
                : `Sending messages needs the role developer, and yours is ${member.role}.`}
            {can('developer') && timeline.inTurn && (
              <SmallButton ml="xs" loading={interrupt.isPending} onClick={() => interrupt.mutate()}>
                Interrupt
              </SmallButton>
            )}
          </Text>
        )}
      </div>
    </>
  );
}

function Activity({ session, timeline }: { session: Session; timeline: Timeline }) {
  const { waiting_for: wait, state } = session.paddock;
  const { workingSince, requestSince, retryAt } = timeline;
  const isSlow = useHasElapsed(requestSince, SLOW_REQUEST_SECONDS) && timeline.streaming.length === 0;
  if (wait) {
    return (
      <>
        <Hourglass size={14} style={{ flex: 'none' }} /> <span role="status">{inPlainWords(wait.message)}</span>
      </>
    );
  }
  if (state === 'rescheduling' && retryAt) {
    return (
      <>
        <Hourglass size={14} style={{ flex: 'none' }} />
        <span>
          The model will be asked again · <TimeLeft until={retryAt} over="any moment now" />
        </span>
      </>
    );
  }
  if (state !== 'running') return null;
  return (
    <>
      <Loader type="dots" size={16} color="gray" />
      {isSlow && requestSince ? (
        <Text span inherit c="yellow">
          The model has taken <Elapsed since={requestSince} /> so far
        </Text>
      ) : (
        <span>
          The agent is working{workingSince && ' · '}
          {workingSince && <Elapsed since={workingSince} />}
        </span>
      )}
    </>
  );
}

function Gone() {
  const back = (
    <Button component={Link} to="/sessions">
      See the sessions
    </Button>
  );
  return (
    <Page title="Session">
      <EmptyState icon={SearchX} title="This session is not here" action={back}>
        It was deleted, or it belongs to another tenant.
      </EmptyState>
    </Page>
  );
}
