import { Badge } from '@mantine/core';
import type { Session } from '#protocol';

export const STATES = {
  running: { label: 'Running', color: 'green' },
  waiting: { label: 'Waiting', color: 'yellow' },
  rescheduling: { label: 'Retrying', color: 'blue' },
  idle: { label: 'Idle', color: 'gray' },
  terminated: { label: 'Archived', color: 'gray' },
};
export type DisplayStatus = keyof typeof STATES;

/** The API calls a session idle while it waits for an approval. */
export const stateOf = ({ status, paddock }: Session): DisplayStatus => (paddock.waiting ? 'waiting' : status);

export const titleOf = ({ title, id }: Pick<Session, 'title' | 'id'>): string =>
  title?.trim() || `Session ${id.slice(-6)}`;

export function StatusBadge({ session }: { session: Session }) {
  const { label, color } = STATES[stateOf(session)];
  return (
    <Badge color={color} flex="none">
      {label}
    </Badge>
  );
}
