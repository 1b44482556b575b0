import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { SessionEvent } from '#protocol';
import { createLogger, readSettings } from '#settings';
import { Store } from '#store';
import { eventually, sseFrames, type Stack, type TestServer, type TestSession } from '#testing';

export interface Figure {
  label: string;
  value: number;
  unit: string;
  /** If this is set, the value is also printed as a multiple of it. */
  baseline?: { name: string; value: number };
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

/** Times 200 runs of `work`, after 200 runs to warm up. */
export async function timed(work: (index: number) => Promise<unknown>): Promise<number[]> {
  const samples = [];
  for (let index = 0; index < 400; index++) {
    const start = performance.now();
    await work(index);
    samples.push(performance.now() - start);
  }
  return samples.slice(200);
}

export function openStore({ environment }: Stack): Promise<Store> {
  const settings = readSettings(environment);
  return Store.open(settings, createLogger('bench', settings));
}

export const countOf = async (stack: Stack, rows: string): Promise<number> =>
  (await stack.sql<{ count: number }>(`SELECT count(*)::int FROM ${rows}`))[0]?.count ?? 0;

export async function untilCounted(stack: Stack, rows: string, count: number): Promise<void> {
  await eventually(async () => (await sleep(200), (await countOf(stack, rows)) === count), 900_000);
}

export function memoryMb({ pid }: TestServer, field: 'VmRSS' | 'VmHWM' = 'VmRSS'): number {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)?.[1]) / 1024;
}

/**
 * Follows a session on one stream, as a client would. `idle` waits until the session next goes idle, and throws if the
 * stop reason is not the expected one.
 */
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
