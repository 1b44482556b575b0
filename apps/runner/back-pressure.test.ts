import { Readable } from 'node:stream';
import { bashScript, RemoteSandbox, Request } from '#sandbox';
import { eventually } from '#testing';
import { owner as newOwner, sh, useSandboxes } from '../../libs/sandbox/bubblewrap/sandboxes.fixture.ts';
import { linkTo } from '../../libs/sandbox/wire/link.fixture.ts';
import { ProcessTable } from './processes/table.ts';
import { Requests } from './requests.ts';

const PIECE = Buffer.alloc(64 * 1024);
const PIECES = 256;
const { open } = useSandboxes();
const links = [];
afterAll(() => links.forEach((link) => link.close('The tests are over.')));

/** The service's view of a session of a runner that has these sandboxes. */
async function remote(sandboxes, owner) {
  const requests = new Requests('boot', sandboxes, new ProcessTable(sandboxes));
  const link = await linkTo(async (channel) => {
    await requests.serve(await channel.receive(Request), channel).catch(() => undefined);
    channel.close();
  });
  links.push(link);
  const runnerLinks = { to: async () => ({ link, boot: 'boot' }) };
  return new RemoteSandbox({ links: runnerLinks, runnerId: 'runner', owner, hasFiles: false });
}

/** Resolves to a count once it has stayed the same over twenty exchanges with the runner. */
async function settled(sandbox, count) {
  await eventually(() => count() > 0);
  for (let same = 0, last = count(); same < 20; last = count()) {
    await sandbox.isBusy();
    same = count() === last ? same + 1 : 0;
  }
  return count();
}

test('input is taken only as fast as the process reads it, and does not hold up a kill', async () => {
  const { sandboxes } = await open();
  const owner = newOwner();
  const sandbox = await remote(sandboxes, owner);
  const start = (script, signal) => {
    const state = { taken: 0, output: '' };
    function* pieces() {
      for (; state.taken < PIECES; state.taken++) yield PIECE;
    }
    const stdin = Readable.from(pieces(), { objectMode: false });
    const onOutput = (chunk) => (state.output += chunk);
    const command = { argv: bashScript(script), stdin, readOnly: false, timeoutMs: Infinity, signal, onOutput };
    return Object.assign(state, { outcome: sandbox.run(command) });
  };
  const stop = new AbortController();
  const late = start('until [ -e /workspace/go ]; do sleep 0.05; done; wc -c');
  const deaf = start('echo up; sleep 600', stop.signal);
  await eventually(() => deaf.output);
  expect(await settled(sandbox, () => late.taken + deaf.taken)).toBeLessThan(PIECES / 4);

  await sh(sandboxes.get(owner), 'touch /workspace/go');
  await late.outcome;
  expect(Number(late.output)).toBe(PIECES * PIECE.length);
  stop.abort();
  expect(await deaf.outcome).toMatchObject({ kind: 'stopped', cause: 'aborted' });
  expect(await sandbox.isBusy()).toBe(false);
});

test('the runner takes output only as fast as the caller does, and loses none', async () => {
  let [written, received, resume] = [0, 0];
  const flood = {
    hasFiles: async () => true,
    hasOutputs: async () => false,
    async run({ onOutput, whenDrained }) {
      for (; written < PIECES; written++) {
        onOutput(PIECE, 'stdout');
        await whenDrained?.();
      }
      return { kind: 'exited', code: 0 };
    },
  };
  const sandbox = await remote({ get: () => flood }, newOwner());
  const resumed = new Promise((resolve) => (resume = resolve));
  const outcome = sandbox.run({
    argv: ['flood'],
    stdin: Readable.from([]),
    readOnly: false,
    timeoutMs: Infinity,
    onOutput: (chunk) => (received += chunk.length),
    whenDrained: () => resumed,
  });
  expect(await settled(sandbox, () => written)).toBeLessThan(PIECES / 8);
  resume();
  expect(await outcome).toEqual({ kind: 'exited', code: 0 });
  expect(received).toBe(PIECES * PIECE.length);
});
