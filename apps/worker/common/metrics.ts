import { Counter, Gauge, Histogram } from 'prom-client';

const SECONDS = [0.01, 0.05, 0.25, 1, 5, 30, 120, 600];

export const metrics = {
  slots: new Gauge({ name: 'paddock_slots', help: 'Turns that this worker can drive at once.' }),
  busy: new Gauge({ name: 'paddock_slots_busy', help: 'Turns that this worker is driving.' }),
  waiting: new Gauge({
    name: 'paddock_sessions_waiting',
    help: "Sessions of this worker's pool that lack only a slot. Every worker of the pool reports the same ones.",
  }),
  longestWait: new Gauge({ name: 'paddock_longest_wait_seconds', help: 'How long the oldest of those has waited.' }),
  dropped: new Counter({ name: 'paddock_sessions_dropped_total', help: 'Sessions let go because of an error.' }),
  steps: new Histogram({
    name: 'paddock_step_seconds',
    help: 'The time that a model request, a call or another step took.',
    labelNames: ['kind'],
    buckets: SECONDS,
  }),
};
