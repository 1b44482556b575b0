import type { SessionEvent } from '#protocol';
import { sseFrames, type TestSession } from '#testing';

export interface Figure {
  label: string;
  value: number;
  unit: string;
}

export function percentile(samples: number[], share: number): number {
  const value = samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * share) - 1];
  if (value === undefined) throw new Error('Nothing was measured');
  return value;
}

export const median = (label: string, samples: number[]): Figure => ({
  label: `${label}, p50`,
  value: percentile(samples, 0.5),
  unit: 'ms',
});

/** Follows a session on one stream, as a client would. `idle` resolves to each next stop, and fails on any but the one expected. */
export async function follow(session: TestSession) {
  const frames = sseFrames(await session.http.fetch('streamEvents', { params: session.params }));
  return {
    async idle(expected: 'end_turn' | 'requires_action' = 'end_turn'): Promise<string[]> {
      for (let frame = await frames.next(); !frame.done; frame = await frames.next()) {
        const event = frame.value.data as SessionEvent;
        if (event.type === 'agent.tool_result' && event.is_error)
          throw new Error(`A call failed: ${JSON.stringify(event.content)}`);
        if (event.type !== 'session.status_idle') continue;
        if (event.stop_reason.type !== expected) throw new Error(`The turn stopped with ${event.stop_reason.type}`);
        return event.stop_reason.type === 'requires_action' ? event.stop_reason.event_ids : [];
      }
      throw new Error('The stream ended early');
    },
    close: () => frames.return(undefined),
  };
}
