import { newId, shorten, type RunnerHarness } from '#protocol';
import { bashScript, collect, type Sandbox, type Sandboxes } from '#sandbox';
import { helpFlagOf, readCandidates, withNode, type HarnessCandidate } from './catalog.ts';

const PROBE_MS = 60_000;
const MAX_BYTES = 256 * 1024;

async function runOffline(sandbox: Sandbox, argv: string[]): Promise<{ ok: boolean; text: string }> {
  const command = { argv: withNode(argv), readOnly: true, offline: true, timeoutMs: PROBE_MS };
  const { outcome, stdout, stderr } = await collect(sandbox, command, MAX_BYTES);
  const ok = outcome.kind === 'exited' && outcome.code === 0;
  return { ok, text: ok ? stdout.toString() : stderr || 'it printed nothing' };
}

type RunCommand = (argv: string[]) => ReturnType<typeof runOffline>;

async function probe(candidate: HarnessCandidate, run: RunCommand): Promise<RunnerHarness> {
  const { base, command } = candidate;
  // No flag is common to all ACP agents, so the probe only checks that an operator's own agent exists.
  const { ok, text } = await run(
    base ? [...command, '--version'] : bashScript('hash -- "$1" && test -x "$(command -v -- "$1")"', ...command),
  );
  if (!ok) {
    const problem = `${command[0]} does not start in a sandbox: ${shorten(text, 500)}`;
    return { ...candidate, oneShot: base !== null, version: null, problem };
  }
  const oneShot =
    candidate.oneShot || (base !== null && !(await run([...command, '--help'])).text.includes(helpFlagOf(base)));
  return { ...candidate, oneShot, version: /\d+\.\d+[\w.-]{0,40}/.exec(text)?.[0] ?? null, problem: null };
}

/** Runs each program of the folder in a sandbox without a network, to learn its version and its protocol. */
export async function probeHarnesses(folder: string | undefined, sandboxes: Sandboxes): Promise<RunnerHarness[]> {
  const candidates = readCandidates(folder);
  if (candidates.length === 0) return [];
  const owner = { tenantId: 'probe', sessionId: newId('sesn'), tenantNumber: 0 };
  const answers = new Map<string, ReturnType<RunCommand>>();
  const runOnce: RunCommand = (argv) => {
    const answer = answers.get(argv.join('\0')) ?? runOffline(sandboxes.get(owner), argv);
    answers.set(argv.join('\0'), answer);
    return answer;
  };
  try {
    return await Promise.all(candidates.map((candidate) => probe(candidate, runOnce)));
  } finally {
    await sandboxes.purge(owner);
  }
}
