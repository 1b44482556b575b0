import { Button, Card, CloseButton, Group, Loader, Stack, Text, Title } from '@mantine/core';
import { Check, Hand, X } from 'lucide-react';
import { useEffect, useState } from 'react';
import { Link } from 'react-router';
import type { SessionEvent } from '#protocol';
import { ErrorNotice } from '../../components/error-notice.tsx';
import { useTenant } from '../../data/tenant.ts';
import { VisibleText } from '../../text/visible-text.tsx';
import classes from './inbox.module.css';

const MARKS = {
  done: <Check size={15} color="var(--ink-green)" role="img" aria-label="Done" />,
  failed: <X size={15} color="var(--ink-red)" role="img" aria-label="Did not go through" />,
  asking: <Hand size={15} color="var(--ink-yellow)" role="img" aria-label="Waiting" />,
  running: <Loader size={15} color="gray" role="img" aria-label="Running" />,
};

function stepsOf(events: SessionEvent[]) {
  const steps = new Map<string, { tool: string; subject: string; state: keyof typeof MARKS }>();
  for (const event of events) {
    if (event.type === 'agent.tool_use') {
      const { command, file_path, pattern } = event.input;
      const subject = [command, file_path, pattern].find((value) => typeof value === 'string') ?? '';
      steps.set(event.id, { tool: event.name, subject, state: 'running' });
    }
    const step = 'tool_use_id' in event && steps.get(event.tool_use_id ?? '');
    if (!step) continue;
    if (event.type === 'agent.tool_result') step.state = event.is_error ? 'failed' : 'done';
    else step.state = event.type === 'approval.requested' ? 'asking' : 'running';
  }
  return [...steps.values()];
}

/** Shows the demo turn's progress, which gives its approval some context. */
export function Tour({ sessionId, onClose }: { sessionId: string; onClose: () => void }) {
  const { live, can } = useTenant();
  const [events, setEvents] = useState<SessionEvent[]>([]);
  const [error, setError] = useState<Error>();
  useEffect(() => {
    let ended = false;
    return live.session(sessionId, {
      onError: setError,
      onEvent(event) {
        if (!ended) setEvents((known) => [...known.slice(0, event.paddock.seq - 1), event]);
        ended ||= event.type === 'turn.ended';
      },
    });
  }, [live, sessionId]);

  const steps = stepsOf(events);
  const end = events.find((event) => event.type === 'turn.ended');
  const asking = steps.some(({ state }) => state === 'asking');
  const [title, words] = !end
    ? asking
      ? ['The agent needs you', 'Your policy stopped this call. The turn waits, at no cost, until you answer below.']
      : ['The tour is under way', 'The model follows a script, but its tools and their sandbox are real.']
    : end.outcome === 'completed'
      ? ['The turn is finished', 'Each call passed through your policy, and the session has the whole record.']
      : ['The turn was stopped', end.message ?? 'The session shows how far it got.'];

  return (
    <Card component="section" aria-label="Tour">
      <Stack gap="sm">
        <Group justify="space-between" align="flex-start" wrap="nowrap">
          <div role="status">
            <Title order={2}>{title}</Title>
            <Text c="dimmed">
              <VisibleText text={words} />
            </Text>
          </div>
          <CloseButton aria-label="Close the tour" onClick={onClose} />
        </Group>
        <ErrorNotice error={error} />
        <ol className={classes.steps}>
          {steps.map(({ tool, subject, state }, index) => (
            <li key={index}>
              {MARKS[state]}
              <Text component="span" size="sm" c="dimmed">
                {tool}
              </Text>
              <VisibleText code text={subject} />
            </li>
          ))}
        </ol>
        {end && (
          <Group gap="xs">
            <Button component={Link} to={`/sessions/${sessionId}`}>
              See the session
            </Button>
            {can('admin') && (
              <Button component={Link} to="/settings" variant="default">
                Connect a real model
              </Button>
            )}
          </Group>
        )}
      </Stack>
    </Card>
  );
}
