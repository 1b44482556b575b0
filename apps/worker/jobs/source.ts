import type { JobEnd } from '#protocol';

/** What a job's process or connection reports to. */
export interface Sink {
  /** The process runs, or the connection is open. */
  started(): void;
  /** For a monitor, this text becomes events. */
  output(text: string): void;
  /** This text, such as a monitor's stderr, is kept but never becomes an event. */
  sideOutput(text: string): void;
}

/** Runs until its process or connection has ended for good. Null means that the signal ended it. */
export type Source = (sink: Sink, signal: AbortSignal) => Promise<JobEnd | null>;

export const ending = (reason: JobEnd['reason'], message: string): JobEnd => ({ reason, exit_code: null, message });

export const LOST = ending(
  'lost',
  'Its worker or sandbox went away, and all its processes with it. Start it again if you still need it.',
);
