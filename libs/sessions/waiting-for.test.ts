import { waitingFor } from './waiting-for.ts';

const at = (seconds: number) => new Date(seconds * 1000);
const SESSION = { id: 'a', status: 'running', dueAt: at(99), leaseUntil: null, harnessWorker: null };
const FACTS = { now: at(100), quotas: {}, workerIds: ['w'], poolHasWorker: true, leasedTurns: 1, runnerNotices: {} };
const NO_WORKER = { poolHasWorker: false };
const AT_CAP = { quotas: { max_concurrent_turns: 1 } };
const NOTICED = { runnerNotices: { a: 'Waiting for a runner.' } };

test.each([
  ['has just been queued', {}, {}, undefined],
  ['has been queued for long', { dueAt: at(90) }, {}, 'worker'],
  ['has just lost its lease', { dueAt: at(1), leaseUntil: at(99) }, {}, undefined],
  ['has no worker in its pool', {}, NO_WORKER, 'worker'],
  ['has a waiting command, and no worker', { dueAt: null }, NO_WORKER, 'worker'],
  ['is idle, and has no worker', { status: 'idle' }, NO_WORKER, undefined],
  ["is run by its former pool's worker", { leaseUntil: at(110) }, NO_WORKER, undefined],
  ["is tied to its former pool's worker", { harnessWorker: 'w' }, NO_WORKER, undefined],
  ['is tied to a dead worker', { harnessWorker: 'dead' }, NO_WORKER, 'worker'],
  ['is due at the cap', {}, AT_CAP, 'turn_limit'],
  ['is due at the default cap', {}, { leasedTurns: 500 }, 'turn_limit'],
  ['is due with the cap lifted', {}, { leasedTurns: 500, quotas: { unlimited: ['max_concurrent_turns'] } }, undefined],
  ['is the turn that fills the cap', { leaseUntil: at(110) }, AT_CAP, undefined],
  ['has a waiting command at the cap', { dueAt: null }, AT_CAP, undefined],
  ['waits to try the model again at the cap', { status: 'rescheduling', dueAt: at(110) }, AT_CAP, undefined],
  ['was told of its runner', { dueAt: at(101) }, NOTICED, 'runner'],
  ['was told of its runner, and has gone on', { leaseUntil: at(110) }, NOTICED, undefined],
  ['was told of its runner, and then lost its worker', {}, { ...NOTICED, ...NO_WORKER }, 'worker'],
])('a session that %s', (_name, session, facts, reason) => {
  expect(waitingFor({ ...SESSION, ...session }, { ...FACTS, ...facts })?.reason).toBe(reason);
});
